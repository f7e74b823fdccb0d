"""The part of learning that runs inside the machine: tables, and experience for networks."""

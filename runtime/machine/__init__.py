"""The stack machine: numba functions that run bytecode for a batch of environments."""

"""Learners on torch. Only `interface` is imported by a run that has no network."""

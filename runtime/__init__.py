"""Runs a compiled program: the machine, environments, learners, training and run folders."""

MAX_STEPS = 30_000  # An episode that has not ended by then is cut off, unless told otherwise.

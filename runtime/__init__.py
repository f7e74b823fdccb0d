"""Runs a compiled program: the machine, environments, learners, training and run folders."""

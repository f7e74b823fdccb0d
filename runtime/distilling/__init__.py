"""Turns what a node has learned into a decision tree, written as a machine."""

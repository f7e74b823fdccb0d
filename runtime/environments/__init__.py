"""Gymnasium environments: making them, reading them, and stepping many at once."""

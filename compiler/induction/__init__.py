"""Turns recorded experience into a causal model, and that into a spec."""

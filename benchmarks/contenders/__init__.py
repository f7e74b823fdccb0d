"""The libraries that `speed.py` times. Each module has `trained(work, seed, **variant)`, which gives a
function from an observation to the greedy action."""

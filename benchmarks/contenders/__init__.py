"""The libraries that `speed.py` times.

Each has `trained(work, seed, **variant)`. It gives its steps a second after the warm-up, and a
function from an observation, and whether that is an episode's first, to the greedy action.
"""

"""Learning from what happened instead of what was meant: other goals, and other subgoals."""

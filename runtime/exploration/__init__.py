"""Acts in an environment to gather the experience that induction needs."""

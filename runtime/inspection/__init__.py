"""Watches a trained agent, and says why it acts as it does."""

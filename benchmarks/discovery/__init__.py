"""What each way of finding options without a causal graph achieves, beside flat learning."""

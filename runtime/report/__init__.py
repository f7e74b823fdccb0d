"""The page that `hierarq inspect` writes."""

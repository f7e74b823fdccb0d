"""Text to syntax tree: the Lark grammar, source spans and diagnostics."""

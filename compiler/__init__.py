"""Syntax tree to bytecode: names, the call graph, types, analyses and lowering."""

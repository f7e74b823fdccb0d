"""Draws a hierarchy and its machines, as SVG, DOT or Mermaid."""

"""Information measures: formulas, expressions, distributions and codes."""

"""Information measures: formulas, expressions and whole-table summaries."""

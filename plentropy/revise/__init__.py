"""Whatever revisits a tree with data."""

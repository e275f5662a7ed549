"""A tree as SQL."""

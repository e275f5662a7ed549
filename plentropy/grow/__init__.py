"""The tree builder."""

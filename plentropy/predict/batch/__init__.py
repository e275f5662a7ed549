"""Scoring a table of any size into a file or a folder."""

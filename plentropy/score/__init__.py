"""Scoring rows with a node table, in Polars and in SQL."""

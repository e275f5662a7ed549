"""Scoring rows with a node table, in Polars."""

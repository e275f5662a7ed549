"""Ranking, selecting and discretising columns."""

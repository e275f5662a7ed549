"""Pruning and renewal that need data."""

"""Bins: finding them, storing them and applying them."""

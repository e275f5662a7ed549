"""Sums of small trees, which state once an effect that one tree would repeat in every branch."""

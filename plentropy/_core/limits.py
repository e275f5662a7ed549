"""Sizes past which input is refused. docs/limits.md explains each."""

MAX_ROWS = 2**32 - 1
MAX_CLASSES = 2_000
MAX_FEATURES = 20_000
MAX_CATEGORIES = 5_000_000
MAX_DEPTH = 5_000
MAX_FRACTIONS = 50_000_000
MAX_SUM_SPLITS = 1_000
MAX_SUM_CLASSES = 100

"""The definition of a split: a lazy Polars query, and the builder that runs it for each node."""

"""Finding the best split of many nodes at once, on the encoded columns."""

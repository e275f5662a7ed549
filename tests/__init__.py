"""A package, so that no installed one called `tests` is imported in its place."""

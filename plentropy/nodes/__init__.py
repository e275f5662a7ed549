"""The node table: its schema, validation, file, rules and pruning without data."""

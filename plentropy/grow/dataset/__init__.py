"""From options and data to a `Dataset`: the rows, encoded once, that any tree can grow on."""

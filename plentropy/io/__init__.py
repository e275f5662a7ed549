"""Where data comes from and where results go. `sources` is the face."""

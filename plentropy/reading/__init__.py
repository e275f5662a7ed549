"""Reading files: finding them, laying out a CSV, and typing its text. `sources` is the face."""

"""CSV as people save it: its layout, and the types of its text."""

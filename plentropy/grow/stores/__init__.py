"""Where the rows live while a tree grows: in memory, on disk or on a cluster."""

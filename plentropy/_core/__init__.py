"""What every part shares: columns and their roles, limits, threads, memory and progress."""

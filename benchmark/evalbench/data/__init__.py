"""Data sets: readers, generated data and the decoded cache."""

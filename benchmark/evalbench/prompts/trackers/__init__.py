"""Reading the files that eye trackers write."""

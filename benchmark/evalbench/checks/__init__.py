"""`evalbench check` and `new method`: finding faults before a long run does."""

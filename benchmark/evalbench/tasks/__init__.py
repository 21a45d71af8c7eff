"""What a task is, its budgets and splits, and the built-in catalogue."""

"""A run's description and key, the runner, and records."""

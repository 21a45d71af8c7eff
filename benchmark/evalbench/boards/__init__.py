"""Leaderboards: statistics over records, and their tables."""

"""Scores Move-in-2D's `generate` as a user meets it. `__main__` has the command."""

"""Models that are trained on a user's table, saved, and applied later."""

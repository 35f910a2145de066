"""Run the jobs of a suite, and score them."""

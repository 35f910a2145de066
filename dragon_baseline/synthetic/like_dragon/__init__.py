"""Imitations of DRAGON's 28 tasks: their names, labels and shape, with invented Dutch reports."""

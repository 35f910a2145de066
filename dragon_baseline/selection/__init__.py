"""Choosing and blending, on the validation split alone."""

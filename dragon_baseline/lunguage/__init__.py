"""Chest X-ray reports as rows and timelines, in the layout of LUNGUAGE."""

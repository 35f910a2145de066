"""Fill in a schema for each report, with no training data.

Start at `extractor.py`, the source of the answers. `request.py` turns a user's choices into its reader: the default
ones of `reading/`, or a language model that `prompter.py` asks.
"""

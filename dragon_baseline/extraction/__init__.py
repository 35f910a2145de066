"""Fill in a schema for each report, with no training data.

Start at `request.py`, which turns a user's choices into a model, and `run.py`, which takes an `Extractor` through all
reports. `reading/` has the default readers, and `prompter.py` asks a language model that the user names.
 `scoring/` compares a result with the truth, and `examples/` invents
reports to try it on.
"""

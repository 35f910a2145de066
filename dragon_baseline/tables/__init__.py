"""Reading and writing users' tables. Nothing here knows a model.

Start with `reading.open_table`, which gives a `Table` of text cells for any file in `formats/`. `labelled` turns its
rows into cases, `splits` divides those, and `importing` writes them as a suite. `writing` stores results.
"""

"""Reading and writing users' tables. Nothing here knows a model.

Start with `reading.open_table`, which gives a `Table` of text cells for any file in `formats/`. On the way, `headers`
finds the header, and `documents/` and `report_cells` make plain text of reports. `labelled` and `labels/` turn the rows
into cases, `splits` divides those, and `importing` writes them as a suite. `writing` and `progress` store results.
"""

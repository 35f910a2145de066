"""Files in and out. What a cell means is for `fields/` to say.

Start with `reading.open_table`, which gives a `Table` of text cells for any file in `formats/`. On the way, `headers`
finds the header, and `documents/` and `report_cells` make plain text of reports. `writing` stores results.
"""

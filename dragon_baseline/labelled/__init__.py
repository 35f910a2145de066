"""From a table with labels to the cases that learners train on. Start at `records.py`.

`inferring.py` finds the fields of the label columns, and `labels.py` turns their values into DRAGON's labels and back.
`splits.py` keeps patients on one side, and `importing.py` writes a table as a suite.
"""

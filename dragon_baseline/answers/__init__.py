"""Answers to fields, and the result that holds them. `predict`, `extract` and Finish all go through here.

Start at `applying.py`, which takes a `Source` through an `Archive` of reports. `table.py` lays the result out,
`patients.py` combines a patient's reports, and `reading.py` reads a result back.
"""

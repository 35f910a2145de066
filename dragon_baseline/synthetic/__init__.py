"""Generated tasks, for trying the kit without any real report.

Start at `tasks.py`, which lists them. Each is a function from a `Writer` to an input and its label, and `suite.py`
writes them as a suite. The order of random draws decides the reports, so changing it changes every seed's suite.
"""

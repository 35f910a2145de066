"""The text of reports that come as PDF, Word, RTF or HTML, in files or in cells.

Start with `reading`. The text keeps its line breaks, and a row of a table becomes a line.
"""

"""A field whose value is a percentage, which is right to the nearest ten. It is an example of a new type."""

from dataclasses import replace

from dragon_baseline.fields.number import Number


class Percentage(Number):
    type_name = "percentage"

    def read(self, column):
        cells = {row: {"all": "100", "half": "50"}.get(cell, cell.rstrip("% ")) for row, cell in column.cells.items()}
        return super().read(replace(column, cells=cells))

    def fitted_to(self, column):
        return self

    def spell(self, value):
        return None if value is None else f"{value:g}%"

    def agree(self, truth, value):
        return truth is value if None in (truth, value) else round(truth, -1) == round(value, -1)

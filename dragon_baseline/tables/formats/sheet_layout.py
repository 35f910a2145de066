"""Look through a workbook's XML before the fast reader does.

That reader keeps a rectangle of cells from the first to the last one in use, so a small file can fill any memory.
It also gives neither the merged cells of OpenDocument nor the leading zeros that it shows.
"""

import posixpath
import re
import zipfile
from dataclasses import dataclass, field
from functools import partial
from xml.etree import ElementTree
from xml.parsers import expat

from dragon_baseline.errors import InputError

Place = tuple[int, int]  # row and column, from 0

CELL_BYTES = 32  # in the reader's memory, filled or not
# A sheet may take this much memory, or more if its file is large too.
ALLOWED_BYTES, ALLOWED_PER_XML_BYTE = 320 * 2**20, 20
FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^<>]*(?<!/)>\s*<[^/]""")
BLOCK_BYTES = 2**22
PADDED_NUMBER = re.compile(r"[^\d.,]*0\d[\d ()/-]*")


@dataclass
class SheetLayout:
    name: str
    lowest: Place = (0, 0)
    rightmost: Place = (0, 0)
    text_bytes: int = 0  # of cells that are stored once and repeated
    merged: list[tuple[Place, Place]] = field(default_factory=list)  # the first and the last cell of each
    shown: dict[Place, str] = field(default_factory=dict)

    @property
    def bytes(self) -> int:
        return (self.lowest[0] + 1) * (self.rightmost[1] + 1) * CELL_BYTES + self.text_bytes

    def reach(self, row: int, column: int) -> None:
        self.lowest = max(self.lowest, (row, column))
        self.rightmost = max(self.rightmost, (row, column), key=lambda place: place[::-1])

    def check(self, xml_bytes: int, others: int = 0) -> None:
        if self.bytes + others > max(ALLOWED_BYTES, ALLOWED_PER_XML_BYTE * xml_bytes):
            cells = " and ".join(dict.fromkeys(map(_cell_name, [self.lowest, self.rightmost])))
            raise InputError(
                f"the sheet {self.name!r} reaches as far as {cells}, nearly all of it empty or repeated, which would "
                f"take over {ALLOWED_BYTES // 2**20} MiB. Delete what does not belong there, or save the table as CSV."
            )


def _cell_name(place: Place) -> str:
    letters, number = "", place[1] + 1
    while number:
        number, letter = divmod(number - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{place[0] + 1}"


def check_excel_sheet(archive: zipfile.ZipFile, name: str) -> None:
    """For .xlsx and .xlsm."""
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheet = next(own for own in book.iterfind(".//{*}sheet") if own.get("name") == name)
    link = next(own for key, own in sheet.attrib.items() if key.endswith("}id"))
    part = next(posixpath.join("xl", own.attrib["Target"]).lstrip("/") for own in links if own.get("Id") == link)
    layout, rest = SheetLayout(name), b""
    with archive.open(part) as xml:
        for block in iter(partial(xml.read, BLOCK_BYTES), b""):
            cells, rest = FILLED_CELL.findall(rest + block), block[-500:]  # a tag may stand in two blocks
            for letters, row in dict(cells).items():  # the last row of each column, as rows are in order
                column = sum((letter - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(letters)))
                layout.reach(int(row) - 1, column - 1)
    layout.check(archive.getinfo(part).file_size)


class OpenDocumentScan:
    """Finds the layout of each sheet in one pass, and stops at the first cell that is past the limit."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.sheets: dict[str, SheetLayout] = {}
        self._sheet = SheetLayout("")
        self._earlier_bytes = 0  # the reader loads all sheets at once
        self._xml_bytes = archive.getinfo("content.xml").file_size
        self._row = self._rows = self._column = self._spaces = 0
        self._cell: dict[str, str] = {}
        self._text: list[str] = []
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.buffer_text = self._text.append, True
        with archive.open("content.xml") as xml:
            parser.ParseFile(xml)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        match tag:
            case "table:table":
                self._earlier_bytes += self._sheet.bytes
                self._sheet = self.sheets[attributes["table:name"]] = SheetLayout(attributes["table:name"])
                self._row = self._rows = 0
            case "table:table-row":
                self._row, self._column = self._row + self._rows, 0
                self._rows = int(attributes.get("table:number-rows-repeated", 1))
            case "table:table-cell" | "table:covered-table-cell":
                self._cell, self._spaces = attributes, 0
                self._text.clear()
            case "text:s":
                self._spaces += int(attributes.get("text:c", 1))

    def _end(self, tag: str) -> None:
        if tag not in ("table:table-cell", "table:covered-table-cell"):
            return
        cell, sheet, top, left = self._cell, self._sheet, self._row, self._column
        columns = int(cell.get("table:number-columns-repeated", 1))
        self._column += columns
        if not any(name.startswith("office:") or name == "table:formula" for name in cell):
            return
        text = "".join(self._text).strip()
        sheet.reach(top + self._rows - 1, left + columns - 1)
        sheet.text_bytes += (len(text) + len(cell.get("office:string-value", "")) + self._spaces) * columns * self._rows
        sheet.check(self._xml_bytes, self._earlier_bytes)
        if (spanned := int(cell.get("table:number-rows-spanned", 1))) > 1:
            sheet.merged.append(((top, left), (top + spanned - 1, left)))
        if cell.get("office:value-type") == "float" and PADDED_NUMBER.fullmatch(text):
            sheet.text_bytes += 5 * CELL_BYTES * columns * self._rows
            sheet.check(self._xml_bytes, self._earlier_bytes)
            sheet.shown |= {(top + down, left + right): text for down in range(self._rows) for right in range(columns)}

"""Write the files of this folder with LibreOffice, so that the tests read a real program's files without needing it."""

import subprocess
import tempfile
from pathlib import Path

import openpyxl

FOLDER = Path(__file__).parent
PASSWORD = (
    'pdf:writer_pdf_Export:{"EncryptFile":{"type":"boolean","value":"true"},'
    '"DocumentOpenPassword":{"type":"string","value":"secret"}}'
)


def convert(source, kind, folder, *flags):
    with tempfile.TemporaryDirectory() as profile:
        options = [f"-env:UserInstallation={Path(profile).as_uri()}", "--headless", *flags]
        subprocess.run(["soffice", *options, "--convert-to", kind, "--outdir", FOLDER / folder, source], check=True)


def write_workbook(path):
    book = openpyxl.Workbook()
    rows = [[], ["Registry"], ["id", "text", "label"], [123, "a", "yes"], [None, "b", "no"], [0.5, "c", "no"]]
    for row in rows:
        book.active.append([None, *row])
    book.active.merge_cells("B2:D2")
    book.active.merge_cells("B4:B5")
    book.active["B4"].number_format = "000000"
    old = book.create_sheet("Old")
    old.append(["id", "text", "label", "secret"])
    old.append(["R1", "hidden", "yes", "x"])
    old.sheet_state = "hidden"
    book.save(path)


if __name__ == "__main__":
    for kind, folder in (("pdf:writer_pdf_Export", ""), ("docx", ""), ("rtf", ""), (PASSWORD, "locked")):
        convert(FOLDER / "documents/report.html", kind, f"documents/{folder}", "--infilter=HTML (StarWriter)")
    write_workbook(FOLDER / "table.xlsx")
    for kind in ("xls", "ods"):
        convert(FOLDER / "table.xlsx", kind, "")

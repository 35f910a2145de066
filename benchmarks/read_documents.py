"""Have LibreOffice write a table's reports as PDF, Word and RTF, read them back, and time 1,000 PDFs of two pages.

python benchmarks/read_documents.py TABLE FOLDER    # TABLE has the columns id and text
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import pypdfium2 as pdfium

from dragon_baseline.tables.reading import open_table

TIMED_FILES = 1_000


def read(source: Path) -> dict[str, str]:
    table = open_table(source, ["id", "text"], text=["text"])
    name_at, text_at = table.find("id"), table.find("text")
    return {cells[name_at]: cells[text_at] for _, cells in table.rows()}


def main(source: Path, folder: Path) -> None:
    reports = read(source)
    (folder / "txt").mkdir(parents=True, exist_ok=True)
    for name, text in reports.items():
        (folder / "txt" / f"{name}.txt").write_text(text, encoding="utf-8-sig")
    for kind in ("pdf", "docx", "rtf"):
        if not (folder / kind).exists():
            flags = [f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless", "--convert-to", kind]
            files = sorted((folder / "txt").iterdir())
            subprocess.run(["soffice", *flags, "--outdir", folder / kind, *files], check=True, capture_output=True)
        found = read(folder / kind)
        same = sum(found.get(name, "").split() == text.split() for name, text in reports.items())
        print(f"{kind}: {same} of {len(reports)} reports have the same words in the same order")

    two_pages = [path for path in sorted((folder / "pdf").iterdir()) if len(pdfium.PdfDocument(path)) == 2]
    (folder / "timed").mkdir(exist_ok=True)
    for number in range(TIMED_FILES):
        shutil.copy(two_pages[number % len(two_pages)], folder / "timed" / f"{number}.pdf")
    started = time.monotonic()
    count = len(read(folder / "timed"))
    print(f"{count:,} PDFs of two pages, copies of {len(two_pages)}: {time.monotonic() - started:.1f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).absolute())

"""Reports as PDF, Word, RTF and HTML, in folders and in cells."""

import shutil
import subprocess
import zipfile

import pypdfium2 as pdfium
import pytest

from dragon_baseline.errors import InputError
from dragon_baseline.tables.labelled import Columns, read_labelled
from dragon_baseline.tables.reading import ReadOptions, open_table
from dragon_baseline.tables.writing import write_rows

LONG = " ".join(["The T2-weighted images show 3/12 nodes near a well-defined mass."] * 12)
PAGE = f"""<html><head><meta charset="utf-8"><title>Not shown</title></head><body>
<p>Patiënt: cyste ±3 mm, &lt;5 µm, <b>p</b>T2 5mm\u5927</p><p>Conclusie:<br>Geen tumor</p>
<table><tr><td>Margin</td><td>Free</td></tr><tr><td>Invasion</td><td>Not seen</td></tr></table>
<p>{LONG}</p><p style="page-break-before: always">Second page</p></body></html>"""
LINES = ["Patiënt: cyste ±3 mm, <5 µm, pT2 5mm\u5927", "Conclusie:", "Geen tumor", "Margin Free", "Invasion Not seen"]


def texts(source, **options):
    table = open_table(source, ["id", "text"], ReadOptions(**options), text=["text"])
    return {row.cells[0]: row.cells[1] for row in table.rows()}


def write_pdf(path, content, *, catalog="", page="", more=()):
    """The least that a PDF file holds. Readers find the objects without a table of their places."""
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R{font}{page}>>",
        f"<</Length {len(content)}>>stream\n{content}\nendstream",
        *(own.replace("FONT", font) for own in more),
    ]
    body = "".join(f"{number} 0 obj {own} endobj\n" for number, own in enumerate(objects, start=1))
    path.write_text(f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF")


def write_word(path, body):
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("word/document.xml", f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>')


def line(text):
    return f"BT /F 12 Tf 50 700 Td ({text}) Tj ET"


PICTURE = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID 80> EI Q "


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_what_libreoffice_writes_keeps_its_words_lines_and_table_rows(tmp_path, logged_warnings):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/report.html").write_text(PAGE)
    locked = 'pdf:writer_pdf_Export:{"EncryptFile":{"type":"boolean","value":"true"},'
    locked += '"DocumentOpenPassword":{"type":"string","value":"secret"}}'
    for kind, folder in (("pdf:writer_pdf_Export", "in"), ("docx", "in"), ("rtf", "in"), (locked, "in/locked")):
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        flags = ["--headless", "--infilter=HTML (StarWriter)", "--convert-to", kind, "--outdir", folder]
        subprocess.run(["soffice", profile, *flags, "in/report.html"], cwd=tmp_path, check=True)
    read = texts(tmp_path / "in")
    assert list(read) == ["report.docx", "report.html", "report.pdf", "report.rtf"]
    for text in read.values():
        lines = [" ".join(own.split()) for own in text.splitlines() if own]
        assert (lines[:5], " ".join(lines[5:-1]), lines[-1]) == (LINES, LONG, "Second page")
    assert "locked with a password: 'locked/report.pdf'" in logged_warnings()[0]


def test_a_scan_and_a_locked_or_broken_file_are_named_and_skipped(tmp_path, logged_warnings):
    write_pdf(tmp_path / "good.PDF", line("No tumour"))
    write_pdf(tmp_path / "scan.pdf", PICTURE)
    write_pdf(tmp_path / "fax.pdf", PICTURE + line("Fax 12 March, page 1"))
    (tmp_path / "cut.pdf").write_bytes((tmp_path / "good.PDF").read_bytes()[:40])
    (tmp_path / "cut.rtf").write_text(r"{\rtf1 {\b No} tumour in the left, but")
    (tmp_path / "locked.docx").write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600))
    (tmp_path / "cut.docx").write_bytes(b"PK\3\4" + bytes(40))
    write_word(tmp_path / "blank.docx", "<w:p/>")
    for name in ("empty.html", "empty.pdf", "photo.tif", "~$open.docx"):
        (tmp_path / name).touch()
    assert texts(tmp_path) == {"good": "No tumour"}
    said = "\n".join(logged_warnings())
    assert {path.name for path in tmp_path.iterdir() if repr(path.name) not in said} == {"good.PDF", "~$open.docx"}
    assert "as a scan is before OCR: 'blank.docx', 'empty.html', 'fax.pdf', 'scan.pdf'" in said
    assert "locked with a password: 'locked.docx'" in said
    (tmp_path / "good.PDF").unlink()
    with pytest.raises(InputError, match=r"none of its files can be read.*scan\.pdf"):
        texts(tmp_path)


def test_a_scanned_page_among_others_is_reported(tmp_path, logged_warnings):
    whole = pdfium.PdfDocument.new()
    for name, content in (("first", line("No tumour")), ("second", PICTURE)):
        write_pdf(tmp_path / name, content)
        whole.import_pages(pdfium.PdfDocument(tmp_path / name))
    whole.save(tmp_path / "report.pdf")
    assert texts(tmp_path) == {"report": "No tumour"}
    assert logged_warnings()[0].endswith("scans without text: 2.")


def test_a_pdf_form_gives_its_answers_and_a_short_line_keeps_its_minus(tmp_path):
    drawn = "BT /F 12 Tf 2 4 Td (Involved) Tj ET"
    field = "<</Type/Annot/Subtype/Widget/FT/Tx/T(margin)/V(Involved)/F 4/Rect[100 696 200 716]/AP<</N 6 0 R>>>>"
    look = f"<</Type/XObject/Subtype/Form/BBox[0 0 100 20]FONT/Length {len(drawn)}>>stream\n{drawn}\nendstream"
    form = {"catalog": "/AcroForm<</Fields[5 0 R]>>", "page": "/Annots[5 0 R]", "more": [field, look]}
    write_pdf(tmp_path / "form.pdf", line("Margin:) Tj 0 -30 Td (Size: 5 mm"), **form)
    write_pdf(tmp_path / "minus.pdf", "BT /F 12 Tf 50 700 Td (ER-) Tj 0 -14 Td (PR+) Tj ET")
    assert texts(tmp_path) == {"form": "Margin: Involved\nSize: 5 mm", "minus": "ER-\nPR+"}


def test_word_gives_tracked_changes_as_accepted_and_the_answers_in_controls(tmp_path):
    write_word(
        tmp_path / "report.docx",
        "<w:p><w:del><w:r><w:delText>No</w:delText></w:r></w:del>"
        '<w:ins><w:r><w:t xml:space="preserve">Small </w:t></w:r>'
        "</w:ins><w:r><w:t>tumour</w:t></w:r></w:p><w:p><w:r><w:t>Grade</w:t><w:tab/></w:r>"
        "<w:sdt><w:sdtContent><w:r><w:t>3</w:t></w:r></w:sdtContent></w:sdt></w:p>",
    )
    assert texts(tmp_path) == {"report": "Small tumour\nGrade 3"}


def test_a_document_goes_by_its_content_and_its_declared_encoding(tmp_path, logged_warnings):
    (tmp_path / "a.doc").write_text(r"{\rtf1\ansi\ansicpg1250 Guz p\'b3uca}")
    (tmp_path / "b.htm").write_bytes('<meta charset="windows-1250">Guz płuca'.encode("cp1250"))
    (tmp_path / "c.txt").write_text("<p>Guz płuca</p>")
    write_pdf(tmp_path / "c.pdf", line("The same report"))
    assert texts(tmp_path) == dict.fromkeys("abc", "Guz płuca")
    assert "beside a .txt file of the same name, which is read: 'c.pdf'" in logged_warnings()[0]


CELLS = {
    r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}Pati\'ebnt\par \u8805?5 mm\line C:\\cell}": "Patiënt\n≥5 mm\nC:\\cell",
    r"{\rtf1 \trowd Margin\cell Free\cell\row \trowd Size\cell 5\cell\row}": "Margin\tFree\nSize\t5",
    r"{\rtf1 {\deleted No }Tumour, 4 x 10{\super 9}/l, 2{\super nd}}": "Tumour, 4 x 10^9/l, 2nd",
    "<p>Cyst &lt;5&nbsp;mm</p><p>4 x 10<sup>9</sup>/l</p>": "Cyst <5 mm\n4 x 10^9/l",
    "<p>Seen by <NAME> on <DATE>.</p>Size <5 mm": "Seen by <NAME> on <DATE>.\nSize <5 mm",
    "Findings:\nThe known<BR>cyst &lt;5 mm": "Findings:\nThe known\ncyst <5 mm",
    "<div>A<script>x</script><span style='display:none'>B</span><!-- C --></div>": "A",
    "<table><tr><th>Site</th><td><p>Left</p><p>top</p></td><td>5</td></tr></table>End": "Site\tLeft\ntop\t5\nEnd",
    "<p><input type=checkbox checked>Free <input type=checkbox>Involved</p>": "☒Free ☐Involved",
    "Size <5 mm, seen by <NAME>\n<script>": "Size <5 mm, seen by <NAME>\n<script>",
    r"{\rtf1 {\b No} tumour in the left, but": "",
}


def test_a_cell_of_rtf_or_html_is_read_as_its_text(tmp_path, logged_warnings):
    write_rows(tmp_path / "table.csv", ["id", "text"], enumerate(CELLS))
    assert list(texts(tmp_path / "table.csv").values()) == list(CELLS.values())
    assert logged_warnings()[0].endswith("damaged or cut off, and count as without text: 12.")
    assert list(texts(tmp_path / "table.csv", keep_markup=True).values()) == list(CELLS)


def test_entities_keep_the_markup_that_their_offsets_count_in(tmp_path):
    write_rows(tmp_path / "table.csv", ["text", "spans"], [["<p>A cyst</p>", '[[5, 9, "lesion"]]']] * 20)
    table = open_table(tmp_path / "table.csv", text=["text"])
    case = read_labelled(table, Columns(["text"], ["spans"])).records[0].case
    assert case.parts[case.label.index("B-lesion")] == "cyst"

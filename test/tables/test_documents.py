"""Reports as PDF, Word, RTF and HTML, in folders and in cells."""

import io
import zipfile
from pathlib import Path

import pypdfium2 as pdfium
import pytest

from dragon_baseline.errors import InputError
from dragon_baseline.labelled.records import Columns, read_labelled
from dragon_baseline.tables.reading import ReadOptions, open_table
from dragon_baseline.tables.writing import write_rows

LONG = " ".join(["The T2-weighted images show 3/12 nodes near a well-defined mass."] * 12)
LINES = ["Patiënt: cyste ±3 mm, <5 µm, pT2", "Conclusie:", "Geen tumor", "Margin Free", "Invasion Not seen"]
LINES += [
    "There is a right pneumothorax.",
    "Viral load 10^5 copies in 2021.",
    "3. Cyst",
    "4. Nodule",
    "a. Left",
    "b. Right",
]
MISREAD = Path(__file__).parents[3] / "shared/data/misread"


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


def write_word(path, body, *, embedded=None, **parts):
    """`parts` has the content of parts such as the styles. The body can name the `embedded` file as `chunk`."""
    spaces = (
        'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
        'xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"'
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {"document": f"<w:body>{body}</w:body>", **parts}.items():
            archive.writestr(f"word/{name}.xml", f"<w:{name} {spaces}>{content}</w:{name}>")
        if embedded:
            archive.writestr("word/chunk", embedded)
            archive.writestr(
                "word/_rels/document.xml.rels",
                '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
                '<Relationship Id="chunk" Type="aFChunk" Target="/word/chunk"/></Relationships>',
            )
    return path


def run(text, looks=""):
    return f'<w:r><w:rPr>{looks}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(content, looks=""):
    return f"<w:p><w:pPr>{looks}</w:pPr>{content}</w:p>"


def line(text):
    return f"BT /F 12 Tf 50 700 Td ({text}) Tj ET"


PICTURE = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID 80> EI Q "


def test_what_libreoffice_writes_keeps_its_words_lines_and_table_rows(logged_warnings):
    read = texts(Path(__file__).parent / "libreoffice/documents")
    assert list(read) == ["report.docx", "report.html", "report.pdf", "report.rtf"]
    for text in read.values():
        lines = [" ".join(own.split()) for own in text.splitlines() if own]
        assert (lines[: len(LINES)], " ".join(lines[len(LINES) : -1]), lines[-1]) == (LINES, LONG, "Second page")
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
    assert "as a scan is (OCRmyPDF can add it): 'blank.docx', 'empty.html', 'fax.pdf', 'scan.pdf'" in said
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
    assert logged_warnings()[0].endswith("scans without text (OCRmyPDF can add it): 2.")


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


@pytest.mark.skipif(not MISREAD.is_dir(), reason="needs ../shared/data/misread")
def test_documents_are_read_as_a_person_sees_them():
    assert texts(MISREAD) == {
        **{f"hidden.{kind}": "The lungs are clear." for kind in ("docx", "html", "rtf")},
        **{f"struck.{kind}": "There is a right pneumothorax." for kind in ("docx", "html", "rtf")},
        "black-box": "The lungs are clear.\nContact:",
        "drop-down": "Pneumothorax: absent",
        "embedded-body": "Chest radiograph\nLarge right pneumothorax.\nSigned electronically.",
        "raised-digit": "Viral load: 10^5 copies/mL.",
        "symbol-font": "Margin ≥ 500 μm.",
    }


NAMED = line("Seen by) Tj 60 0 Td (A. Name) Tj 60 0 Td (at 1.5 mm.")
STRIKE_MARK = "/Annots[<</Subtype/StrikeOut/Rect[110 697 156 711]/QuadPoints[110 711 156 711 110 697 156 697]>>]"


@pytest.mark.parametrize(
    ("content", "page", "text"),
    [
        (f"{NAMED} 107 696 55 17 re f", "", "Seen by at 1.5 mm."),
        (f"107 696 55 17 re f {NAMED}", "", "Seen by at 1.5 mm."),
        (f"{NAMED} 1 g 107 696 55 17 re f", "", "Seen by at 1.5 mm."),
        (f"{NAMED} 110 703.5 m 156 703.5 l S", "", "Seen by at 1.5 mm."),
        (NAMED, STRIKE_MARK, "Seen by at 1.5 mm."),
        (f"{NAMED} 110 698 m 156 698 l 20 703.5 m 580 703.5 l S", "", "Seen by A. Name at 1.5 mm."),
        (f"40 690 300 30 re f 1 g {NAMED}", "", "Seen by A. Name at 1.5 mm."),
        (NAMED, "/Rotate 90", "Seen by A. Name at 1.5 mm."),
        (line("10) Tj /F 8 Tf 4 Ts (-3) Tj /F 12 Tf 0 Ts ( in 2021) Tj 900 0 Td (off"), "", "10^-3 in 2021"),
    ],
    ids=["covered", "black on black", "whited out", "struck", "marked", "ruled", "white on black", "turned", "raised"],
)
def test_a_pdf_gives_the_words_that_can_be_seen(tmp_path, content, page, text):
    write_pdf(tmp_path / "report.pdf", content, page=page)
    assert texts(tmp_path) == {"report": text}


def test_word_follows_styles_fields_and_symbol_fonts(tmp_path):
    styles = (
        '<w:style w:type="character" w:styleId="Note"><w:rPr><w:vanish/></w:rPr></w:style>'
        '<w:style w:type="character" w:styleId="Tip"><w:basedOn w:val="Note"/></w:style>'
        '<w:style w:type="paragraph" w:styleId="Old"><w:rPr><w:dstrike/></w:rPr></w:style>'
    )
    drop_down = (
        '<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:ddList><w:listEntry w:val="free"/>'
        '<w:listEntry w:val="involved"/></w:ddList></w:ffData></w:fldChar></w:r>'
        '<w:r><w:fldChar w:fldCharType="end"/></w:r>'
    )
    symbol = '<w:rFonts w:ascii="Symbol"/>'
    lines = [
        paragraph(run("Size: ") + run("fill in", '<w:rStyle w:val="Tip"/>') + f"<w:fldSimple>{run(12)}</w:fldSimple>"),
        paragraph(run("No ") + run("Margin: ", '<w:dstrike w:val="0"/>') + drop_down, '<w:pStyle w:val="Old"/>'),
        paragraph(run("\uf0b3", symbol) + run("5 ") + run("m", symbol) + run("m, ") + drop_down),
    ]
    write_word(tmp_path / "report.docx", "".join(lines), styles=styles)
    assert texts(tmp_path) == {"report": "Size: 12\nMargin:\n≥5 μm, free"}


def test_the_items_of_a_word_list_have_the_numbers_that_word_shows(tmp_path):
    def level(at, start, kind, label):
        values = {"start": start, "numFmt": kind, "lvlText": label}
        return f'<w:lvl w:ilvl="{at}">' + "".join(f'<w:{k} w:val="{v}"/>' for k, v in values.items()) + "</w:lvl>"

    def item(text, name=1, at=0):
        return paragraph(run(text), f'<w:numPr><w:ilvl w:val="{at}"/><w:numId w:val="{name}"/></w:numPr>')

    levels = level(0, 3, "decimal", "Lesion %1:") + level(1, 1, "lowerLetter", "%1%2)") + level(2, 1, "bullet", "o")
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{name}"><w:abstractNumId w:val="0"/>{own}</w:num>'
        for name, own in {1: "", 2: restart}.items()
    )
    body = [item("A"), item("B", at=1), item("C", at=1), item("D", at=2), paragraph(run("E")), item("F")]
    body += [item("G", at=1), item("H", 2), item("I", 2), item("J", 0)]
    write_word(tmp_path / "report.docx", "".join(body), numbering=numbering)
    shown = "Lesion 3: A|3a) B|3b) C|* D|E|Lesion 4: F|4a) G|Lesion 1: H|Lesion 2: I|J"
    assert texts(tmp_path)["report"].splitlines() == shown.split("|")


EMBEDDED = {
    "html": "<p>Patiënt</p><p>No tumour</p>",
    "rtf": r"{\rtf1 Pati\'ebnt\par No tumour}",
    "text": "Patiënt\r\nNo tumour".encode("utf-16"),
    "mht": "MIME-Version: 1.0\nContent-Type: multipart/related; boundary=b\n\n--b\nContent-Type: text/html; "
    "charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n<p>Pati=C3=ABnt</p><p>No tumour</p>\n--b--",
    "docx": write_word(io.BytesIO(), paragraph(run("Patiënt")) + paragraph(run("No tumour"))).getvalue(),
}


@pytest.mark.parametrize("kind", EMBEDDED)
def test_a_body_that_is_embedded_in_a_word_file_is_read(tmp_path, kind):
    write_word(tmp_path / "report.docx", paragraph(run("CT")) + '<w:altChunk r:id="chunk"/>', embedded=EMBEDDED[kind])
    assert texts(tmp_path) == {"report": "CT\nPatiënt\nNo tumour"}


def test_a_small_file_with_a_huge_structure_is_refused_by_its_limit(tmp_path, logged_warnings):
    write_pdf(tmp_path / "good.pdf", line("No tumour"))
    write_word(tmp_path / "tags.docx", "<w:p/>" * 3_000_000)
    write_word(tmp_path / "paragraphs.docx", "<w:p/>" * 60_000)
    (tmp_path / "tags.html").write_text("<p>a</p>" * 300_000)
    (tmp_path / "words.rtf").write_text(r"{\rtf1" + r"\par" * 2_000_001 + "}")
    assert list(texts(tmp_path)) == ["good"]
    assert sum("1 over the limit of" in warning for warning in logged_warnings()) == 4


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
    r"{\rtf1 A \v hidden\tab \u8805?\v0 cyst, {\strike\b no\plain  new} {\striked1 old} mass}": "A cyst, new mass",
    r"{\rtf1{\fonttbl{\f1{\*\panose 05}Symbol;}}{\f1 \u-3917\'b3}5 {\f1 m}m \uc2\u8804\'3c=9}": "≥5 μm ≤9",
    r"{\rtf1{\listtext\plain c)\tab}Cyst\par{\pntext 4.\tab}{\*\pn{\pntxta .}}Mass}": "c)\tCyst\n4.\tMass",
    r"{\rtf1 Margin: {\field{\*\fldinst FORMDROPDOWN{\*\formfield{\fftype2\ffres25\ffdefres1{\*\ffl free}"
    r"{\*\ffl ge\'efnvolveerd}}}}{\fldrslt}} {\field{\*\fldinst{\*\formfield{\fftype1\ffres1}}}{\fldrslt x}}"
    r"{\field{\*\fldinst PAGE}{\fldrslt 7}}}": "Margin: geïnvolveerd ☒7",
    "<html><style>.x, #y {display: none} p.x.z {display: block} @media print {b {display: none}} i:bad( {}</style>"
    "<p class=x>1</p><p id=y>2</p><p class='x z'><b>3</b></p></html>": "3",
    "<p>A <b style='visibility:hidden'>1</b> <i style='text-decoration: line-through'>2</i><s>3</s> B</p>": "A B",
    "<p><font face=Symbol>³ <b>m</b>m<font face=Arial>m</font></font>m</p>": "≥ μμmm",
    "<ol type=I start=3><li>Cyst<ol type=a><li><p>left</ol><li value=9>Mass</li></ol>": "III. Cyst\na. left\nIX. Mass",
    "<p><select><option>free<option selected>involved</select> <input value=5> mm</p>": "involved 5 mm",
    r"Heart \T\ lungs:\.br\\H\clear\N\\X0D0A\10\S\5 \XC3AB\ \E\ ": "Heart & lungs:\nclear\n10^5 ë \\",
    r"{\E\rtf1 No\E\par tumour}": "No\ntumour",
    r"See C:\T\scan.pdf": r"See C:\T\scan.pdf",
    r"{\rtf1 {\b No} tumour in the left, but": "",
}


def test_a_cell_of_rtf_or_html_is_read_as_its_text(tmp_path, logged_warnings):
    write_rows(tmp_path / "table.csv", ["id", "text"], enumerate(CELLS))
    assert list(texts(tmp_path / "table.csv").values()) == list(CELLS.values())
    assert logged_warnings()[0].endswith(f"damaged or cut off, and count as without text: {len(CELLS) + 1}.")
    assert list(texts(tmp_path / "table.csv", keep_markup=True).values()) == list(CELLS)


def test_entities_keep_the_markup_that_their_offsets_count_in(tmp_path):
    write_rows(tmp_path / "table.csv", ["text", "spans"], [["<p>A cyst</p>", '[[5, 9, "lesion"]]']] * 20)
    table = open_table(tmp_path / "table.csv", text=["text"])
    case = read_labelled(table, Columns(["text"], ["spans"])).records[0].case
    assert case.parts[case.label.index("B-lesion")] == "cyst"

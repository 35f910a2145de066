"""The text of a Word file. Its XML is first rewritten to say in plain runs what the library would miss."""

import io
import posixpath
import re
import zipfile
from collections.abc import Callable
from typing import Any, BinaryIO

from dragon_baseline.errors import InputError, needs_extra
from dragon_baseline.tables.documents.markup import MAX_TAGS, html_text
from dragon_baseline.tables.documents.signs import RAISED, Unreadable, symbols
from dragon_baseline.tables.documents.word_styles import NAMESPACE, Lists, Styles, W, is_on, value

MAX_UNPACKED_BYTES, MAX_PARAGRAPHS = 64 * 2**20, 50_000
STRICT_NAMESPACE = "http://purl.oclc.org/ooxml/wordprocessingml/main"
TEXT_PART = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")
UNSEEN = ("vanish", "strike", "dstrike")
SHOWN = [f"{W}{name}" for name in ("t", "tab", "br", "sym", "noBreakHyphen", "footnoteReference", "endnoteReference")]


def word_text(source: BinaryIO, embedded_text: Callable[[bytes], str]) -> str:
    """As with all tracked changes accepted. Page headers and footers are left out.

    `embedded_text` reads a document of any format that this one holds as a part of its body.
    """
    with needs_extra("documents"):
        import mammoth
    try:
        with zipfile.ZipFile(source) as archive:
            rewritten = Package(archive, embedded_text).rewritten()
        html = mammoth.convert_to_html(rewritten, convert_image=lambda _: [], ignore_empty_paragraphs=False).value
    except (Unreadable, InputError):
        raise
    except Exception:  # the library has no error of its own, and passes on those of zip files, XML and missing parts
        raise Unreadable("damaged") from None
    html = re.sub(r'<input type="checkbox"( checked="checked")? />', lambda box: "☒" if box[1] else "☐", html)
    return html_text(f"<html>{html}</html>")


class Package:
    def __init__(self, archive: zipfile.ZipFile, embedded_text: Callable[[bytes], str]) -> None:
        self.archive = archive
        self.embedded_text = embedded_text
        self.room = MAX_UNPACKED_BYTES
        self.styles = Styles(self._parse("word/styles.xml"))
        self.lists = Lists(self._parse("word/numbering.xml"))

    def rewritten(self) -> BinaryIO:
        """Without pictures, and without the definitions of lists, as their numbers are now text."""
        from lxml import etree

        with zipfile.ZipFile(file := io.BytesIO(), "w") as rewritten:
            for name in self.archive.namelist():
                if TEXT_PART.fullmatch(name):
                    rewritten.writestr(name, etree.tostring(self._spell_out(name)))
                elif name.endswith(".rels") or name in ("[Content_Types].xml", "word/styles.xml"):
                    rewritten.writestr(name, self._xml(name))
        return file

    def _read(self, name: str) -> bytes:
        self.room -= self.archive.getinfo(name).file_size
        if self.room < 0:
            raise Unreadable("over the limit of 64 MiB when unpacked, not counting pictures")
        return self.archive.read(name)

    def _xml(self, name: str) -> bytes:
        xml = self._read(name) if name in self.archive.namelist() else b"<none/>"
        if xml.count(b"<") > 2 * MAX_TAGS:
            raise Unreadable(f"over the limit of {2 * MAX_TAGS:,} tags")
        return xml.replace(STRICT_NAMESPACE.encode(), NAMESPACE.encode())

    def _parse(self, name: str) -> Any:
        from lxml import etree

        return etree.fromstring(self._xml(name), etree.XMLParser(resolve_entities=False))

    def _spell_out(self, name: str) -> Any:
        from lxml import etree

        root = self._parse(name)
        # A text box is stored twice, and the library reads its second form.
        etree.strip_elements(root, "{*}Choice")
        etree.strip_tags(root, f"{W}fldSimple")
        if len(paragraphs := list(root.iter(f"{W}p"))) > MAX_PARAGRAPHS:
            raise Unreadable(f"over the limit of {MAX_PARAGRAPHS:,} paragraphs")
        for drop_down in list(root.iter(f"{W}ddList")):
            entries = [entry.get(f"{W}val") for entry in drop_down.iter(f"{W}listEntry")]
            chosen = int(value(drop_down, "result") or value(drop_down, "default") or 0)
            _add(next(drop_down.iterancestors(f"{W}r")), "t", "".join(entries[chosen : chosen + 1]))
        for run in list(root.iter(f"{W}r")):
            self._show(run)
        for paragraph in paragraphs:
            self._number(paragraph)
        for chunk in list(root.iter(f"{W}altChunk")):
            self._embed(chunk, name)
        return root

    def _show(self, run: Any) -> None:
        paragraph = next(run.iterancestors(f"{W}p"), None)
        looks = self.styles.of_run(run.find(f"{W}rPr"), paragraph)
        if any(is_on(looks.get(name)) for name in UNSEEN):
            for shown in list(run.iterchildren(*SHOWN)):
                run.remove(shown)
        drawn = symbols(looks["rFonts"].get(f"{W}ascii", "")) if "rFonts" in looks else {}
        shifts = [looks[name].get(f"{W}val", "") for name in ("vertAlign", "position") if name in looks]
        is_raised = any(re.match(r"superscript|[1-9]", shift) for shift in shifts)
        for text in run.iterchildren(f"{W}t"):
            text.text = RAISED * is_raised + (text.text or "").translate(drawn)

    def _number(self, paragraph: Any) -> None:
        mark = self.styles.of_run(paragraph.find(f"{W}pPr/{W}rPr"), paragraph)
        # An item that is hidden or deleted takes no number. One that is struck out does.
        is_counted = "del" not in mark and not is_on(mark.get("vanish"))
        label = self.lists.next_label(*self.styles.list_of(paragraph)) if is_counted else ""
        if label and any(text.text for text in paragraph.iter(f"{W}t")):
            run = _add(paragraph, "r")
            _add(run, "t", f"{label} ")
            paragraph.insert(int(paragraph[0].tag == f"{W}pPr"), run)

    def _embed(self, chunk: Any, part: str) -> None:
        folder, file = posixpath.split(part)
        targets = {link.get("Id"): link.get("Target") for link in self._parse(f"{folder}/_rels/{file}.rels")}
        target = next(targets[own] for name, own in chunk.attrib.items() if name.endswith("}id"))
        text = self.embedded_text(self._read(posixpath.normpath(posixpath.join(folder, target)).lstrip("/")))
        chunk.clear()
        chunk.tag, run = f"{W}p", _add(chunk, "r")
        for number, line in enumerate(re.sub(r"[\x00-\x08\x0e-\x1f]", " ", text).splitlines()):
            if number:
                _add(run, "br")
            _add(run, "t", line)


def _add(parent: Any, name: str, text: str | None = None) -> Any:
    parent.append(child := parent.makeelement(f"{W}{name}"))
    child.text = text
    return child

"""The text of RTF. The library knows its destinations and encodings, but nothing of how a text looks."""

import re
from dataclasses import dataclass, field, replace

from dragon_baseline.errors import needs_extra
from dragon_baseline.tables.documents.signs import RAISED, Unreadable, symbols, with_powers

MAX_CONTROL_WORDS = 2_000_000
TOKEN = re.compile(
    r"\\(?P<word>[a-zA-Z]{1,32})(?P<number>-?\d{1,10})? ?|\\'(?P<byte>[0-9a-fA-F]{2})|\\.|[{}]|(?P<text>[^\\{}\r\n]+)",
    re.DOTALL,
)
FONT = re.compile(r"\\f(\d+)(?:\\[a-z]+-?\d* ?|\{[^{}]*\}|\s)*([^\\{};]+)")
GAP = "\ue001"  # marks where text was left out
UNSEEN = {"v", "strike", "striked", "deleted"}
SIGNS = {"tab", "emdash", "endash", "bullet", "lquote", "rquote", "ldblquote", "rdblquote"}
# A cell ends in a tab, and the number of a list's item is text like any other.
REWRITTEN = {"cell": r"\tab ", "nestcell": r"\tab ", "listtext": "", "pntext": ""}
CHECK_BOX, DROP_DOWN, NOT_SET = 1, 2, 25  # values of \fftype and \ffres


def is_rtf(text: str) -> bool:
    return re.match(r"\s*\{\\rtf", text) is not None


def rtf_text(rtf: str) -> str:
    with needs_extra("documents"):
        from striprtf.striprtf import font_table_group, remove_pict_groups, rtf_to_text
    if rtf.count("\\") + rtf.count("{") > MAX_CONTROL_WORDS:
        raise Unreadable(f"over the limit of {MAX_CONTROL_WORDS:,} control words")
    try:
        rtf = remove_pict_groups(rtf)
        fonts = {int(number): symbols(name) for number, name in FONT.findall(font_table_group(rtf))}
        text = rtf_to_text(VisibleText(fonts).rewrite(rtf))
    except (ValueError, LookupError, TypeError):
        raise Unreadable("damaged") from None
    text = re.sub(rf"(?m)(?:^|(?<= )){GAP}+ ?|{GAP}", "", text)
    # RTF writes an emoji as two halves.
    return with_powers(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


@dataclass
class Group:
    """What holds within a pair of braces."""

    unseen: frozenset[str] = frozenset()
    font: int | None = None
    fallback_length: int = 1  # of what follows a Unicode character, for readers that know no Unicode
    destination: str = ""


@dataclass
class FormField:
    numbers: dict[str, int] = field(default_factory=dict)
    entries: list[str] = field(default_factory=list)

    def answer(self) -> str | None:
        """None for a field that is typed in, whose answer is ordinary text."""
        kind, chosen = self.numbers.get("fftype"), self.numbers.get("ffres", NOT_SET)
        chosen = self.numbers.get("ffdefres", 0) if chosen == NOT_SET else chosen
        if kind == CHECK_BOX:
            return _escaped("☒" if chosen else "☐")
        return "".join(self.entries[chosen : chosen + 1]) if kind == DROP_DOWN else None


class VisibleText:
    """Rewrites RTF without its hidden and struck-out text, and with its symbols and form fields spelled out."""

    def __init__(self, fonts: dict[int, dict[int, int]]) -> None:
        self.fonts = fonts
        self.groups = [Group()]
        self.form = FormField()
        self.to_skip = 0

    def rewrite(self, rtf: str) -> str:
        rewritten = "".join(map(self._token, TOKEN.finditer(rtf)))
        if len(self.groups) > 1:
            raise Unreadable("cut off before the end")
        return rewritten

    def _token(self, token: re.Match[str]) -> str:
        text, skipped, self.to_skip = token["text"], self.to_skip, 0
        if token["byte"] or text:
            self.to_skip = max(skipped - len(text or " "), 0)
            rest = (text or chr(int(token["byte"], 16)))[skipped:]
            return self._text(rest if text else token[0], rest) if rest else ""
        if token["word"]:
            return self._word(token["word"], int(token["number"]) if token["number"] else None)
        if token[0] == "{":
            self.groups.append(replace(self.groups[-1]))
        elif token[0] == "}" and len(self.groups) > 1:
            self.groups.pop()
        elif token[0][1:] in tuple("{}\\~_-"):
            return self._text(token[0])
        return token[0]

    def _text(self, source: str, codes: str = "") -> str:
        group = self.groups[-1]
        if group.destination == "ffl":
            self.form.entries[-1] += source
        if group.destination:
            return source if group.destination == "fonttbl" else ""
        if group.unseen:
            return _escaped(GAP)
        drawn = codes.translate(self.fonts.get(group.font, {})) if group.font is not None else codes
        return source if drawn == codes else _escaped(drawn)

    def _word(self, word: str, number: int | None) -> str:
        group, source = self.groups[-1], f"\\{word}{'' if number is None else number} "
        match word:
            case "u" if number is not None:
                self.to_skip, sign = group.fallback_length, chr(number % 2**16)
                # A symbol that has its own place in Unicode needs no translation.
                return self._text(_escaped(sign), sign if sign > "\uf000" else "")
            case "uc":
                group.fallback_length = number or 0
            case "f":
                group.font = number
            case "plain":
                group.unseen, group.font = frozenset(), None
            case _ if word in UNSEEN:
                group.unseen = group.unseen - {word} if number == 0 else group.unseen | {word}
            case _ if word in SIGNS:
                return self._text(source)
            case "super" | "up" if number != 0:
                return self._text(_escaped(RAISED))
            case "fonttbl" | "pict":
                group.destination = word
            case "field":
                self.form = FormField()
            case "fftype" | "ffres" | "ffdefres":
                self.form.numbers[word] = number or 0
            case "ffl":
                group.destination = word
                self.form.entries.append("")
            case "fldrslt" if (answer := self.form.answer()) is not None:
                shown, group.destination = self._text(answer), word  # some programs write the answer here too
                return source + shown
        return REWRITTEN.get(word, source)


def _escaped(text: str) -> str:
    return "{\\uc0" + "".join(f"\\u{ord(sign)} " for sign in text) + "}"

// A report's text with its marks. Offsets count code points, as the server does, so an emoji is one character.

import { fill, h } from "./dom.js";

const BETWEEN_COLUMNS = 2;
const length = (text) => Array.from(text).length;
const isInWord = (character = "") => /[\p{L}\p{N}\p{M}]/u.test(character);

export class ReportText {
  constructor(report) {
    this.text = report.text;
    this.characters = Array.from(report.text);
    let start = 0;
    this.columns = report.columns.map(([name, size]) => {
      const column = { name, start, end: start + size, element: h("p", { dir: "auto" }) };
      start += size + BETWEEN_COLUMNS;
      return column;
    });
    const shown = this.columns.filter(({ start, end }) => this.slice([start, end]).trim());
    const sections = shown.map(({ name, element }) => [this.columns.length > 1 && h("h3", {}, name), element]);
    this.element = h("div.text", {}, sections);
  }

  slice([start, end]) {
    return this.characters.slice(start, end).join("");
  }

  /** `marks` is a list of {span, style}. They may overlap. */
  mark(marks) {
    for (const { start, end, element } of this.columns) {
      const inner = marks.flatMap(({ span }) => span).filter((at) => at > start && at < end);
      const cuts = [...new Set([start, end, ...inner])].sort((a, b) => a - b);
      const pieces = cuts.slice(1).map((to, at) => {
        const styles = marks.filter(({ span }) => span[0] <= cuts[at] && to <= span[1]).map(({ style }) => style);
        const piece = this.slice([cuts[at], to]);
        return styles.length ? h(`mark.${styles.join(".")}`, {}, piece) : piece;
      });
      fill(element, pieces);
    }
  }

  /** What the mouse has selected, grown to whole words. */
  selected() {
    const selection = getSelection();
    if (selection.isCollapsed) return null;
    const range = selection.getRangeAt(0);
    const column = this.columns.find(({ element }) => element.contains(range.startContainer));
    if (!column) return null;
    const offset = (node, at) => {
      const before = new Range();
      before.setStart(column.element, 0);
      before.setEnd(node, at);
      return Math.min(column.start + length(before.toString()), column.end);
    };
    let [start, end] = [offset(range.startContainer, range.startOffset), offset(range.endContainer, range.endOffset)];
    const { characters } = this;
    while (start < end && !characters[start].trim()) start++;
    while (start < end && !characters[end - 1].trim()) end--;
    if (start === end) return null;
    while (isInWord(characters[start]) && isInWord(characters[start - 1])) start--;
    while (isInWord(characters[end - 1]) && isInWord(characters[end])) end++;
    return [start, end];
  }

  /** Each place where a phrase stands, whatever its case, its spacing and the encoding of its accents. Whole words come first. */
  find(phrase) {
    const inEitherForm = (sign) => (sign.normalize("NFD") === sign ? sign.replace(/[.*+?^${}()|[\]\\]/, "\\$&") : `(?:${sign}|${sign.normalize("NFD")})`);
    const words = phrase.normalize("NFC").trim().split(/\s+/).map((word) => Array.from(word, inEitherForm).join(""));
    const spans = [...this.text.matchAll(new RegExp(words.join("\\s+"), "giu"))].map((found) => {
      const start = length(this.text.slice(0, found.index));
      return [start, start + length(found[0])];
    });
    const isPart = ([start, end]) => isInWord(this.characters[start - 1]) || isInWord(this.characters[end]);
    return spans.sort((a, b) => isPart(a) - isPart(b));
  }
}

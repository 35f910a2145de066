// The control for a field of rows: a line for each thing, with a box for each of its columns.

import { api } from "./api.js";
import { Phrases } from "./controls.js";
import { fill, h, key } from "./dom.js";

const OFFSETS = "phrase_offsets";
const nothing = ({ type }) => (type === "yes/no" ? false : type === "phrases" ? [] : null);

export class Rows extends Phrases {
  constructor(field, state, desk) {
    super(field, state, desk);
    this.input.placeholder = "New row: select text, or press P and type";
    this.reading = new Set(); // the boxes whose text the server is reading
    this.unread = new Map(); // text that is no value yet, which must outlast the adding of a row
  }

  /** The reader's first change makes the suggested rows their own. */
  change(rows) {
    this.set(rows, { advance: false });
  }

  markTyped() {
    const found = this.desk.text.find(this.typed);
    const span = found.find((span) => !(this.shown ?? []).some((row) => String(row[OFFSETS]) === String(span))) ?? found[0];
    if (!span) this.complain("The report does not have that phrase.");
    else this.input.value = "";
    return Boolean(span) && this.select(span);
  }

  select(span) {
    const cells = Object.entries(this.field.columns).map(([name, column]) => [name, nothing(column)]);
    this.change([...(this.shown ?? []), { phrase: this.desk.text.slice(span), [OFFSETS]: span, ...Object.fromEntries(cells) }]);
    this.focusRow(this.shown.length - 1);
    return true;
  }

  remove(at) {
    this.change(this.shown.filter((_, other) => other !== at));
  }

  focusRow(at) {
    const box = this.body.querySelectorAll(".thing")[at]?.querySelector("input, select, button");
    box?.focus();
    box?.select?.();
  }

  /** The focus stays where it is, as the reader may have gone on since. */
  setCell(at, name, value) {
    Object.assign(this, { value: this.shown.map((row, other) => (other === at ? { ...row, [name]: value } : row)), isAccepted: false });
    this.mark();
    this.desk.noteChange();
  }

  cellKey(at, name) {
    return JSON.stringify([this.shown[at].phrase, this.shown[at][OFFSETS], name]);
  }

  box(at, name, column) {
    const value = this.shown[at][name];
    const attributes = { "aria-label": `${name} of row ${at + 1}`, title: column.description };
    if (column.type === "yes/no" || column.choices.length) {
      const options = column.type === "yes/no" ? [["no", false], ["yes", true]] : [["–", null], ...column.choices.map((choice) => [choice, choice])];
      const onchange = (event) => this.setCell(at, name, options[event.target.selectedIndex][1]);
      return h("select", { ...attributes, onchange }, options.map(([label, own]) => h("option", { selected: own === value }, label)));
    }
    const text = Array.isArray(value) ? value.join("; ") : (value ?? "");
    const typed = this.unread.get(this.cellKey(at, name));
    const box = h("input", { ...attributes, value: typed ?? text, autocomplete: "off", maxlength: 200, oninput: () => this.read(box, at, name, column) });
    if (typed !== undefined) this.read(box, at, name, column);
    return box;
  }

  /** The server reads a number or a date as it reads a table's cell. A box that it cannot read keeps its message. */
  async read(box, at, name, column) {
    const [text, cell] = [box.value.trim(), this.cellKey(at, name)];
    this.unread.set(cell, text);
    const isPlain = !text || column.type === "phrases";
    const plain = { value: text ? text.split(";").map((one) => one.trim()).filter(Boolean) : nothing(column) };
    const asking = isPlain ? Promise.resolve(plain) : api("typed", { field: this.field.name, column: name, text }).catch((error) => error);
    this.reading.add(asking);
    const { value, message } = await asking;
    this.reading.delete(asking);
    if (box.value.trim() !== text || !box.isConnected) return;
    box.setCustomValidity(message ?? "");
    if (!this.body.querySelector("input:invalid")) this.complain("");
    if (message) return;
    this.unread.delete(cell);
    this.setCell(at, name, value);
  }

  async settle() {
    await Promise.all(this.reading);
    const wrong = this.body.querySelector("input:invalid");
    if (wrong) this.complain(`${wrong.ariaLabel}: ${wrong.validationMessage}`);
    return !wrong && super.settle();
  }

  mark() {
    this.tag.hidden = !this.isSuggesting;
    this.body.classList.toggle("suggested", this.isSuggesting);
  }

  draw() {
    this.mark();
    const lines = (this.shown ?? []).map((row, at) => {
      const boxes = Object.entries(this.field.columns).map(([name, column]) => h("label", {}, h("span", {}, name, column.unit && ` (${column.unit})`), this.box(at, name, column)));
      const remove = h("button.quiet", { "aria-label": `Remove row ${at + 1}`, onclick: () => this.remove(at) }, "×");
      // Shift keeps Delete for the text in a box.
      const onkeydown = (event) => event.key === "Delete" && event.shiftKey && (event.preventDefault(), this.remove(at));
      return h("div.thing", { onkeydown }, h("p", {}, at < 9 && key(String(at + 1)), h("span", { dir: "auto" }, row.phrase)), h("div.cells", {}, boxes, remove));
    });
    fill(this.body, lines, this.option("None", [], "N"), lines.length > 0 && h("span.muted.small", {}, "Tab: next cell. Shift+Delete: remove the row."));
  }

  press(name) {
    if (name === "BACKSPACE" && this.shown?.length) this.remove(this.shown.length - 1);
    else if (/^[1-9]$/.test(name)) this.focusRow(name - 1);
    else return super.press(name);
    return true;
  }

  marks() {
    return (this.shown ?? []).filter((row) => row[OFFSETS]).map((row) => ({ span: row[OFFSETS], style: this.isSuggesting ? "suggested" : "phrase" }));
  }
}

// The control for each kind of field. Its `value` is undefined until the reader gives one.

import { api } from "./api.js";
import { fill, h, key } from "./dom.js";

const overlap = (one, other) => one[0] < other[1] && other[0] < one[1];

class Control {
  nothing = null; // the value for a report that does not have it

  /** `desk` is told of each change, and has the report's text. */
  constructor(field, { value, isAccepted, suggestion, isGuess, hint, shortcut }, desk) {
    Object.assign(this, { field, value, isAccepted, suggestion, hint, shortcut, desk, wasSeen: false });
    this.body = h("div.options");
    this.tag = h(`span.tag.suggested-tag.${isGuess ? "caution" : "sure"}`, {}, isGuess ? "only a guess" : "suggested");
    this.problem = h("p.problem", { role: "alert" });
    const title = h("h2", {}, shortcut && key(shortcut), h("span.name", { title: field.name }, field.name), this.tag);
    const guideline = field.description !== field.name && h("p.guideline", {}, field.description);
    const attributes = { role: "group", "aria-label": field.name, tabindex: 0, onfocusin: () => desk.activate(this) };
    this.element = h(`section.field.${field.kind}-field`, attributes, title, guideline, this.body, hint && h("p.hint", {}, hint), this.problem);
  }

  /** Text in its box that is no value yet. */
  get typed() {
    return "";
  }

  /** What Enter would save. */
  get shown() {
    return this.value === undefined ? this.suggestion : this.value;
  }

  get isSuggesting() {
    return this.value === undefined && this.suggestion !== undefined;
  }

  focus() {
    this.element.focus({ preventScroll: true });
  }

  give(value, isAccepted = false) {
    Object.assign(this, { value, isAccepted });
    this.complain("");
    this.draw();
  }

  set(value, { advance = true, isAccepted = false } = {}) {
    this.give(value, isAccepted);
    this.desk.changed(this, advance);
  }

  accept() {
    this.set(this.suggestion, { isAccepted: true });
  }

  /** Before saving: take in what was typed. Resolves to whether that worked. */
  async settle() {
    return true;
  }

  complain(message) {
    this.problem.textContent = message;
  }

  draw() {
    this.tag.hidden = !this.isSuggesting;
  }

  option(label, value, shortcut) {
    const is = (other) => !Number.isNaN(other) && JSON.stringify(other) === JSON.stringify(value);
    const attributes = {
      tabindex: -1,
      "aria-pressed": String(is(this.value)),
      onmousedown: (event) => event.preventDefault(), // The field keeps the focus, so that Enter still saves.
      onclick: () => this.set(value),
    };
    return h(`button.option.${this.isSuggesting && is(this.suggestion) ? "suggested" : ""}`, attributes, label, shortcut && key(shortcut));
  }

  /** Each of these returns whether it had a use for the event. */
  press() {
    return false;
  }

  pressOwnKey() {
    return false;
  }

  select() {
    return false;
  }

  marks() {
    return [];
  }
}

class Choices extends Control {
  get options() {
    // Choices that are digits get their own digit as the key.
    const areDigits = this.field.choices.every((choice) => /^\d$/.test(choice));
    const shortcut = (choice, at) => (areDigits ? choice : at < 9 ? String(at + 1) : null);
    return [...this.field.choices.map((choice, at) => [choice, choice, shortcut(choice, at)]), ["Not stated", null, "N"]];
  }

  draw() {
    super.draw();
    fill(this.body, this.options.map((option) => this.option(...option)));
  }

  press(name) {
    const { options } = this;
    const step = { ARROWRIGHT: 1, ARROWLEFT: -1 }[name];
    const at = options.findIndex(([, value]) => value === this.shown);
    const chosen = step ? options.at(at < 0 ? Math.min(step, 0) : (at + step) % options.length) : options.find((option) => option[2] === name);
    if (chosen) this.set(chosen[1], { advance: !step });
    return Boolean(chosen);
  }
}

class YesNo extends Choices {
  nothing = false;

  get options() {
    return [["Yes", true, "Y"], ["No", false, "N"]];
  }

  draw() {
    super.draw();
    this.element.classList.toggle("found", this.shown === true);
  }

  /** Its own key says yes, and no if the reader has said yes. Digits are for a choice or a number that has the focus. */
  pressOwnKey(name, active) {
    if (name !== this.shortcut || (/\d/.test(name) && !(active instanceof YesNo))) return false;
    this.set(this.value !== true, { advance: false });
    return true;
  }
}

class NumberBox extends Control {
  constructor(field, state, desk) {
    super(field, state, desk);
    const attributes = { autocomplete: "off", maxlength: 200, "aria-label": field.name, tabindex: -1, oninput: () => this.read() };
    this.input = h("input.number", { ...attributes, value: state.typed ?? this.value ?? "" });
    [this.absent, this.unit] = [h("span"), h("span.unit")];
    fill(this.body, this.input, this.unit, this.absent);
    if (state.typed) this.value = NaN;
  }

  get typed() {
    return Number.isNaN(this.value) ? this.input.value : "";
  }

  focus() {
    this.input.focus({ preventScroll: true });
    this.input.select();
  }

  /** What is not a plain number is NaN until the server has read it, as it reads a table's cell. */
  read() {
    const typed = this.input.value.trim();
    const isAbsent = /^(n|no|none|n\/?a|not stated)$/i.test(typed);
    super.give(!typed ? undefined : isAbsent ? null : this.plainValue(typed));
    this.desk.changed(this, false);
    this.settle({ complains: false });
  }

  plainValue(typed) {
    const isPlain = /^[-+]?(\d+[.,]?\d*|[.,]\d+)$/.test(typed) && !/^[-+]?[1-9]\d{0,2},\d{3}$/.test(typed);
    return isPlain ? Number(typed.replace(",", ".")) : NaN;
  }

  async settle({ complains = true } = {}) {
    const text = this.typed;
    if (!text) return true;
    const { value, message } = await api("typed", { field: this.field.name, text }).catch((error) => error);
    if (text !== this.input.value) return false;
    if (message && complains) this.complain(message);
    if (message) return false;
    this.value = value;
    this.draw();
    return true;
  }

  give(value, isAccepted) {
    this.input.value = value ?? "";
    super.give(value, isAccepted);
  }

  /** The number stays selected, so that typing replaces it. */
  accept() {
    this.set(this.suggestion, { isAccepted: true, advance: this.suggestion === null });
    if (this.value !== null) this.focus();
  }

  draw() {
    super.draw();
    const suggests = this.isSuggesting && this.suggestion !== null;
    const isFilled = this.value != null && !Number.isNaN(this.value);
    const isConverted = isFilled && ![this.input.value, this.plainValue(this.input.value.trim())].includes(this.value);
    this.input.placeholder = suggests ? this.suggestion : "";
    this.input.classList.toggle("suggested", suggests);
    this.input.classList.toggle("filled", isFilled);
    this.unit.textContent = `${isConverted ? `= ${this.value} ` : ""}${this.field.unit}`;
    fill(this.absent, this.option("Not stated", null, "N"));
  }

  press(name) {
    if (name === "N") this.set(null);
    else if (/^[\d.,-]$/.test(name)) this.focus();
    return name === "N";
  }
}

/** Words that the mouse selects in the report are read as if they were typed. */
class DateBox extends NumberBox {
  constructor(field, state, desk) {
    super(field, state, desk);
    this.input.classList.add("date");
  }

  plainValue() {
    return NaN;
  }

  select(span) {
    this.input.value = this.desk.text.slice(span);
    this.read();
    return true;
  }
}

export class Phrases extends Control {
  nothing = [];

  constructor(field, state, desk) {
    super(field, state, desk);
    const attributes = { placeholder: "Select text, or press P and type", autocomplete: "off", spellcheck: "false", maxlength: 5000, tabindex: -1 };
    const events = { onkeydown: (event) => this.type(event), oninput: () => desk.changed(this, false) };
    this.input = h("input.phrase", { ...attributes, ...events, value: state.typed ?? "", "aria-label": `Phrase to mark as ${field.name}` });
    this.body.after(this.input);
  }

  get typed() {
    return this.input.value.trim();
  }

  type(event) {
    if (event.key !== "Enter" || !this.typed) return;
    event.stopPropagation();
    this.markTyped();
  }

  async settle() {
    return !this.typed || this.markTyped();
  }

  markTyped() {
    const found = this.desk.text.find(this.typed);
    const span = found.find((span) => !(this.value ?? []).some((own) => String(own) === String(span)));
    if (!span) {
      this.complain(found.length ? "That is marked already." : "The report does not have that phrase.");
      return false;
    }
    this.input.value = "";
    return this.select(span);
  }

  /** The reader's own phrases may overlap. A suggestion gives way to a phrase that overlaps it. */
  select(span) {
    const others = (this.shown ?? []).filter((own) => (this.isSuggesting ? !overlap(own, span) : String(own) !== String(span)));
    this.set([...others, span].sort((a, b) => a[0] - b[0] || a[1] - b[1]), { advance: false });
    return true;
  }

  remove(span) {
    this.set(this.shown.filter((own) => own !== span), { advance: false });
  }

  draw() {
    super.draw();
    const chips = (this.shown ?? []).map((span) => {
      const phrase = this.desk.text.slice(span);
      const attributes = { tabindex: -1, "aria-label": `Remove ${phrase}`, onmousedown: (event) => event.preventDefault(), onclick: () => this.remove(span) };
      return h(`button.option.${this.isSuggesting ? "suggested" : "chosen"}`, attributes, phrase, h("span.cross", {}, "×"));
    });
    fill(this.body, chips, this.option("None", [], "N"));
  }

  press(name) {
    if (name === "N") this.set([]);
    else if (name === "P") this.input.focus();
    else if (name === "BACKSPACE" && this.shown?.length) this.remove(this.shown.at(-1));
    else return false;
    return true;
  }

  marks() {
    return (this.shown ?? []).map((span) => ({ span, style: this.isSuggesting ? "suggested" : "phrase" }));
  }
}

export const CONTROLS = { "yes-no": YesNo, classes: Choices, number: NumberBox, date: DateBox, entities: Phrases };

// The control for each kind of field. Its `value` is undefined until the reader gives one.

import { fill, h, key } from "./dom.js";

const overlap = (one, other) => one[0] < other[1] && other[0] < one[1];

class Control {
  /** `desk` is told of each change, and has the report's text. */
  constructor(field, { value, suggestion, isGuess, hint }, desk) {
    Object.assign(this, { field, value, suggestion, hint, desk });
    this.body = h("div.options");
    this.tag = h(`span.tag.suggested-tag.${isGuess ? "caution" : ""}`, {}, isGuess ? "only a guess" : "suggested");
    this.problem = h("p.problem", { role: "alert" });
    const title = h("h2", {}, h("span", {}, field.name), this.tag);
    const guideline = field.description !== field.name && h("p.guideline", {}, field.description);
    const attributes = { role: "group", "aria-label": field.name, tabindex: 0, onfocusin: () => desk.activate(this) };
    this.element = h("section.field", attributes, title, guideline, hint && h("p.hint", {}, hint), this.body, this.problem);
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

  set(value, { advance = true } = {}) {
    this.value = value;
    this.complain("");
    this.draw();
    this.desk.changed(this, advance);
  }

  complain(message) {
    this.problem.textContent = message;
  }

  draw() {
    this.tag.hidden = !this.isSuggesting;
  }

  option(label, value, shortcut) {
    const is = (other) => JSON.stringify(other) === JSON.stringify(value);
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

  select() {
    return false;
  }

  marks() {
    return [];
  }
}

class Choices extends Control {
  get options() {
    if (this.field.kind === "yes-no") return [["Yes", true, "Y"], ["No", false, "N"]];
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

class NumberBox extends Control {
  constructor(...all) {
    super(...all);
    const attributes = { inputmode: "decimal", autocomplete: "off", "aria-label": this.field.name, tabindex: -1 };
    this.input = h("input.number", { ...attributes, value: this.value ?? "", oninput: () => this.read() });
    this.absent = h("span");
    fill(this.body, this.input, this.field.unit && h("span.unit", {}, this.field.unit), this.absent);
  }

  focus() {
    this.input.focus({ preventScroll: true });
    this.input.select();
  }

  /** What is typed but is no number gives NaN, which cannot be saved. */
  read() {
    const typed = this.input.value.trim();
    const isNumber = /^[-+]?(\d+[.,]?\d*|[.,]\d+)$/.test(typed);
    const isAmbiguous = /^[-+]?[1-9]\d{0,2},\d{3}$/.test(typed);
    super.set(typed ? (isNumber && !isAmbiguous ? Number(typed.replace(",", ".")) : NaN) : undefined, { advance: false });
    if (isAmbiguous) this.complain(`Type ${typed.replace(",", "")} or ${typed.replace(",", ".")}.`);
  }

  set(value, options) {
    this.input.value = value ?? "";
    super.set(value, options);
  }

  draw() {
    super.draw();
    const suggests = this.isSuggesting && this.suggestion !== null;
    this.input.placeholder = suggests ? this.suggestion : "";
    this.input.classList.toggle("suggested", suggests);
    this.input.classList.toggle("filled", Number.isFinite(this.value));
    fill(this.absent, this.option("Not stated", null, "N"));
  }

  press(name) {
    if (name === "N") this.set(null);
    else if (/^[\d.,-]$/.test(name) && document.activeElement !== this.input) this.focus();
    return name === "N";
  }
}

class Phrases extends Control {
  constructor(...all) {
    super(...all);
    const attributes = { placeholder: "Select text, or press P and type", autocomplete: "off", spellcheck: "false", tabindex: -1 };
    this.input = h("input.phrase", { ...attributes, "aria-label": `Phrase to mark as ${this.field.name}`, onkeydown: (event) => this.type(event) });
    this.body.after(this.input);
  }

  type(event) {
    if (event.key !== "Enter" || !this.input.value.trim()) return;
    event.stopPropagation();
    const found = this.desk.text.find(this.input.value);
    const span = found.find((span) => !(this.value ?? []).some((own) => String(own) === String(span)));
    if (!span) return this.complain(found.length ? "That is marked already." : "The report does not have that phrase.");
    this.input.value = "";
    this.select(span);
  }

  /** A new phrase takes the place of those that it overlaps. */
  select(span) {
    const others = (this.shown ?? []).filter((own) => !overlap(own, span));
    this.set([...others, span].sort((a, b) => a[0] - b[0]), { advance: false });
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

export const CONTROLS = { "yes-no": Choices, classes: Choices, number: NumberBox, entities: Phrases };

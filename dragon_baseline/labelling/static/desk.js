// One report with its fields, and the keys that answer it. Nothing is saved that the reader cannot have seen.

import { CONTROLS } from "./controls.js";
import { count, h, isTyping, key, own, when } from "./dom.js";
import { dropDraft, flushDrafts, keepDraft } from "./drafts.js";
import { Rows } from "./rows.js";
import { deliver, spell } from "./saving.js";
import { study } from "./api.js";
import { ReportText } from "./text.js";

// A report that has been on the screen for less than this was not read: the key or the click was meant for the last one.
const SHORTEST_LOOK_MS = 600;
// For the yes/no fields, in order. The other letters do something else.
const FIELD_KEYS = "ACDEFGHIJKLOQTVWXZ1234567890";
const MOST_ROOMY_FIELDS = 5;

export class Desk {
  /** `onSaved` is called once the answer is on disk. `hints` are shown with their fields. */
  constructor(report, { step, label, hints = {}, onSaved, onBack }) {
    Object.assign(this, { report, step, onSaved, onBack, isBusy: false, reader: study.reader, version: study.summary.version });
    const { answer, draft } = report;
    // With a draft, the reader has not seen what a colleague has answered since.
    this.previous = draft && answer?.reader !== this.reader ? draft.previous : (answer?.id ?? 0);
    this.text = new ReportText(report);
    this.controls = this.makeControls(hints);
    this.unsure = h("button", { "aria-pressed": String(Boolean((draft ?? answer)?.unsure)), onclick: () => this.toggleUnsure() }, "Unsure", key("U"));
    const note = { placeholder: "Note (M)", maxlength: 5000, autocomplete: "off", "aria-label": "Note", oninput: () => this.keep() };
    this.note = h("input", { ...note, value: (draft ?? answer)?.note ?? "" });
    this.problem = h("p.problem", { role: "alert" });
    this.guideline = h("p.active-guideline");
    this.page = h("div.page", { onmouseup: () => this.takeSelection() }, this.text.element, this.history());
    this.list = h("div.field-list", { onscroll: () => this.noteVisible() }, this.controls.map((control) => control.element));
    const button = (kind, onclick, ...content) => h(kind, { onclick, onmousedown: (event) => event.preventDefault() }, content);
    const buttons = [h("button", { onclick: () => this.back(), disabled: !onBack }, "Back", key("B")), button("button", () => this.skip(), "Skip", key("S")), this.unsure];
    const rest = this.controls.length > 1 && button("button", () => this.restAreNo(), "The rest are no", key("R"));
    const footer = h("footer", {}, this.problem, h("div.saving", {}, rest, button("button.primary", () => this.save(), label, key("Enter"))));
    const article = h("article", { "aria-label": "Report" }, this.header(), this.page, this.guideline, h("footer", {}, buttons, this.note));
    const density = this.controls.length > MOST_ROOMY_FIELDS ? "dense" : "";
    this.element = h(`div.desk.${density}`, { "data-report": report.id }, article, h("aside", {}, this.list, footer));
  }

  makeControls(hints) {
    const { answer, draft, suggestions, guesses } = this.report;
    const findings = study.fields.filter((field) => field.kind === "yes-no").map((field) => field.name);
    return study.fields.map((field) => {
      const of = (object) => own(object, field.name);
      const state = {
        value: of(draft?.values) === undefined ? of(answer?.values) : of(draft.values),
        isAccepted: Boolean(draft?.accepted.includes(field.name)),
        typed: of(draft?.typed),
        suggestion: of(suggestions),
        isGuess: guesses.includes(field.name),
        hint: of(hints),
        shortcut: findings.length > 1 && FIELD_KEYS[findings.indexOf(field.name)],
      };
      const control = new ({ ...CONTROLS, list: Rows })[field.kind](field, state, this);
      control.draw();
      return control;
    });
  }

  header() {
    const { name, copies, is_test, answer, draft } = this.report;
    const isBlind = this.step === "second";
    const readers = answer && [...new Set(Object.values(answer.credits).map(([reader]) => reader))].join(" and ");
    return h(
      "div.report-header",
      {},
      h("h1", {}, name),
      copies > 1 && h("span.tag", { title: "Your answer counts for all of them" }, `in ${count(copies, "row")}`),
      isBlind && h("span.tag.caution", {}, "Second reading: the first answers are hidden"),
      is_test && !isBlind && h("span.tag.caution", {}, "Test report: no suggestions, so that the score is honest"),
      draft && h("span.tag.found", {}, "Your draft, not yet saved"),
      answer && h("span.muted.last", {}, readers ? `Answered by ${readers}` : `Skipped by ${answer.reader}`),
    );
  }

  history() {
    const lines = this.report.history.map((answer) => h("li", {}, `${when(answer.time)}, ${answer.reader}: ${spell(answer, this.text)}`));
    return lines.length > 0 && h("details.history", {}, h("summary", {}, count(lines.length, "earlier answer")), h("ul", {}, lines));
  }

  /** Call this once the element is on the page. */
  start() {
    (this.controls.find((control) => control.hint || control.value === undefined) ?? this.controls[0]).focus();
    if (!this.active) this.activate(this.controls[0]);
    this.noteVisible();
    this.shownAt = performance.now();
  }

  noteVisible() {
    const frame = this.list.getBoundingClientRect();
    const [top, bottom] = [Math.max(frame.top, 0), Math.min(frame.bottom, innerHeight)];
    for (const control of this.controls) {
      const box = control.body.getBoundingClientRect();
      control.wasSeen ||= box.top >= top - 2 && box.bottom <= bottom + 2;
    }
  }

  activate(control) {
    if (this.active === control) return;
    this.active = control;
    this.controls.forEach((one) => one.element.classList.toggle("active", one === control));
    const { name, description } = control.field;
    this.guideline.textContent = description === name ? "" : `${name}: ${description}`;
    control.element.scrollIntoView({ block: "nearest" });
    control.wasSeen = true;
    this.drawMarks();
    this.text.element.querySelector("mark.likely")?.scrollIntoView({ block: "nearest" });
  }

  noteChange() {
    this.problem.textContent = "";
    this.drawMarks();
    this.keep();
  }

  changed(control, advance) {
    this.noteChange();
    const next = advance ? this.controls[this.controls.indexOf(control) + 1] : null;
    if (next || !control.element.contains(document.activeElement)) (next ?? control).focus();
  }

  byName(some, valueOf) {
    return Object.fromEntries(some.map((control) => [control.field.name, valueOf(control)]));
  }

  keep() {
    this.shownAt = -Infinity; // Whoever answers a field or writes a note has seen the report.
    const given = this.controls.filter((control) => control.value !== undefined && !Number.isNaN(control.value));
    const content = {
      values: this.byName(given, (control) => control.value),
      accepted: given.filter((control) => control.isAccepted).map((control) => control.field.name),
      typed: this.byName(this.controls.filter((control) => control.typed), (control) => control.typed),
      unsure: this.isUnsure,
      note: this.note.value,
      previous: this.previous,
    };
    keepDraft("drafts", { reader: this.reader, report: this.report.id, is_second: this.step === "second", version: this.version, content });
  }

  /** What a suggestion of yes rests on is marked in full, also for the fields that are not active. */
  drawMarks() {
    const stands = (name) => name === this.active?.field.name || own(this.report.suggestions, name) === true;
    const passages = Object.entries(this.report.passages).map(([name, span]) => ({ span, style: stands(name) ? "likely" : "other" }));
    this.text.mark([...passages, ...this.controls.flatMap((control) => control.marks())]);
  }

  takeSelection() {
    const span = this.text.selected();
    if (span && this.active.select(span)) getSelection().removeAllRanges();
  }

  get isUnsure() {
    return this.unsure.ariaPressed === "true";
  }

  toggleUnsure() {
    this.unsure.ariaPressed = String(!this.isUnsure);
    this.changed(this.active, false);
  }

  restAreNo() {
    for (const control of this.controls.filter((one) => one.value === undefined && !one.typed)) control.give(control.nothing);
    this.changed(this.active, false);
  }

  move(step) {
    this.controls[this.controls.indexOf(this.active) + step]?.focus();
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector("dialog[open]")) return;
    const name = event.key.toUpperCase();
    if (["ENTER", " "].includes(name) && event.target.matches("a, button, summary")) return;
    const moves = {
      ESCAPE: () => this.active.element.focus(),
      ARROWUP: () => this.move(-1),
      ARROWDOWN: () => this.move(1),
      PAGEUP: () => this.page.scrollBy(0, -0.8 * this.page.clientHeight),
      PAGEDOWN: () => this.page.scrollBy(0, 0.8 * this.page.clientHeight),
    };
    const letters = {
      " ": () => (this.active.isSuggesting ? this.active.accept() : this.move(1)),
      B: () => this.back(),
      S: () => this.skip(),
      R: () => this.restAreNo(),
      U: () => this.toggleUnsure(),
      M: () => this.note.focus(),
    };
    // In a box every letter is text. Only a space that opens a number still takes the suggestion.
    const isText = isTyping(event) && !(name === " " && event.target.matches(".number") && !event.target.value);
    if (isText && name !== "ENTER" && !own(moves, name)) return this.isBusy && event.preventDefault();
    if (name.length > 1 && !own(moves, name) && !["ENTER", "BACKSPACE", "ARROWLEFT", "ARROWRIGHT"].includes(name)) return;
    // A key that is held down may scroll or move, but never answers.
    if (this.isBusy || (event.repeat && !own(moves, name))) return event.preventDefault();
    const action = name === "ENTER" ? () => this.enter(event.target) : (own(moves, name) ?? own(letters, name));
    if (action) action();
    if (action || this.active.press(name) || this.controls.some((control) => control.pressOwnKey(name, this.active))) event.preventDefault();
  }

  /** After typing a number, Enter goes to the next field that still has no answer of the reader's own. */
  enter(target) {
    const later = this.controls.slice(this.controls.indexOf(this.active) + 1).find((control) => control.value === undefined);
    if (later && target.matches(".number") && target.value) later.focus();
    else this.save();
  }

  back() {
    if (!this.isBusy) this.onBack?.();
  }

  get isTooSoon() {
    return this.isBusy || performance.now() - this.shownAt < SHORTEST_LOOK_MS;
  }

  /** Skipping leaves a report's earlier answers as they are, and keeps the draft. */
  skip() {
    if (this.isTooSoon) return;
    const { answer } = this.report;
    const values = Object.entries(answer?.values ?? {}).filter(([name]) => this.controls.some(({ field }) => field.name === name));
    if (values.length < this.controls.length) return this.send({ values: Object.fromEntries(values), unsure: Boolean(answer?.unsure), skipped: true });
    this.setBusy(true);
    this.onSaved();
  }

  /** An unsure answer has only what the reader gave, without the suggestions. */
  async save() {
    if (this.isTooSoon) return;
    this.setBusy(true);
    const settled = await Promise.all(this.controls.map((control) => control.settle()));
    this.setBusy(false);
    const valueOf = (control) => (this.isUnsure ? control.value : control.shown);
    const wrong = this.controls.find((control, at) => !settled[at] || (valueOf(control) === undefined && !this.isUnsure));
    if (wrong) {
      if (!wrong.problem.textContent) wrong.complain("This needs an answer.");
      return wrong.focus();
    }
    this.noteVisible();
    const taken = this.isUnsure ? [] : this.controls.filter((control) => control.isSuggesting);
    const unseen = taken.filter((control) => !control.wasSeen);
    if (unseen.length) return this.showUnseen(unseen);
    const accepted = this.controls.filter((control) => control.isAccepted || taken.includes(control)).map(({ field }) => field.name);
    this.send({ values: this.byName(this.controls, valueOf), accepted, unsure: this.isUnsure });
  }

  showUnseen(unseen) {
    this.problem.textContent = `Not saved yet: ${count(unseen.length, "suggestion")} had not been on the screen.`;
    unseen[0].focus();
    unseen[0].element.scrollIntoView({ block: "start" });
    this.shownAt = performance.now();
  }

  async send(content) {
    const warn = (event) => event.preventDefault();
    this.setBusy(true);
    window.addEventListener("beforeunload", warn);
    const restoreDraft = content.skipped ? await flushDrafts().then(() => () => {}) : await dropDraft();
    try {
      const { report, reader, step, version, previous } = this;
      await deliver({ ...content, report: report.id, reader, step, version, previous, note: this.note.value.trim() }, this.text);
      window.removeEventListener("beforeunload", warn);
      await this.onSaved();
    } catch (error) {
      window.removeEventListener("beforeunload", warn);
      restoreDraft();
      this.setBusy(false);
      this.problem.textContent = `Not saved. ${error.message}`;
    }
  }

  setBusy(isBusy) {
    this.isBusy = isBusy;
    this.element.ariaBusy = String(isBusy);
    if (isBusy) this.problem.textContent = "";
  }
}

// One report with its fields, and the keys that answer it.

import { api, Refusal, study } from "./api.js";
import { CONTROLS } from "./controls.js";
import { ask, count, h, isTyping, key, when } from "./dom.js";
import { ReportText } from "./text.js";

const own = (object, name) => (object && Object.hasOwn(object, name) ? object[name] : undefined);

export class Desk {
  /** `onSaved` is called once the answer is on disk. `hints` are shown with their fields. */
  constructor(report, { step, label, hints = {}, onSaved, onBack }) {
    Object.assign(this, { report, step, onSaved, onBack, isBusy: false });
    const { answer } = report;
    this.previous = answer?.id ?? 0;
    this.text = new ReportText(report);
    this.controls = study.fields.map((field) => {
      const of = (object) => own(object, field.name);
      const state = { value: of(answer?.values), suggestion: of(report.suggestions), hint: of(hints) };
      return new CONTROLS[field.kind](field, { ...state, isGuess: report.guesses.includes(field.name) }, this);
    });
    this.controls.forEach((control) => control.draw());
    this.unsure = h("button", { "aria-pressed": String(Boolean(answer?.unsure)), onclick: () => this.toggleUnsure() }, "Unsure", key("U"));
    this.note = h("input", { value: answer?.note ?? "", placeholder: "Note (M)", maxlength: 5000, autocomplete: "off", "aria-label": "Note" });
    this.problem = h("p.problem", { role: "alert" });
    this.saveButton = h("button.primary", { onclick: () => this.save() }, label, key("Enter"));
    this.page = h("div.page", { onmouseup: () => this.takeSelection() }, this.text.element, this.history());
    const buttons = [
      h("button", { onclick: () => this.back(), disabled: !onBack }, "Back", key("B")),
      h("button", { onclick: () => this.skip() }, "Skip", key("S")),
      this.unsure,
    ];
    const fields = h("div.field-list", {}, this.controls.map((control) => control.element));
    const footer = h("footer", {}, this.problem, this.saveButton);
    const article = h("article", { "aria-label": "Report" }, this.header(), this.page, h("footer", {}, buttons, this.note));
    this.element = h("div.desk", { "data-report": report.id }, article, h("aside", {}, fields, footer));
  }

  header() {
    const { name, copies, is_test, answer } = this.report;
    const isBlind = this.step === "second";
    return h(
      "div.report-header",
      {},
      h("h1", {}, name),
      copies > 1 && h("span.tag", { title: "Your answer counts for all of them" }, `in ${count(copies, "row")}`),
      isBlind && h("span.tag.caution", {}, "Second reading: the first answers are hidden"),
      is_test && !isBlind && h("span.tag.caution", {}, "Test report: no suggestions, so that the score is honest"),
      answer && h("span.muted.last", {}, `${answer.skipped ? "Skipped" : "Answered"} by ${answer.reader}`),
    );
  }

  history() {
    const lines = this.report.history.map((answer) => h("li", {}, `${when(answer.time)}, ${answer.reader}: ${this.spell(answer)}`));
    return lines.length > 0 && h("details.history", {}, h("summary", {}, count(lines.length, "earlier answer")), h("ul", {}, lines));
  }

  spell({ values, skipped, unsure, note }) {
    const word = (value) =>
      Array.isArray(value) ? value.map((span) => this.text.slice(span)).join(", ") || "none"
      : value === true ? "yes" : value === false ? "no" : (value ?? "not stated");
    const given = Object.entries(values).map(([name, value]) => `${name}: ${word(value)}`);
    return [...given, skipped && "skipped", unsure && "unsure", note && `“${note}”`].filter(Boolean).join("; ");
  }

  /** Call this once the element is on the page. */
  start() {
    (this.controls.find((control) => control.hint || control.value === undefined) ?? this.controls[0]).focus();
    if (!this.active) this.activate(this.controls[0]);
  }

  activate(control) {
    if (this.active === control) return;
    this.active = control;
    this.controls.forEach((one) => one.element.classList.toggle("active", one === control));
    control.element.scrollIntoView({ block: "nearest" });
    this.drawMarks();
    this.text.element.querySelector("mark.likely")?.scrollIntoView({ block: "nearest" });
  }

  changed(control, advance) {
    this.drawMarks();
    const next = advance ? this.controls[this.controls.indexOf(control) + 1] : null;
    if (next || !control.element.contains(document.activeElement)) (next ?? control).focus();
  }

  drawMarks() {
    const passages = Object.entries(this.report.passages).map(([name, span]) => ({ span, style: name === this.active?.field.name ? "likely" : "other" }));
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
    this.active.focus();
  }

  move(step) {
    this.controls[this.controls.indexOf(this.active) + step]?.focus();
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector("dialog[open]")) return;
    const name = event.key.toUpperCase();
    if (["ENTER", " "].includes(name) && event.target.matches("a, button, summary")) return;
    const anywhere = {
      ENTER: () => event.repeat || this.enter(event.target),
      ESCAPE: () => this.active.focus(),
      ARROWUP: () => this.move(-1),
      ARROWDOWN: () => this.move(1),
      PAGEUP: () => this.page.scrollBy(0, -0.8 * this.page.clientHeight),
      PAGEDOWN: () => this.page.scrollBy(0, 0.8 * this.page.clientHeight),
    };
    const outsideText = {
      " ": () => (this.active.isSuggesting ? this.active.set(this.active.suggestion) : this.move(1)),
      B: () => event.repeat || this.back(),
      S: () => event.repeat || this.skip(),
      U: () => this.toggleUnsure(),
      M: () => this.note.focus(),
    };
    const action = anywhere[name] ?? (!isTyping(event) && outsideText[name]);
    if (this.isBusy) return (action || name.length === 1) && event.preventDefault();
    // A unit that is typed after a number, as in `12 mm`, must not set off the keys for its letters.
    if (event.target.matches(".number") && event.target.selectionStart > 0 && /^[A-Z ]$/.test(name)) return;
    if (action) action();
    if (action || (!isTyping(event) && this.active.press(name))) event.preventDefault();
  }

  /** After typing a number, Enter goes to the next field that still has no answer of the reader's own. */
  enter(target) {
    const later = this.controls.slice(this.controls.indexOf(this.active) + 1).find((control) => control.value === undefined);
    if (later && target.matches(".number") && Number.isFinite(this.active.value)) later.focus();
    else this.save();
  }

  back() {
    if (!this.isBusy) this.onBack?.();
  }

  /** Skipping leaves a report's earlier answers as they are. */
  skip() {
    const { answer } = this.report;
    const values = Object.entries(answer?.values ?? {}).filter(([name]) => study.summary.order.includes(name));
    if (values.length < this.controls.length) this.send({ values: Object.fromEntries(values), skipped: true });
    else if (!this.isBusy) this.onSaved();
  }

  /** An unsure answer has only what the reader gave, without the suggestions. */
  save() {
    const valueOf = (control) => (this.isUnsure ? control.value : control.shown);
    const wrong = this.controls.find((control) => Number.isNaN(control.value) || (valueOf(control) === undefined && !this.isUnsure));
    if (wrong) {
      if (!wrong.problem.textContent) wrong.complain(Number.isNaN(wrong.value) ? "Type only a number, such as 12.5." : "This needs an answer.");
      return wrong.focus();
    }
    this.send({ values: Object.fromEntries(this.controls.map((control) => [control.field.name, valueOf(control)])), unsure: this.isUnsure });
  }

  async send(content) {
    if (this.isBusy) return;
    const warn = (event) => event.preventDefault();
    this.setBusy(true);
    window.addEventListener("beforeunload", warn);
    try {
      await this.deliver({ ...content, report: this.report.id, reader: study.reader, step: this.step, note: this.note.value.trim() });
      window.removeEventListener("beforeunload", warn);
      await this.onSaved();
    } catch (error) {
      window.removeEventListener("beforeunload", warn);
      this.problem.textContent = `Not saved. ${error.message}`;
      this.setBusy(false);
    }
  }

  async deliver(answer) {
    try {
      await api("answers", { ...answer, previous: this.previous });
    } catch (error) {
      if (!(error instanceof Refusal) || error.status !== 409) throw error;
      const theirs = error.content.answer;
      const content = [
        h("p", {}, `${theirs.reader} answered it in another tab (${when(theirs.time)}).`),
        h("dl", {}, h("dt", {}, "There"), h("dd", {}, this.spell(theirs)), h("dt", {}, "Here"), h("dd", {}, this.spell(JSON.parse(JSON.stringify(answer))))),
      ];
      const pressed = await ask("This report has another answer", content, ["Save mine", "Keep the other"]);
      if (!pressed) throw error;
      this.previous = theirs.id;
      if (pressed === "Save mine") await this.deliver(answer);
    }
  }

  setBusy(isBusy) {
    this.isBusy = isBusy;
    this.element.ariaBusy = String(isBusy);
    if (isBusy) this.problem.textContent = "";
  }
}

// Say what to label.

import { api, screenOf, study } from "./api.js";
import { ask, count, fill, h, heading, own } from "./dom.js";
import { dropDraft, keepDraft } from "./drafts.js";

const TYPES = { "yes/no": "Yes or no", choice: "One of several", ordered: "One of several, from low to high", number: "A number", date: "A date", phrases: "Marked phrases", rows: "A row for each thing" };
const hasChoices = (type) => type === "choice" || type === "ordered";
const labelled = (name, control, kind = "") => h(`label.${kind}`, {}, h("span", {}, name), control);

class FieldForm {
  /** `field` may have keys from a schema file that this form does not show. They are kept. `original` is its saved name. */
  constructor({ original = null, name, field }, answers, onRemove, { isColumn = false } = {}) {
    Object.assign(this, { original, field, answers });
    const locked = answers > 0 && `It has ${count(answers, "answer")}, so this cannot change`;
    this.name = h("input", { value: name, placeholder: "pleural effusion", maxlength: 100 });
    const types = Object.entries({ ...TYPES, [field.type]: TYPES[field.type] ?? field.type }).filter(([value]) => !isColumn || value !== "rows").map(([value, label]) => h("option", { value, selected: value === field.type }, label));
    this.type = h("select", { disabled: Boolean(locked), title: locked, onchange: () => this.draw() }, types);
    this.choices = h("textarea", { value: (field.choices ?? []).join("\n"), rows: 3, placeholder: "mild\nmoderate\nsevere" });
    this.unit = h("input", { value: field.unit ?? "", placeholder: "mm" });
    const placeholder = "What counts, in the words that the reports use. The first reports are found by these words.";
    this.description = h("textarea", { value: field.description ?? "", rows: 2, placeholder });
    this.extra = h("div.extra");
    const remove = h("button.quiet", { onclick: () => onRemove(this) }, "Remove");
    const top = h("div.row", {}, labelled("Name", this.name, "grow"), labelled("Type", this.type), remove);
    this.columns = Object.entries(field.columns ?? {}).map(([name, field]) => this.makeColumn(name, field));
    this.columnList = h("div.columns");
    const guideline = h("div.row.top", {}, labelled("Guideline", this.description, "grow"), this.extra);
    this.element = h(isColumn ? "section.column-form" : "section.card.field-form", {}, top, guideline, this.columnList);
    this.draw();
  }

  makeColumn(name, field) {
    const onRemove = (form) => this.setColumns(this.columns.filter((other) => other !== form));
    const form = new FieldForm({ name, field }, this.answers, onRemove, { isColumn: true });
    [form.name.placeholder, form.description.placeholder] = ["size", "What is asked of each thing, such as: its diameter"];
    return form;
  }

  setColumns(columns) {
    this.columns = columns;
    this.draw();
    this.columnList.dispatchEvent(new Event("input", { bubbles: true }));
    columns.at(-1)?.name.focus();
  }

  draw() {
    const type = this.type.value;
    fill(this.extra, hasChoices(type) && labelled("Choices, one a line", this.choices), type === "number" && labelled("Unit", this.unit));
    const add = h("button", { onclick: () => this.setColumns([...this.columns, this.makeColumn("", { type: "number" })]) }, "+ Add a column");
    fill(this.columnList, type === "rows" && [this.columns.map((form) => form.element), this.answers === 0 && add]);
  }

  read() {
    const [name, type] = [this.name.value.trim(), this.type.value];
    const description = this.description.value.trim() || name;
    if (!(type in TYPES)) return [name, { ...this.field, description }];
    const choices = hasChoices(type) ? this.choices.value.split("\n").map((line) => line.trim()).filter(Boolean) : [];
    const unit = type === "number" ? this.unit.value.trim() : "";
    const tolerance = type === "number" ? this.field.tolerance : null;
    const columns = Object.fromEntries(type === "rows" ? this.columns.map((form) => form.read()) : []);
    return [name, { ...this.field, type, choices, unit, tolerance, columns, description }];
  }
}

/** Ask where the answers of each choice that is gone should go. Resolves to them by field, or to null after Cancel. */
async function askAboutChoices(forms, fields, chosen) {
  const moves = forms.flatMap((form) => {
    const { choices } = fields[form.read()[0]];
    const saved = own(study.summary.schema?.fields, form.original)?.choices ?? [];
    const gone = chosen.filter(([name, choice]) => name === form.original && !choices.includes(choice));
    return gone.map(([name, choice, answers]) => {
      // A new word on the same line is likely the same choice, spelled better.
      const likely = saved.includes(choices[saved.indexOf(choice)]) ? null : choices[saved.indexOf(choice)];
      const options = [h("option", { value: "" }, "Choose…"), choices.map((value) => h("option", { value, selected: value === likely }, value))];
      return { name, choice, select: h("select", {}, options), text: `${name}: the ${count(answers, "answer")} of “${choice}” go to` };
    });
  });
  if (!moves.length) return {};
  const pressed = await ask("Move these answers?", moves.map(({ text, select }) => labelled(text, select)), ["Move them", "Cancel"]);
  if (pressed !== "Move them") return null;
  const moved = (name) => moves.filter((move) => move.name === name && move.select.value).map(({ choice, select }) => [choice, select.value]);
  return Object.fromEntries(moves.map(({ name }) => [name, Object.fromEntries(moved(name))]));
}

/** The fields by name. Forms with one name are merged if the reader agrees, and otherwise it resolves to a message. */
async function combine(forms) {
  const fields = new Map();
  for (const form of forms) {
    const [name, field] = form.read();
    const earlier = fields.get(name);
    if (!name) return "Each field needs a name.";
    if (field.type === "rows" && (Object.keys(field.columns).length < form.columns.length || "" in field.columns)) return `Each column of ${name} needs a name of its own.`;
    if (earlier && (earlier.type !== field.type || !form.original)) return `Two fields are named ${name}.`;
    const warning = h("p", {}, "They become one field. A report on which they disagree is marked unsure.");
    if (earlier && (await ask(`Merge the fields named ${name}?`, warning, ["Merge", "Cancel"])) !== "Merge") return `Two fields are named ${name}.`;
    const kept = !earlier || form.original === name ? field : earlier;
    fields.set(name, { ...kept, choices: [...new Set([...(earlier?.choices ?? []), ...(field.choices ?? [])])] });
  }
  return fields.size ? Object.fromEntries(fields) : "Add a field first.";
}

export async function showFields(screen) {
  const { fields: { answers, chosen, columns, sample, draft } } = await screenOf("fields");
  const { schema, version, reports, rows } = study.summary;
  const [list, offers, problem] = [h("div.forms", { oninput: keep }), h("div.options"), h("p.problem", { role: "alert" })];
  const makeForm = (state) => new FieldForm(state, own(answers, state.original) ?? 0, remove);
  const saved = study.fields.map(({ name, kind, ...field }) => makeForm({ original: name, name, field }));
  const untouched = new Map(saved.map((form) => [form.original, JSON.stringify(form.read())]));
  const discardButton = h("button.quiet", { hidden: !draft, onclick: discard }, "Discard my changes");
  // A draft holds only what the reader changed, so what a colleague has saved since stays too.
  const edited = (form) => draft?.forms.find(({ original }) => original === form.original);
  const added = (draft?.forms ?? []).filter(({ original }) => !untouched.has(original)).map((state) => ({ ...state, original: null }));
  let forms = [...saved.filter((form) => !draft?.removed.includes(form.original)).map((form) => (edited(form) ? makeForm(edited(form)) : form)), ...added.map(makeForm)];

  function keep() {
    const changed = forms.filter((form) => JSON.stringify(form.read()) !== untouched.get(form.original));
    const states = changed.map((form) => ({ original: form.original, name: form.name.value, field: { ...form.read()[1], description: form.description.value } }));
    const removed = [...untouched.keys()].filter((name) => !forms.some((form) => form.original === name));
    keepDraft("drafts/fields", { reader: study.reader, content: { forms: states, removed } });
    discardButton.hidden = false;
  }

  async function discard() {
    await dropDraft();
    await api("drafts/fields", { reader: study.reader, content: null });
    await showFields(screen);
  }

  function draw() {
    fill(list, forms.map((form) => form.element));
    const open = columns.filter(([name]) => !forms.some((form) => form.read()[0] === name));
    fill(offers, open.map(([name, field]) => h("button.option", { onclick: () => (add(name, field), keep()) }, `+ ${name}`)));
    offers.parentElement.hidden = !open.length;
  }

  /** A column takes the place of a form that is still blank. */
  function add(name = "", field = { type: "yes/no" }) {
    const form = makeForm({ name, field });
    forms = [...forms.filter((other) => !name || other.read()[0] || other.description.value), form];
    draw();
    (name ? form.description : form.name).focus();
  }

  async function remove(form) {
    const warning = h("p", {}, `Its ${count(form.answers, "answer")} stay in the study, and come back if you add it again.`);
    if (form.answers && (await ask("Remove this field?", warning, ["Remove", "Cancel"])) !== "Remove") return;
    forms = forms.filter((other) => other !== form);
    draw();
    keep();
  }

  async function save() {
    const fields = await combine(forms);
    problem.textContent = typeof fields === "string" ? fields : "";
    const choices = !problem.textContent && (await askAboutChoices(forms, fields, chosen));
    if (!choices) return;
    const renamed = forms.filter((form) => form.original && form.original !== form.read()[0]);
    const changes = { names: Object.fromEntries(renamed.map((form) => [form.original, form.read()[0]])), choices };
    const restoreDraft = await dropDraft();
    try {
      // A schema's examples are for prompts, and would not fit fields that have changed.
      const { warnings } = await api("fields", { reader: study.reader, version, content: { ...schema, examples: [], fields }, changes });
      if (warnings.length) await ask("Some cells were not taken over", warnings.map((warning) => h("p", {}, warning)), ["Go on"]);
      if (location.hash === "#label") location.reload();
      else location.hash = "label";
    } catch (error) {
      restoreDraft();
      problem.textContent = error.message;
    }
  }

  const actions = h("div.actions.spread", {},
    h("button", { onclick: () => add() }, "+ Add a field"),
    problem,
    h("div.actions", {}, schema && discardButton, h("button.primary", { onclick: save }, schema ? "Save and label" : "Start labelling")),
  );
  const side = h("aside", {},
    h("section.card", {}, h("h2", {}, "From your table"), h("p.muted", {}, "A field with a column’s name takes over its labels."), offers),
    h("section.card", {}, h("h2", {}, "One of the reports"), h("p.sample", { dir: "auto" }, sample)),
  );
  const size = `${count(reports, "distinct report")} in ${count(rows, "row")}.`;
  fill(screen, heading("What do you want to label?", `${size} You can add, rename and sharpen fields later.`), h("div.split", {}, h("div", {}, list, actions), side));
  if (forms.length) draw();
  else add();
}

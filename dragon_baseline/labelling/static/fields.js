// Say what to label.

import { api, study } from "./api.js";
import { ask, count, fill, h, heading } from "./dom.js";

const TYPES = { "yes/no": "Yes or no", choice: "One of several", ordered: "One of several, from low to high", number: "A number", phrases: "Marked phrases" };
const hasChoices = (type) => type === "choice" || type === "ordered";
const labelled = (name, control, kind = "") => h(`label.${kind}`, {}, h("span", {}, name), control);

class FieldForm {
  /** `field` may have keys from a schema file that this form does not show. They are kept. */
  constructor(name, field, answers, onRemove) {
    this.field = field;
    const locked = answers > 0 && `It has ${count(answers, "answer")}, so this cannot change`;
    this.name = h("input", { value: name, placeholder: "pleural effusion", maxlength: 100, disabled: Boolean(locked), title: locked });
    const types = Object.entries({ ...TYPES, [field.type]: TYPES[field.type] ?? field.type }).map(([value, label]) => h("option", { value, selected: value === field.type }, label));
    this.type = h("select", { disabled: Boolean(locked), title: locked, onchange: () => this.draw() }, types);
    this.choices = h("textarea", { value: (field.choices ?? []).join("\n"), rows: 3, placeholder: "mild\nmoderate\nsevere" });
    this.unit = h("input", { value: field.unit ?? "", placeholder: "mm" });
    const placeholder = "What counts, in the words that the reports use. The first reports are found by these words.";
    this.description = h("textarea", { value: field.description ?? "", rows: 2, placeholder });
    this.extra = h("div.extra");
    const remove = h("button.quiet", { onclick: () => onRemove(this, answers) }, "Remove");
    const top = h("div.row", {}, labelled("Name", this.name, "grow"), labelled("Type", this.type), remove);
    this.element = h("section.card.field-form", {}, top, h("div.row.top", {}, labelled("Guideline", this.description, "grow"), this.extra));
    this.draw();
  }

  draw() {
    const type = this.type.value;
    fill(this.extra, hasChoices(type) && labelled("Choices, one a line", this.choices), type === "number" && labelled("Unit", this.unit));
  }

  read() {
    const [name, type] = [this.name.value.trim(), this.type.value];
    const description = this.description.value.trim() || name;
    if (!(type in TYPES)) return [name, { ...this.field, description }];
    const choices = hasChoices(type) ? this.choices.value.split("\n").map((line) => line.trim()).filter(Boolean) : [];
    const unit = type === "number" ? this.unit.value.trim() : "";
    const tolerance = type === "number" ? this.field.tolerance : null;
    return [name, { ...this.field, type, choices, unit, tolerance, description }];
  }
}

export async function showFields(screen) {
  const { fields: { answers, columns, sample } } = await api("screens/fields");
  const { schema, version, reports, rows } = study.summary;
  const [list, offers, problem] = [h("div.forms"), h("div.options"), h("p.problem", { role: "alert" })];
  let forms = [];

  function draw() {
    fill(list, forms.map((form) => form.element));
    const open = columns.filter(([name]) => !forms.some((form) => form.read()[0] === name));
    fill(offers, open.map(([name, field]) => h("button.option", { onclick: () => add(name, field) }, `+ ${name}`)));
    offers.parentElement.hidden = !open.length;
  }

  const makeForm = (name, field) => new FieldForm(name, field, Object.hasOwn(answers, name) ? answers[name] : 0, remove);

  /** A column takes the place of a form that is still blank. */
  function add(name = "", field = { type: "yes/no" }) {
    const form = makeForm(name, field);
    forms = [...forms.filter((other) => !name || other.read()[0] || other.description.value), form];
    draw();
    (name ? form.description : form.name).focus();
  }

  async function remove(form, answered) {
    const warning = h("p", {}, `Its ${count(answered, "answer")} stay in the study, and come back if you add it again.`);
    if (answered && (await ask("Remove this field?", warning, ["Remove", "Cancel"])) !== "Remove") return;
    forms = forms.filter((other) => other !== form);
    draw();
  }

  async function save() {
    const entries = forms.map((form) => form.read());
    const names = entries.map(([name]) => name);
    const repeated = names.find((name, at) => names.indexOf(name) < at);
    problem.textContent = !names.length ? "Add a field first." : names.includes("") ? "Each field needs a name." : repeated ? `Two fields are named ${repeated}.` : "";
    if (problem.textContent) return;
    try {
      // A schema's examples are for prompts, and would not fit fields that have changed.
      const content = { ...schema, examples: [], fields: Object.fromEntries(entries) };
      const { warnings } = await api("fields", { reader: study.reader, version, content });
      if (warnings.length) await ask("Some cells were not taken over", warnings.map((warning) => h("p", {}, warning)), ["Go on"]);
      if (location.hash === "#label") location.reload();
      else location.hash = "label";
    } catch (error) {
      problem.textContent = error.message;
    }
  }

  const actions = h("div.actions.spread", {},
    h("button", { onclick: () => add() }, "+ Add a field"),
    problem,
    h("button.primary", { onclick: save }, schema ? "Save and label" : "Start labelling"),
  );
  const side = h("aside", {},
    h("section.card", {}, h("h2", {}, "From your table"), h("p.muted", {}, "A field with a column’s name takes over its labels."), offers),
    h("section.card", {}, h("h2", {}, "One of the reports"), h("p.sample", { dir: "auto" }, sample)),
  );
  const size = `${count(reports, "distinct report")} in ${count(rows, "row")}.`;
  fill(screen, heading("What do you want to label?", `${size} You can add fields and sharpen guidelines later.`), h("div.split", {}, h("div", {}, list, actions), side));
  forms = study.fields.map(({ name, kind, ...field }) => makeForm(name, field));
  if (schema) draw();
  else add();
}

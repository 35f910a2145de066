// The list of what is done, and the search.

import { api, study } from "./api.js";
import { fill, h, heading } from "./dom.js";

const FILTERS = { done: "Labelled", unsure: "Unsure", skipped: "Skipped", noted: "With a note", all: "All reports" };
const NOTHING = ["no", "none", "not stated"];
const search = { which: "done", query: "" }; // kept while a report is open, and never put in the address

const isHidden = ({ readers, answer }) => readers.length > 0 && !answer;

/** Offer to show what the entries hide, if they hide anything. */
export function revealNotice(entries, onReveal = () => {}) {
  const onclick = () => {
    study.reveals = true;
    onReveal();
  };
  const text = "The answers of others are hidden, so that you can still be their second reader. ";
  return entries.some(isHidden) && h("p.muted.reveal", {}, text, h("button.option", { onclick }, "Show them"));
}

/** A link to a report, with `details` below its text. */
export function entryLink({ id, name, snippet: [before, match, after], readers, answer }, step, details, onclick = () => {}) {
  const flags = [answer?.unsure && "unsure", answer?.skipped && "skipped"].filter(Boolean);
  return h(
    "a.entry",
    { href: `#report/${id}/${step}`, onclick },
    h("div.entry-name", {}, h("strong", {}, name), h("span.muted", {}, readers.join(", ") || "not labelled")),
    h("div.entry-body", {},
      h("p.snippet", {}, before, match && h("mark.likely", {}, match), after),
      h("div.tags", {}, flags.map((flag) => h("span.tag.caution", {}, flag)), details, isHidden({ readers, answer }) && h("span.tag", {}, "answers hidden"), answer?.note && h("em.muted", {}, answer.note)),
    ),
  );
}

export function valueTags({ spelled }) {
  const names = study.summary.order.filter((name) => Object.hasOwn(spelled, name));
  return names.map((name) => h(`span.tag.${NOTHING.includes(spelled[name]) ? "" : "found"}`, {}, `${name}: ${spelled[name]}`));
}

export async function showReports(screen, signal, which) {
  if (Object.hasOwn(FILTERS, which)) search.which = which;
  const [notice, list, filters, more] = [h("div"), h("div.list"), h("div.options"), h("div.more")];
  let latest, timer;

  async function load(offset = 0) {
    const request = (latest = api("search", { ...search, offset, reader: study.reader, reveal: study.reveals }));
    fill(filters, Object.entries(FILTERS).map(([name, label]) => {
      const onclick = () => {
        search.which = name;
        input.focus();
        load();
      };
      return h("button.option", { "aria-pressed": String(name === search.which), onclick }, label);
    }));
    const { entries, has_more } = await request;
    if (request !== latest) return;
    if (!offset) fill(list, !entries.length && h("p.empty", {}, search.query ? "No report here has all these words." : "There are none yet."));
    if (!offset || entries.some(isHidden)) fill(notice, revealNotice(entries, load));
    list.append(...entries.map((entry) => entryLink(entry, "label", valueTags(entry))));
    fill(more, has_more && h("button", { onclick: () => load(offset + entries.length) }, "Show more"));
  }

  const oninput = () => {
    search.query = input.value;
    clearTimeout(timer);
    timer = setTimeout(load, 200);
  };
  const onkeydown = (event) => {
    const stops = [input, ...list.querySelectorAll("a")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") location.hash = "label";
    if (!step) return;
    event.preventDefault();
    stops[stops.indexOf(document.activeElement) + step]?.focus();
  };
  const placeholder = "Search texts, ids and notes";
  const input = h("input", { type: "search", value: search.query, placeholder, "aria-label": placeholder, maxlength: 200, autocomplete: "off", oninput });
  screen.addEventListener("keydown", onkeydown);
  fill(screen, heading("Reports", "Open a report to label it, or to change its answers."), h("div.toolbar", {}, input, filters), notice, list, more);
  input.focus();
  await load();
}

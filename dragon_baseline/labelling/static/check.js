// A second look at doubted labels, and a second reader.

import { study, watch } from "./api.js";
import { count, fill, h, heading, interval, table } from "./dom.js";
import { hints } from "./label.js";
import { entryLink, revealNotice, valueTags } from "./reports.js";

function section(title, total, explanation, entries, nothing) {
  const list = entries.length ? h("div.list", {}, entries) : h("p.empty.slim", {}, nothing);
  return h("section", { "aria-label": title }, h("h2", {}, title, total > 0 && h("span.tag", {}, String(total))), h("p.muted", {}, explanation), list);
}

/** A link whose remarks, by field, are also shown with the opened report. */
function remarked(entry, step, remarks) {
  const tags = remarks.map(([name, remark]) => h("span.tag.found", {}, `${name}: ${remark}`));
  return entryLink(entry, step, tags, () => hints.set(entry.id, Object.fromEntries(remarks)));
}

async function readSecond() {
  const explanation = "You get a random sample of the reports that others have labelled and you have not seen, without their answers.";
  if (await study.askReader(explanation, { isGuest: true })) location.hash = "label/second";
}

function secondReader({ second_readings, agreement }) {
  const estimate = (one) => (one ? [h("strong", {}, one.value.toFixed(2)), h("span.muted", {}, ` (${interval(one)})`)] : "–");
  const rows = agreement.map(([name, { reports, share, kappa }]) => [name, String(reports), estimate(share), estimate(kappa)]);
  const explanation = second_readings
    ? `${count(second_readings, "report")} read twice. The agreement, with its 95% intervals, counts each second reading as it was first saved.`
    : "A colleague labels a sample blind, which shows how clear the guidelines are. Fifty reports is a good start.";
  return h(
    "section.card",
    { "aria-label": "Second reader" },
    h("div.heading", {}, h("div", {}, h("h2", {}, "Second reader"), h("p.muted", {}, explanation)), h("button", { onclick: readSecond }, "Label as second reader")),
    rows.length > 0 && table(["Field", "Reports", "Same answer", "Cohen’s kappa"], rows),
  );
}

export function showCheck(screen, signal) {
  return watch("check", signal, (check) => {
    const doubts = check.doubts.map(({ entry, fields }) =>
      remarked(entry, "check", fields.map(([name, label, guess]) => [name, `labelled ${label}, the model says ${guess}`])),
    );
    const unsure = check.unsure.map((entry) => entryLink(entry, "check", valueTags(entry), () => hints.delete(entry.id)));
    const differences = check.differences.map(({ entry, second, fields }) =>
      remarked(entry, "settle", fields.map(([name, reader, one, other]) => [name, `${reader} says ${one}, ${second.reader} says ${other}`])),
    );
    const noDoubts = study.summary.is_learning ? "The model is looking…" : "The model doubts none of the labels. It starts looking at 20 labels.";
    fill(
      screen,
      heading("Check the labels", "A few slips can cost a small model a lot."),
      secondReader(check),
      revealNotice([...check.doubts.map(({ entry }) => entry), ...check.unsure]),
      check.second_readings > 0 && section("Differences to settle", check.differences_count, "Open one and give the answer that should stand.", differences, "Nothing is left to settle."),
      section("Doubted by the model", doubts.length, "A model of the other labels disagrees. It may well be wrong: confirm or change each.", doubts, noDoubts),
      section("Marked unsure", check.unsure_count, "The model does not learn from these until you take the mark off.", unsure, "No report is marked unsure."),
    );
  });
}

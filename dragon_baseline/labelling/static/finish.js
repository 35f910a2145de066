// Train the full model and get the sheet.

import { api, download, study, watch } from "./api.js";
import { count, fill, h, heading, interval, table, when } from "./dom.js";

function scoreCell({ score, problem }) {
  if (problem) return h("span.muted", {}, `No model, so only people’s answers are in the sheet. ${problem}`);
  if (!score?.estimate) return h("span.muted", {}, "Answered by the model. Too few test reports had something to find to tell how well.");
  return [h("strong", {}, score.estimate.value.toFixed(2)), h("span.muted", {}, ` (${interval(score.estimate)}), on ${count(score.reports, "test report")}`)];
}

function resultCard({ time, sheet, long_tables, fields, warnings }, { is_outdated, folder }) {
  const rows = Object.entries(fields).map(([name, result]) => [name, scoreCell(result)]);
  const title = h("div", {}, h("h2", {}, "Your sheet is ready"), h("p.muted", {}, `Made ${when(time)}. It is ${sheet} in ${folder}.`));
  return h(
    "section.card",
    {},
    h("div.heading", {}, title, h("button.primary", { onclick: () => download("sheet/finished") }, "Download the sheet")),
    long_tables.map((name, at) => h("div.heading", {}, h("p.muted", {}, `${name} has a line for each thing.`), h("button", { onclick: () => download(`sheet/finished?long_table=${at}`) }, "Download the long table"))),
    is_outdated && h("p.notice", {}, "Answers or fields have changed since. Finish again to take them in."),
    table(["Field", "The model’s F1, with its 95% interval"], rows),
    warnings.length > 0 && h("details", {}, h("summary", {}, `${count(warnings.length, "warning")} from the training`), h("ul", {}, warnings.map((line) => h("li", {}, line)))),
  );
}

function runningCard({ step, fraction }) {
  const bar = h("progress", { max: 1, "aria-label": "Progress" });
  if (fraction != null) bar.value = fraction;
  const title = h("div", {}, h("h2", {}, "Training and answering"), h("p.muted", {}, "You can go on labelling. Newer answers count the next time."));
  return h("section.card", {}, h("div.heading", {}, title, h("button", { onclick: () => api("finish/stop", {}) }, "Stop")), bar, h("p.muted.small", { role: "status" }, step));
}

function startCard({ result, error }, { time_limit }) {
  const { labelled, reports } = study.summary;
  const onclick = (event) => {
    event.currentTarget.disabled = true;
    api("finish/start", {});
  };
  const duration = time_limit < 120 ? count(Math.ceil(time_limit), "second") : count(Math.round(time_limit / 60), "minute");
  const explanation = `${count(labelled, "report")} labelled, ${(reports - labelled).toLocaleString("en")} for the model. Training takes up to ${duration}.`;
  const title = h("div", {}, h("h2", {}, "Train and answer every report"), h("p.muted", {}, explanation));
  const button = h(result ? "button" : "button.primary", { onclick, disabled: !labelled }, result ? "Finish again" : "Finish");
  return h("section.card", {}, h("div.heading", {}, title, button), error && h("p.notice", { role: "alert" }, `It did not finish: ${error}`));
}

export function showFinish(screen, signal) {
  return watch("finish", signal, ({ finishing, ...about }) => {
    const own = h("div", {}, h("h2", {}, "Only your own labels"), h("p.muted", {}, "The rows that people have answered so far, without any model."));
    fill(
      screen,
      heading("Finish", "The sheet has every row of your table, and says of each answer whether a person or the model gave it."),
      finishing.result && !finishing.is_running && resultCard(finishing.result, about),
      finishing.is_running ? runningCard(finishing) : startCard(finishing, about),
      h("section.card", {}, h("div.heading", {}, own, h("button", { onclick: () => download("sheet/own") }, "Download"))),
    );
  });
}

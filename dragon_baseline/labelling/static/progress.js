// Each field's score on the test reports, and how it grew.

import { study, watch } from "./api.js";
import { count, fill, h, heading, interval } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [340, 130, 30, 14, 8, 22];

function chart(curve) {
  const { constant } = curve.at(-1)[1];
  const points = curve.filter(([, score]) => score.estimate).map(([labels, { estimate }]) => ({ labels, ...estimate }));
  const most = Math.max(points.at(-1).labels, 1);
  const x = (labels) => LEFT + ((WIDTH - LEFT - RIGHT) * labels) / most;
  const y = (score) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - score);
  const through = (some, end) => some.map((point) => `${x(point.labels)},${y(point[end])}`).join("L");
  const last = points.at(-1);
  const described = points.map(({ labels, value }) => `${value.toFixed(2)} at ${labels} labels`).join(", ");
  return h(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": described },
    [0, 0.5, 1].map((score) => [
      h("line.grid", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(score), y2: y(score) }),
      h("text", { x: LEFT - 6, y: y(score) + 4, "text-anchor": "end" }, String(score)),
    ]),
    h("line.constant", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(constant), y2: y(constant) }),
    h("path.band", { d: `M${through(points, "high")}L${through([...points].reverse(), "low")}Z` }),
    h("path.curve", { d: `M${through(points, "value")}` }),
    h("line.whisker", { x1: x(last.labels), x2: x(last.labels), y1: y(last.low), y2: y(last.high) }),
    points.map(({ labels, value }) => h("circle", { cx: x(labels), cy: y(value), r: 3 }, h("title", {}, `${value.toFixed(2)} at ${labels} labels`))),
    h("text", { x: LEFT, y: HEIGHT - 4 }, "0"),
    h("text", { x: WIDTH - RIGHT, y: HEIGHT - 4, "text-anchor": "end" }, count(last.labels, "label")),
  );
}

/** Where each label has gone, so that none seems lost. */
function account({ labels, found, curve, not_drawn, skipped, unsure }) {
  return [
    `Learns from ${count(labels, "label")}, ${found} with something found.`,
    curve.length > 0 && `Tested on ${curve.at(-1)[1].reports}.`,
    not_drawn > 0 && `${count(not_drawn, "test report")} that you opened yourself will count once drawn.`,
    unsure > 0 && `${count(unsure, "unsure label")} will teach once you are sure.`,
    skipped > 0 && `${count(skipped, "test report")} went unanswered. If you skip the hard ones, the score is too high.`,
  ].filter(Boolean).join(" ");
}

function card(field) {
  const { name, curve, verdict } = field;
  const score = curve.at(-1)?.[1];
  const figures = verdict?.has_score && [
    h("p.score", {}, h("strong", {}, score.estimate.value.toFixed(2)), h("span.muted", {}, `F1, 95% interval ${interval(score.estimate)}`)),
    h("p.muted.small", {}, `Giving every report the same answer scores ${score.constant.toFixed(2)}.`),
    chart(curve),
    h("p.muted.small", {}, verdict.caveat),
  ];
  const words = verdict ? [h("p", {}, verdict.how_good), h("p.next", {}, verdict.next_step)] : h("p.empty", {}, "Working it out…");
  return h("section.card", { "aria-label": name }, h("h2", {}, name), words, figures, h("p.muted.small", {}, account(field)));
}

export function showProgress(screen, signal) {
  return watch("progress", signal, ({ fields, tests_left }) => {
    const { trainer_error } = study.summary;
    const explanation = "Scores come from test reports that the model never learns from. Likely findings are drawn more often, and weighted back.";
    fill(
      screen,
      heading("How good is the model?", explanation, tests_left > 0 && h("a.button", { href: "#label/test" }, "Label test reports")),
      trainer_error && h("p.notice", {}, `The model has stopped learning: ${trainer_error}. Your answers are saved, and the next one starts it again.`),
      h("div.cards", {}, fields.map(card)),
    );
  });
}

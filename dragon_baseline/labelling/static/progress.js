// Each field's score on the test reports, and how it grew.

import { study, watch } from "./api.js";
import { count, fill, h, heading, interval } from "./dom.js";

const ENOUGH_FOUND = 10;
const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [340, 200, 30, 14, 8, 22];

function chart(curve) {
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
    h("path.band", { d: `M${through(points, "high")}L${through([...points].reverse(), "low")}Z` }),
    h("path.curve", { d: `M${through(points, "value")}` }),
    h("line.whisker", { x1: x(last.labels), x2: x(last.labels), y1: y(last.low), y2: y(last.high) }),
    points.map(({ labels, value }) => h("circle", { cx: x(labels), cy: y(value), r: 3 }, h("title", {}, `${value.toFixed(2)} at ${labels} labels`))),
    h("text", { x: LEFT, y: HEIGHT - 4 }, "0"),
    h("text", { x: WIDTH - RIGHT, y: HEIGHT - 4, "text-anchor": "end" }, count(last.labels, "label")),
  );
}

/** The curve counts as level when the last third of the labels has added next to nothing. */
function verdict(curve) {
  const [labels, { estimate, found }] = curve.at(-1);
  if (found < ENOUGH_FOUND) return `Too rough to go by: it rests on ${count(found, "test report")} with something to find.`;
  const earlier = curve.findLast(([size, score]) => size <= (2 * labels) / 3 && score.estimate);
  if (!earlier) return "Too early to tell whether more labels help.";
  const gain = estimate.value - earlier[1].estimate.value;
  return gain > 0.02 ? `Still rising: ${gain.toFixed(2)} better than at ${earlier[0]} labels.` : `Level since ${earlier[0]} labels. More may add little.`;
}

function card({ name, labels, found, curve }) {
  const score = curve.at(-1)?.[1];
  const learned = h("p.muted.small", {}, `Learns from ${count(labels, "label")}, ${found} with something found.`, score && ` Tested on ${score.reports}.`);
  const waiting = !score ? "Working it out…" : score.reports ? "No score yet: no test report so far has anything to find." : "No score yet. Every fifth report that you label is a test report.";
  const body = score?.estimate
    ? [
        h("p.score", {}, h("strong", {}, score.estimate.value.toFixed(2)), h("span.muted", {}, score.metric)),
        h("p.muted.small", {}, `95% interval ${interval(score.estimate)}`),
        chart(curve),
        h("p", {}, verdict(curve)),
      ]
    : h("p.empty", {}, waiting);
  return h("section.card", { "aria-label": name }, h("h2", {}, name), body, learned);
}

export function showProgress(screen, signal) {
  return watch("progress", signal, ({ fields, tests_left, tests_unanswered }) => {
    const { trainer_error } = study.summary;
    const explanation = "Scores come from random test reports that the model never learns from. More of those narrow the intervals.";
    fill(
      screen,
      heading("How good is the model?", explanation, tests_left > 0 && h("a.button", { href: "#label/test" }, "Label test reports")),
      trainer_error && h("p.notice", {}, `The model has stopped learning: ${trainer_error}. Your answers are saved, and the next one starts it again.`),
      tests_unanswered > 0 && h("p.notice", {}, `Left out for lack of an answer: ${count(tests_unanswered, "test report")}. If you skip the hard ones, the scores are too high.`),
      h("div.cards", {}, fields.map(card)),
    );
  });
}

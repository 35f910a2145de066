// The screens with a desk: a stream of reports, or one report that was opened from a list.

import { api, study } from "./api.js";
import { Desk } from "./desk.js";
import { fill, h } from "./dom.js";

const NOTHING_LEFT = {
  mixed: ["Every report is done.", "#finish", "Finish"],
  test: ["Every test report is done.", "#progress", "See the scores"],
  second: ["No report is left that only others have labelled.", "#check", "See the agreement"],
};
const trails = { mixed: [], test: [], second: [] }; // the reports that this tab has answered, for going back

/** What a list knows about the report that it opens, by report and then by field. */
export const hints = new Map();

function deskPlace(screen, signal) {
  let desk;
  document.addEventListener("keydown", (event) => desk?.element.isConnected && desk.press(event), { signal });
  return (report, options) => {
    desk = new Desk(report, options);
    fill(screen, desk.element);
    desk.start();
  };
}

export async function showStream(screen, signal, stream = "mixed") {
  const place = deskPlace(screen, signal);
  const isBlind = stream === "second";
  const trail = trails[stream];

  /** `at` is a place in the trail. Past its end comes a new report. */
  async function show(at) {
    const { report } = await (at < trail.length ? api(`reports/${trail[at]}?blind=${isBlind}`) : api("next", { reader: study.reader, stream }));
    if (signal.aborted) return;
    if (!report) {
      const [message, href, label] = NOTHING_LEFT[stream];
      return fill(screen, h("div.empty", {}, h("p", {}, message), h("a.button.primary", { href }, label)));
    }
    const onSaved = () => {
      trail[at] = report.id;
      return show(at + 1);
    };
    place(report, { step: isBlind ? "second" : "label", label: "Save and next", onSaved, onBack: at > 0 && (() => show(at - 1)) });
  }

  await show(trail.length);
}

export async function showOneReport(screen, signal, id, step = "label") {
  const { report } = await api(`reports/${Number(id)}`);
  const leave = () => (location.hash = step === "label" ? "reports" : "check");
  const label = { label: "Save", check: "Confirm", settle: "Settle" }[step];
  const options = { step, label, hints: step === "label" ? {} : hints.get(report.id), onSaved: leave, onBack: leave };
  if (!signal.aborted) deskPlace(screen, signal)(report, options);
}

// The screens with a desk: a stream of reports, or one report that was opened from a list.

import { api, study } from "./api.js";
import { Desk } from "./desk.js";
import { fill, h } from "./dom.js";
import { flushDrafts } from "./drafts.js";

const NOTHING_LEFT = {
  mixed: ["Every report is done, or open with a colleague.", "#finish", "Finish"],
  test: ["Every test report is done, or open with a colleague.", "#progress", "See the scores"],
  second: ["No report is left that others have labelled and you have not seen.", "#check", "See the agreement"],
};
const LONGEST_TRAIL = 500;

/** What a list knows about the report that it opens, by report and then by field. */
export const hints = new Map();

const open = (id, blind = false) => api(`reports/${Number(id)}?${new URLSearchParams({ reader: study.reader, blind })}`);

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
  if (!isBlind && study.isLent) await study.askReader("A second reader has used this tab.");
  // The reports that this tab has answered, for going back, and how far back the reader is. Both outlast a reload.
  const name = `trail ${stream} ${study.reader}`;
  const { trail, back } = JSON.parse(sessionStorage.getItem(name)) ?? { trail: [], back: 0 };

  /** `at` is a place in the trail. Past its end comes a new report. */
  async function show(at) {
    sessionStorage.setItem(name, JSON.stringify({ trail: trail.slice(-LONGEST_TRAIL), back: Math.min(trail.length - at, LONGEST_TRAIL) }));
    await flushDrafts();
    const { report } = await (at < trail.length ? open(trail[at], isBlind) : api("next", { reader: study.reader, stream }));
    if (signal.aborted) return;
    if (!report) {
      const [message, href, label] = NOTHING_LEFT[stream];
      return fill(screen, h("div.empty", {}, h("p", {}, message), h("a.button.primary", { href }, label)));
    }
    const onSaved = () => {
      trail[at] = report.id;
      return show(at + 1);
    };
    place(report, { step: isBlind ? "second" : "label", label: "Save", onSaved, onBack: at > 0 && (() => show(at - 1)) });
  }

  await show(trail.length - back);
}

export async function showOneReport(screen, signal, id, step = "label") {
  const { report } = await open(id);
  const leave = () => (location.hash = step === "label" ? "reports" : "check");
  const label = { label: "Save", check: "Confirm", settle: "Settle" }[step];
  const options = { step, label, hints: step === "label" ? {} : hints.get(report.id), onSaved: leave, onBack: leave };
  if (!signal.aborted) deskPlace(screen, signal)(report, options);
}

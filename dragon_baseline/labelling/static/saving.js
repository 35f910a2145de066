// Send an answer, and let the reader choose if a colleague has answered the same report meanwhile.

import { api, Refusal } from "./api.js";
import { ask, h, when } from "./dom.js";

/** An answer in words. `text` is the report's, for its phrases. */
export function spell({ values, skipped, unsure, note }, text) {
  const row = ({ phrase, phrase_offsets, ...cells }) => `${phrase} (${Object.values(cells).flat().filter((cell) => cell !== null).join(", ")})`;
  const word = (value) =>
    Array.isArray(value) ? value.map((item) => (Array.isArray(item) ? text.slice(item) : row(item))).join(", ") || "none"
    : value === true ? "yes" : value === false ? "no" : (value ?? "not stated");
  const given = Object.entries(values).filter(([, value]) => value !== undefined).map(([name, value]) => `${name}: ${word(value)}`);
  return [...given, skipped && "skipped", unsure && "unsure", note && `“${note}”`].filter(Boolean).join("; ");
}

export async function deliver(answer, text) {
  try {
    await api("answers", answer);
  } catch (error) {
    if (!(error instanceof Refusal) || error.status !== 409) throw error;
    if (answer.skipped) return; // Skipping never replaces what a colleague gave.
    const theirs = error.content.answer;
    // The text has the focus, so that no Enter that was meant for the report chooses here.
    const content = [
      h("p", { tabindex: -1, autofocus: true }, `${theirs.reader} has answered it too (${when(theirs.time)}).`),
      h("dl", {}, h("dt", {}, theirs.reader), h("dd", {}, spell(theirs, text)), h("dt", {}, "You"), h("dd", {}, spell(answer, text))),
    ];
    const pressed = await ask("This report has another answer", content, ["Save mine", "Keep the other"]);
    if (!pressed) throw error;
    if (pressed === "Save mine") return deliver({ ...answer, previous: theirs.id }, text);
    const { reader, report, step, version } = answer;
    await api("drafts", { reader, report, is_second: step === "second", version, content: null });
  }
}

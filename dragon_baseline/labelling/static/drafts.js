// Keep what a reader has done and not yet saved. Drafts go to the server, so that no report text stays in the browser.

import { api, sendBeforeLeaving } from "./api.js";

const PAUSE_MS = 300;
let waiting = null;
let timer;
let sending = Promise.resolve();

export function keepDraft(path, body) {
  waiting = [path, body];
  clearTimeout(timer);
  timer = setTimeout(flushDrafts, PAUSE_MS);
}

/** Resolves once the server has every draft. Wait for it before asking the server for anything that shows one. */
export function flushDrafts() {
  const request = waiting;
  waiting = null;
  if (request) sending = sending.then(() => api(...request)).catch(() => {});
  return sending;
}

/** Before saving, so that no draft arrives after the answer that ends it. Gives a function that takes this back. */
export async function dropDraft() {
  const dropped = waiting;
  waiting = null;
  await sending;
  return () => dropped && keepDraft(...dropped);
}

window.addEventListener("pagehide", () => waiting && sendBeforeLeaving(...waiting));

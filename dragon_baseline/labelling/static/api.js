// Talk to the server. A request that cannot reach it is tried again until it does, so no answer is lost.

import { ask, h } from "./dom.js";

const RETRY_MS = 1000;
const TIMEOUT_MS = 60000;

/** What every screen needs to know of the study. The event "summary" tells that it is new. */
export const study = new (class extends EventTarget {
  summary = null;

  get fields() {
    return this.summary.order.map((name, at) => ({ name, kind: this.summary.kinds[at], ...this.summary.schema.fields[name] }));
  }

  /** The second reader has a name of their own, so the first reader's is back once they are done. */
  get reader() {
    const second = location.hash === "#label/second" && sessionStorage.getItem("second reader");
    return second || sessionStorage.getItem("reader") || this.summary.usual_reader;
  }

  async askReader(explanation, role = location.hash === "#label/second" ? "second reader" : "reader") {
    const input = h("input", { value: role === "reader" ? this.reader : "", maxlength: 80, "aria-label": "Your name", autofocus: true });
    const pressed = await ask("Who is labelling?", [h("p.muted", {}, explanation), input], ["Go on", "Cancel"]);
    if (pressed !== "Go on" || !input.value.trim()) return false;
    sessionStorage.setItem(role, input.value.trim());
    this.dispatchEvent(new Event("summary"));
    return true;
  }
})();

export class Refusal extends Error {
  constructor(status, content) {
    super(content.error);
    Object.assign(this, { status, content });
  }
}

/** Move the link's token out of the address. It is kept by study, so an older tab of that study can use it too. */
export function takeToken() {
  const [, id, token] = location.hash.match(/^#([0-9a-f]{32})\.([\w-]+)$/) ?? [];
  if (!token) return;
  const earlier = sessionStorage.getItem("study");
  localStorage.setItem(`token ${id}`, token);
  localStorage.setItem("study", id);
  sessionStorage.setItem("study", id);
  history.replaceState(null, "", "/");
  if (earlier && earlier !== id) location.reload();
}

function token() {
  if (!sessionStorage.getItem("study")) sessionStorage.setItem("study", localStorage.getItem("study") ?? "");
  return localStorage.getItem(`token ${sessionStorage.getItem("study")}`);
}

export function showBanner(message) {
  const banner = document.getElementById("banner");
  if (banner.textContent !== message) banner.textContent = message;
  banner.hidden = !message;
}

let isCutOff = false;

async function send(path, body) {
  const headers = { Authorization: `Bearer ${token()}`, "Content-Type": "application/json" };
  const method = body ? "POST" : "GET";
  const signal = path.startsWith("sheet") ? null : AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(`/api/${path}`, { method, headers, signal, body: body && JSON.stringify(body) });
  const isJson = response.headers.get("Content-Type") === "application/json";
  return { response, content: await (isJson ? response.json() : response.blob()) };
}

async function request(path, body) {
  for (;;) {
    const { response, content } = await send(path, body).catch(() => ({}));
    if (response && response.status !== 401) {
      if (isCutOff) showBanner("");
      isCutOff = false;
      if (!response.ok) throw new Refusal(response.status, content);
      return { response, content };
    }
    isCutOff = true;
    const cause = response
      ? "This tab is not signed in. Open the link that dragon label printed last, in a new tab."
      : "The server cannot be reached. If it has stopped, run dragon label again.";
    showBanner(`${cause} Earlier answers are safe. Keep this tab open, and it will go on by itself.`);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

export async function api(path, body) {
  const { content } = await request(path, body);
  if (content.summary) {
    study.summary = content.summary;
    study.dispatchEvent(new Event("summary"));
  }
  return content;
}

export async function download(path) {
  const { response, content } = await request(path);
  const [, name] = response.headers.get("Content-Disposition").match(/"(.+)"/);
  const href = URL.createObjectURL(content);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), TIMEOUT_MS);
}

/** Draw a screen now, and again whenever its content changes, until the reader leaves it. */
export async function watch(name, signal, draw) {
  let drawn;
  while (!signal.aborted) {
    const content = await api(`screens/${name}`);
    const state = JSON.stringify(content);
    if (!signal.aborted && state !== drawn) {
      const focused = document.activeElement.closest("main a, main button")?.textContent;
      draw(content[name]);
      const controls = [...document.querySelectorAll("main a, main button")];
      controls.find((control) => control.textContent === focused)?.focus({ preventScroll: true });
    }
    drawn = state;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

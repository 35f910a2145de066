// Talk to the server. A request that cannot reach it is tried again until it does, so no answer is lost.

import { ask, h } from "./dom.js";

const RETRY_MS = 1000;
const TIMEOUT_MS = 60000;

/** What every screen needs to know of the study. The event "summary" tells that it is new. */
export const study = new (class extends EventTarget {
  summary = null;
  reveals = false; // whether lists show the answers of others

  get fields() {
    return this.summary.order.map((name, at) => ({ name, kind: this.summary.kinds[at], ...this.summary.schema.fields[name] }));
  }

  /** The browser keeps the name for new tabs. A tab keeps its own, so two people can use one machine. */
  get reader() {
    if (!sessionStorage.getItem(this.readerKey)) sessionStorage.setItem(this.readerKey, localStorage.getItem(this.readerKey) ?? "");
    return sessionStorage.getItem(this.readerKey);
  }

  get readerKey() {
    return `reader ${sessionStorage.getItem("study")}`;
  }

  /** Whether a second reader has given their name in someone else's tab. */
  get isLent() {
    return sessionStorage.getItem("lent") === "true";
  }

  /** Resolves to whether a name was given. `isGuest` leaves the browser's own name as it is. */
  async askReader(explanation, { isGuest = false } = {}) {
    const value = this.isLent && !isGuest ? localStorage.getItem(this.readerKey) : this.reader;
    const input = h("input", { value, maxlength: 80, "aria-label": "Your name", autofocus: true, autocomplete: "off", onfocus: () => input.select() });
    const known = this.summary.readers.map((name) => h("button.option", { onclick: () => ((input.value = name), input.focus()) }, name));
    const content = [h("p.muted", {}, explanation), input, h("div.options.known", {}, known)];
    const pressed = await ask("Who is labelling?", content, this.reader ? ["Go on", "Cancel"] : ["Go on"]);
    const name = input.value.trim();
    if (pressed !== "Go on" || !name) return false;
    if (!isGuest) localStorage.setItem(this.readerKey, name);
    sessionStorage.setItem(this.readerKey, name);
    sessionStorage.setItem("lent", name !== localStorage.getItem(this.readerKey));
    this.reveals = false;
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

const signed = () => ({ Authorization: `Bearer ${token()}`, "Content-Type": "application/json" });

/** This request goes on after the page is gone. */
export function sendBeforeLeaving(path, body) {
  fetch(`/api/${path}`, { method: "POST", headers: signed(), body: JSON.stringify(body), keepalive: true }).catch(() => {});
}

export const screenOf = (name) => api(`screens/${name}?${new URLSearchParams({ reader: study.reader, reveal: study.reveals })}`);

async function send(path, body) {
  const method = body ? "POST" : "GET";
  const signal = path.startsWith("sheet") ? null : AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(`/api/${path}`, { method, headers: signed(), signal, body: body && JSON.stringify(body) });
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
    const content = await screenOf(name);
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

// The frame of the page: the header, and which screen the address stands for.

import { api, showBanner, study, takeToken } from "./api.js";
import { showCheck } from "./check.js";
import { count, fill, h, isTyping } from "./dom.js";
import { flushDrafts } from "./drafts.js";
import { showFields } from "./fields.js";
import { showFinish } from "./finish.js";
import { showOneReport, showStream } from "./label.js";
import { showProgress } from "./progress.js";
import { showReports } from "./reports.js";

// Each gets the element to fill, a signal that tells when the reader has left, and the rest of the address.
const SCREENS = {
  fields: showFields,
  label: showStream,
  report: showOneReport,
  reports: showReports,
  progress: showProgress,
  check: showCheck,
  finish: showFinish,
};
const main = document.querySelector("main");
const keys = document.getElementById("keys");
let visit = new AbortController();
let naming;

async function askFirstName() {
  while (!study.reader) await study.askReader("Each answer is saved with your name.");
}

async function route() {
  takeToken();
  visit.abort();
  const { signal } = (visit = new AbortController());
  await flushDrafts();
  if (!study.summary) await api("screens/summary");
  await (naming ??= askFirstName());
  let [name, ...rest] = location.hash.slice(1).split("/");
  if (!Object.hasOwn(SCREENS, name)) name = "label";
  if (!study.summary.schema) name = "fields";
  if (signal.aborted) return;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  showBanner("");
  const screen = h(`div.screen.${name}-screen`, {}, h("p.empty.waiting", {}, "Loading…"));
  fill(main, screen).focus();
  try {
    await SCREENS[name](screen, signal, ...rest);
  } catch (error) {
    fill(screen, h("p.empty", { role: "alert" }, error.message));
  }
}

function showHeader() {
  const { name, labelled, schema, is_learning, trainer_error } = study.summary;
  const status = document.getElementById("status");
  document.getElementById("study").textContent = name;
  document.getElementById("reader").textContent = study.reader;
  document.body.classList.toggle("without-fields", !schema);
  status.className = trainer_error ? "failed" : is_learning ? "learning" : "";
  status.textContent = trainer_error ? "The model has stopped" : schema ? `${count(labelled, "report")} labelled` : "";
  status.title = trainer_error || (is_learning ? "The model is learning" : "The model is up to date");
}

async function keepHeaderFresh() {
  await api("screens/summary").catch(() => {});
  setTimeout(keepHeaderFresh, 2000);
}

document.addEventListener("keydown", (event) => {
  if (isTyping(event) || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.key === "?") keys.showModal();
  else if (event.key === "/") location.hash = "reports/all";
  else if (event.key.toLowerCase() === "l" && !main.querySelector(".desk, .fields-screen")) location.hash = "label";
  else return;
  event.preventDefault();
});
document.getElementById("show-keys").addEventListener("click", () => keys.showModal());
keys.querySelector("[data-close]").addEventListener("click", () => keys.close());
document.getElementById("reader").addEventListener("click", async () => (await study.askReader("Each answer is saved with your name.")) && route());
study.addEventListener("summary", showHeader);
window.addEventListener("hashchange", route);
window.addEventListener("unhandledrejection", (event) => showBanner(event.reason.message));
route();
setTimeout(keepHeaderFresh, 2000);

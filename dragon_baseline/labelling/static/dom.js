// Build elements. Strings always become text nodes, so a report can never become markup.

const SVG_TAGS = new Set(["svg", "path", "line", "circle", "text", "title"]);

export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "value") element.value = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replace an element's children. Those that are false or null are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

export const key = (name) => h("kbd", { "aria-hidden": "true" }, name);
export const count = (number, thing) => `${number.toLocaleString("en")} ${thing}${number === 1 ? "" : "s"}`;
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const interval = ({ low, high }) => `${low.toFixed(2)} to ${high.toFixed(2)}`;
export const isTyping = (event) => event.target.matches("input, textarea, select");
/** A field may have a name such as `constructor`. */
export const own = (object, name) => (object && Object.hasOwn(object, name) ? object[name] : undefined);

export function heading(title, explanation, ...actions) {
  return h("div.heading", {}, h("div", {}, h("h1", {}, title), h("p.muted", {}, explanation)), h("div.actions", {}, actions));
}

export function table(columns, rows) {
  const head = h("tr", {}, columns.map((name) => h("th", { scope: "col" }, name)));
  const body = rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell))));
  return h("table", {}, h("thead", {}, head), h("tbody", {}, body));
}

/** Show a dialog. It resolves to the label of the button that was pressed, or to "" after Escape. */
export function ask(title, content, buttons) {
  const choices = buttons.map((label, at) => h(at ? "button" : "button.primary", { onclick: () => dialog.close(label) }, label));
  const onkeydown = (event) => {
    // A key that was down before the dialog opened must not answer it.
    if (event.repeat && event.key === "Enter") return event.preventDefault();
    if (event.key !== "Enter" || !event.target.matches("input")) return;
    event.preventDefault();
    dialog.close(buttons[0]);
  };
  const dialog = h("dialog", { onkeydown, "aria-label": title }, h("h2", {}, title), content, h("div.actions", {}, choices));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue);
    }),
  );
}

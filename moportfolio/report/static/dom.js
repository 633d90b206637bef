// Element construction and number formatting. Users' text enters the page only as text nodes.

/**
 * Return an object whose properties build elements: `html.p({class: "note"}, "text")`.
 * @param {string} namespace
 * @returns {Record<string, (attributes?: Record<string, any>, ...children: unknown[]) => any>}
 */
function createTagFunctions(namespace) {
  const createElement = (tag, attributes, ...children) => {
    const element = /** @type {HTMLElement} */ (document.createElementNS(namespace, tag));
    for (const [name, value] of Object.entries(attributes ?? {})) {
      if (value === false || value === null || value === undefined) continue;
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (name === "style") for (const entry of Object.entries(value)) element.style.setProperty(...entry);
      else element.setAttribute(name, value === true ? "" : value);
    }
    appendChildren(element, children);
    return element;
  };
  return new Proxy({}, { get: (_, tag) => createElement.bind(null, tag) });
}

export function appendChildren(element, children) {
  for (const child of children) {
    if (Array.isArray(child)) appendChildren(element, child);
    else if (child !== false && child !== null && child !== undefined) element.append(child);
  }
}

/** Replace the children of `element`. Keyboard focus moves to the new element with the same id. */
export function setChildren(element, ...children) {
  const focusedId = element.contains(document.activeElement) && document.activeElement.id;
  element.replaceChildren();
  appendChildren(element, children);
  if (focusedId) document.getElementById(focusedId)?.focus({ preventScroll: true });
}

/** The focused element, typed as the text field that callers test it for. */
export const getFocusedField = () => /** @type {HTMLInputElement} */ (document.activeElement);
export const html = createTagFunctions("http://www.w3.org/1999/xhtml");
export const svg = createTagFunctions("http://www.w3.org/2000/svg");
export const createRange = (count) => Array.from({ length: count }, (_, index) => index);
export const clampNumber = (value, min, max) => Math.min(max, Math.max(min, value));
export const sumNumbers = (values) => values.reduce((total, value) => total + value, 0);
const INTEGER_FORMAT = new Intl.NumberFormat("en-US");
const DECIMAL_FORMAT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });
const COMPACT_FORMAT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
export const formatInteger = INTEGER_FORMAT.format;
export const formatDecimal = DECIMAL_FORMAT.format;
export const formatCompact = (value) =>
  Math.abs(value) < 1000 ? `${Number(value.toPrecision(3))}` : COMPACT_FORMAT.format(value);
export const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
export const truncateText = (text, maxLength) =>
  [...text].length > maxLength ? `${[...text].slice(0, maxLength - 1).join("")}…` : text;
export const normalizeText = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/** Format `units` / 10^`decimals` with every digit. `units` is a BigInt or its decimal string. */
export function formatUnits(units, decimals) {
  const digits = String(units)
    .replace("-", "")
    .padStart(decimals + 1, "0");
  const pointIndex = digits.length - decimals;
  const whole = formatInteger(BigInt(digits.slice(0, pointIndex)));
  return (BigInt(units) < 0n ? "-" : "") + whole + (decimals ? `.${digits.slice(pointIndex)}` : "");
}

/** Format a fraction. Only exactly 0 and 1 read as 0% and 100%. */
export function formatShare(share) {
  if (share > 0 && share < 0.01) return "<1%";
  return share > 0.99 && share < 1 ? ">99%" : `${Math.round(100 * share)}%`;
}

export function computeExtent(values) {
  return values.reduce(([min, max], value) => [Math.min(min, value), Math.max(max, value)], [Infinity, -Infinity]);
}

export function downloadBlob(blob, fileName) {
  const url = URL.createObjectURL(blob);
  html.a({ href: url, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/** A labelled select. `options` is a list of [value, text]; `onChange` receives the value. */
export function renderSelect(id, label, options, selected, onChange) {
  const items = options.map(([value, text], index) =>
    html.option({ value: index, selected: value === selected }, text),
  );
  const select = html.select({ id, onchange: () => onChange(options[select.value][0]) }, items);
  return html.label({ class: "field" }, html.span({}, label), select);
}

export function renderButton(label, onClick, attributes) {
  return html.button({ type: "button", onclick: onClick, ...attributes }, label);
}

export function renderSection(id, heading, note, ...children) {
  return html.section(
    { id, "aria-labelledby": `${id}-heading` },
    html.h2({ id: `${id}-heading`, tabindex: -1 }, heading),
    note && html.p({ class: "note" }, note),
    children,
  );
}

export function renderThemeButton() {
  const root = document.documentElement;
  const toggleTheme = () => {
    const isDark = root.dataset.theme
      ? root.dataset.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = isDark ? "light" : "dark";
  };
  return renderButton("◐", toggleTheme, {
    id: "theme",
    "aria-label": "Switch between the light and dark themes",
    title: "Light or dark",
  });
}

/** Show `children` in a modal dialog, which is removed when it closes. */
export function openDialog(id, title, ...children) {
  document.getElementById(id)?.remove();
  const dialog = html.dialog(
    { id, "aria-labelledby": `${id}-title`, onclose: () => dialog.remove(), closedby: "any" },
    html.div(
      { class: "toolbar" },
      html.h2({ id: `${id}-title` }, title),
      renderButton("Close", () => dialog.close()),
    ),
    children,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

// Redrawing that keeps the user's place. A screen renders new elements from its state, and `patchChildren` copies
// their differences into the live ones, so a control that is focused, half typed or pressed is never replaced.

import { appendChildren, html } from "#report/dom.js";

const handlersByElement = new WeakMap();
const slotContents = new WeakMap();
const uncommittedFields = new WeakSet();
const pendingRedraws = new Set();
let pointerRelease = null;
let resolvePointerRelease = null;

/**
 * Like `html`, for elements that can be patched. Their handlers must reach other elements through the event only.
 * @type {typeof html}
 */
export const ui = new Proxy(
  {},
  {
    get:
      (_, tag) =>
      (attributes, ...children) => {
        const groups = Object.groupBy(Object.entries(attributes), ([name]) => (name.startsWith("on") ? "on" : "plain"));
        const element = html[/** @type {string} */ (tag)](Object.fromEntries(groups.plain ?? []), children);
        setHandlers(element, Object.fromEntries(groups.on ?? []));
        return element;
      },
  },
);

/** A place for an `element` that is drawn by other code. As a child of a new element it would leave the page. */
export function renderSlot(element) {
  const slot = ui.div({ class: "slot", "data-key": element.id }, !element.isConnected && element);
  slotContents.set(slot, element);
  return slot;
}

function setHandlers(element, handlers) {
  for (const name of Object.keys(handlersByElement.get(element) ?? {})) element[name] = null;
  Object.assign(element, handlers);
  handlersByElement.set(element, handlers);
}

/** Nodes with equal keys are patched in order. Only text and elements of `ui` have one; others are replaced. */
function getPatchKey(node) {
  if (node.nodeType === Node.TEXT_NODE) return "text";
  return handlersByElement.has(node) ? `${node.tagName}#${node.id || node.dataset.key || ""}` : node;
}

export function patchChildren(parent, ...children) {
  const sources = [];
  appendChildren({ append: (child) => sources.push(child instanceof Node ? child : new Text(child)) }, children);
  const candidates = Map.groupBy([...parent.childNodes].reverse(), getPatchKey);
  const targets = sources.map((source) => candidates.get(getPatchKey(source))?.pop() ?? source);
  for (const unused of candidates.values()) for (const node of unused) node.remove();
  let cursor = parent.firstChild;
  for (const [index, target] of targets.entries()) {
    if (target !== sources[index]) patchNode(target, sources[index]);
    // Moving an element takes its focus, so the others are moved around it.
    if (target === cursor || (target.parentNode === parent && target.contains(document.activeElement)))
      cursor = target.nextSibling;
    else parent.insertBefore(target, cursor);
  }
}

function patchNode(target, source) {
  if (target.nodeType === Node.TEXT_NODE) {
    if (target.data !== source.data) target.data = source.data;
    return;
  }
  if (slotContents.has(source)) return patchChildren(target, slotContents.get(source));
  const { value, checked } = source;
  const isControlled = source.tagName === "SELECT" || source.hasAttribute("value");
  // `open` is the user's state, and the content security policy allows a style only through the CSSOM.
  const isCopied = (name) => name !== "open" && name !== "style";
  for (const name of target.getAttributeNames())
    if (isCopied(name) && !source.hasAttribute(name)) target.removeAttribute(name);
  for (const attribute of source.attributes)
    if (isCopied(attribute.name) && target.getAttribute(attribute.name) !== attribute.value)
      target.setAttribute(attribute.name, attribute.value);
  if (target.style.cssText !== source.style.cssText) target.style.cssText = source.style.cssText;
  setHandlers(target, handlersByElement.get(source));
  patchChildren(target, [...source.childNodes]);
  if (source.type === "checkbox") target.checked = checked;
  else if (isControlled && !uncommittedFields.has(target) && target.value !== value) target.value = value;
}

addEventListener("input", ({ target }) => uncommittedFields.add(target), true);
for (const type of ["change", "focusout"])
  addEventListener(type, ({ target }) => uncommittedFields.delete(target), true);

addEventListener(
  "pointerdown",
  ({ target, button }) => {
    // The popup of a select or a context menu takes the matching pointerup.
    if (button === 0 && !(/** @type {Element} */ (target).closest("select")))
      pointerRelease ??= new Promise((resolve) => (resolvePointerRelease = resolve));
  },
  true,
);
for (const type of ["pointerup", "pointercancel", "dragend", "keydown", "blur"]) {
  // The timeout lets the click that follows pointerup be dispatched first.
  addEventListener(type, () =>
    setTimeout(() => {
      pointerRelease = null;
      resolvePointerRelease?.();
    }),
  );
}

/** Resolve once no button is held: until then, a change of layout could move a control from under the pointer. */
export const waitForPointerRelease = async () => await pointerRelease;

/** Call `redraw` once after the current event, however often this is called until then. */
export async function scheduleRedraw(redraw) {
  if (pendingRedraws.has(redraw)) return;
  pendingRedraws.add(redraw);
  // Tab moves the focus after the change event, so a redraw waits for the next task.
  await new Promise((resolve) => setTimeout(resolve));
  await waitForPointerRelease();
  pendingRedraws.delete(redraw);
  redraw();
}

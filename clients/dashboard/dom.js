// Everything on the page is built here from nodes and strings, so that no text is ever parsed as
// markup. The Content-Security-Policy forbids the ways that would.

import { capitalised } from "./format.js";

export const byId = (id) => document.getElementById(id);

export const nextEvent = (target, name) =>
  new Promise((resolve) => target.addEventListener(name, resolve, { once: true }));

/** Resolves to the value of the button that closed the dialog, or to "" after Escape. */
export async function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  await nextEvent(dialog, "close");
  return dialog.returnValue;
}

/** Children that are null, undefined or false are left out. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child != null && child !== false));
  return node;
}

export function svgElement(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** Touches only the children that differ, so that focus and selected text survive an update. */
export function fill(parent, children) {
  children.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

/** A screen reader would repeat a live region's text each time that it was set. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Shows the text, or hides the node when there is none. */
export function showText(node, text) {
  setText(node, text ?? "");
  node.hidden = !text;
}

export function setStatus(node, tone, text) {
  node.className = `status ${tone}`;
  setText(node, text);
}

/** Fills a <dl> from [term, value] pairs, leaving out those without a value. */
export function setFacts(list, facts) {
  const known = facts.filter(([, value]) => value != null && value !== false);
  const row = ([term, value]) =>
    element("div", {}, element("dt", {}, term), element("dd", {}, value));
  fill(list, known.map(row));
}

/** The text is the daemon's, which starts in lower case. */
export function message(tone, heading, text) {
  const words = [element("strong", {}, heading), " ", capitalised(text)];
  return element("p", { className: `message ${tone}` }, ...words);
}

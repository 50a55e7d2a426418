// Building elements. Strings always become text nodes, so nothing a user wrote can become markup.

import { oneAtATime } from "./presses.js";
import { labelName } from "./words.js";

export const $ = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** Keys with a dash, and `role`, are attributes; the rest are properties. Falsy children are left out. */
export function el(tag, props = {}, ...children) {
  const element = document.createElement(tag);
  for (const [key, value] of Object.entries(props ?? {})) {
    if (value == null) continue;
    if (key.includes("-") || key === "role") element.setAttribute(key, value);
    else element[key === "class" ? "className" : key] = value;
  }
  element.append(...present(children));
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...present(children));
  return element;
}

export const fill = (element, ...children) => element.replaceChildren(...present(children));

/** While the promise that `action` returns is pending, further clicks do nothing. */
export const button = (text, action, className) =>
  el("button", { type: "button", onclick: action && oneAtATime(action), className }, text);

/** The same for a button of the template. */
export const onClick = (element, action) => element?.addEventListener("click", oneAtATime(action));

export const badge = (text, tone = "") => el("span", { className: `badge ${tone}` }, text);

export const labelBadge = (label) =>
  el("span", { className: "badge", "data-label": label }, labelName(label));

export const emptyRow = (body, ...content) =>
  el(
    "tr",
    {},
    el("td", { className: "empty", colSpan: body.closest("table").rows[0].cells.length }, content),
  );

/** A cell takes the class of its column's heading, and its text, which a narrow screen shows beside the cell. */
export function fillTable(body, rows, emptyText) {
  const headings = body.closest("table").rows[0].cells;
  const cell = (content, column) => {
    const heading = headings[column];
    const text = heading?.querySelector(".unseen") ? "" : heading?.textContent.trim();
    return el("td", { className: heading?.className, "data-heading": text }, content);
  };
  const line = (cells) => el("tr", {}, cells.map(cell));
  fill(body, rows.length ? rows.map(line) : emptyRow(body, emptyText));
}

/** Mark the button of a group whose value is chosen. */
export function press(group, value) {
  for (const choice of group.querySelectorAll("button"))
    choice.setAttribute("aria-pressed", choice.value === value);
}

export function onChoice(group, choose) {
  group.addEventListener("click", ({ target }) => {
    const choice = target.closest("button");
    if (choice) choose(choice.value);
  });
}

/** Canvases take their colours from the style sheet. */
export function toneOf(label) {
  const name = { "COVID-19": "covid", CAP: "cap", SPT: "spt", HC: "hc" }[label];
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

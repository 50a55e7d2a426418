// Keyboard shortcuts, from one table that also gives the list shown to the reader.

import { el } from "./dom.js";
import { isLeaving } from "./presses.js";

const CAPS = {
  ArrowUp: "↑",
  ArrowDown: "↓",
  ArrowLeft: "←",
  ArrowRight: "→",
  " ": "Space",
  PageUp: "Page Up",
  PageDown: "Page Down",
};

/** Whether the focused control has its own use for this key. */
function taken({ target, key }) {
  if (target.closest("dialog, textarea, select, input:not([type=range], [type=checkbox], [type=radio])"))
    return true;
  if (target.matches("[type=range], [type=radio]") && /^(Arrow|Home|End|Page)/.test(key)) return true;
  return (key === " " || key === "Enter") && target.matches("button, summary, a, input");
}

/** `bindings` is [{keys: {key: action}, text, repeats}]. A held key repeats only where `repeats` is set. */
export function bindKeys(bindings) {
  document.addEventListener("keydown", (event) => {
    const command = event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph"));
    if (command || taken(event)) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const binding = bindings.find(({ keys }) => keys && key in keys);
    if (!binding) return;
    event.preventDefault();
    if (!isLeaving() && (binding.repeats || !event.repeat)) binding.keys[key]();
  });
}

/** A binding with a `gesture` and no keys is only listed. */
export function keyList(bindings) {
  const caps = (keys) =>
    Object.keys(keys).map((key) => [
      el("kbd", {}, CAPS[key] ?? (key.length === 1 ? key.toUpperCase() : key)),
      " ",
    ]);
  return el(
    "dl",
    { className: "facts" },
    bindings.map(({ keys, gesture, text }) => [el("dt", {}, gesture ?? caps(keys)), el("dd", {}, text)]),
  );
}

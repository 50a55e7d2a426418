// The viewer's keys and gestures.

import { voteName } from "../case-words.js";
import { $, el, fill } from "../dom.js";
import { bindKeys, keyList } from "../keys.js";
import { VOTE_KEYS } from "./ballot.js";

/** The keys of the images alone, in groups. */
export function imageKeys(viewer) {
  const { display, heat, planes, comparison } = viewer;
  const step = (images) => () => planes.large.step(images);
  const preset = (name) => () => display.usePreset(name);
  return {
    Slices: [
      { gesture: "Wheel", text: "Previous or next slice" },
      {
        keys: { ArrowUp: step(-1), ArrowDown: step(1) },
        text: "Previous, next slice",
        repeats: true,
      },
      {
        keys: { PageUp: step(-10), PageDown: step(10) },
        text: "Ten slices",
        repeats: true,
      },
      { keys: { Home: step(-Infinity), End: step(Infinity) }, text: "First, last slice" },
      {
        keys: { ArrowLeft: () => viewer.stepKey(-1), ArrowRight: () => viewer.stepKey(1) },
        text: "Previous, next key slice",
      },
    ],
    View: [
      { gesture: "Left drag", text: "Window and level, or the chosen tool" },
      { gesture: "Middle drag", text: "Pan" },
      { gesture: "Right drag", text: "Zoom" },
      {
        keys: { "+": () => viewer.zoomBy(1.2), "-": () => viewer.zoomBy(1 / 1.2) },
        text: "Zoom in, out",
        repeats: true,
      },
      {
        keys: { l: preset("lung"), m: preset("mediastinum"), b: preset("bone") },
        text: "Lung, mediastinum, bone window",
      },
      { keys: { " ": () => viewer.reset() }, text: "Reset window, zoom, pan and rulers" },
    ],
    Tools: [
      { keys: { v: () => planes.next() }, text: "Axial, coronal, sagittal" },
      { keys: { x: () => display.toggleTool("crosshair") }, text: "Crosshair tool on or off" },
      { keys: { p: () => display.toggleSlab() }, text: "Slab MIP on or off" },
      { keys: { r: () => display.toggleTool("ruler") }, text: "Ruler on or off" },
      { keys: { d: () => comparison.toggle() }, text: "The earlier scan side by side" },
    ],
    Overlays: [
      { keys: { e: () => viewer.toggleOpacities() }, text: "Opacity outline on or off" },
      { keys: { h: () => heat.toggle() }, text: "Heatmap on or off" },
      { keys: { c: () => heat.nextLabel() }, text: "Heatmap for the next disease" },
      {
        keys: { "[": () => heat.fade(-1), "]": () => heat.fade(1) },
        text: "Fainter, stronger heatmap",
        repeats: true,
      },
    ],
  };
}

function readerKeys({ viewer, ballot, next, leave }) {
  const { display } = viewer;
  const vote = ([key, label]) => ({
    keys: { [key]: () => ballot.vote(label) },
    text: label === "pass" ? "Pass" : `Vote ${voteName(label)}`,
  });
  const [pass, ...votes] = Object.entries(VOTE_KEYS).map(vote);
  return {
    Votes: [
      ...votes,
      pass,
      { keys: { s: () => ballot.togglePick() }, text: "Pick this slice as showing the finding" },
      { keys: { n: next }, text: "Next unread case" },
      { keys: { w: leave }, text: "Worklist" },
    ],
    Feedback: [
      { keys: { o: () => display.toggleTool("outline") }, text: "Outline tool on or off" },
      {
        keys: { Delete: () => viewer.removeLast(), Backspace: () => viewer.removeLast() },
        text: "Remove this slice's last outline or ruler line",
      },
      { keys: { f: () => $("comment").focus() }, text: "Write a comment" },
      { gesture: el("kbd", {}, "Esc"), text: "Back to the image" },
      { keys: { "?": () => $("keys").showModal() }, text: "This list" },
    ],
  };
}

export const bindShortcuts = (parts) => bindGroups({ ...imageKeys(parts.viewer), ...readerKeys(parts) });

export function bindGroups(groups) {
  bindKeys(Object.values(groups).flat());
  fill(
    $("key-list"),
    Object.entries(groups).map(([title, keys]) => el("section", {}, el("h3", {}, title), keyList(keys))),
  );
  $("show-keys").addEventListener("click", () => $("keys").showModal());

  // A control that kept the focus after a click would take Space and the arrows for itself.
  const toImage = () => $("canvas").focus({ preventScroll: true, focusVisible: false });
  let pointing = false;
  document.addEventListener("pointerdown", () => (pointing = true));
  document.addEventListener("keydown", ({ key, target }) => {
    pointing = false;
    if (key === "Escape" && !target.closest("dialog")) toImage();
  });
  for (const [type, controls] of [
    ["click", "button, summary"],
    ["change", "select, [type=range]"],
  ]) {
    $("main").addEventListener(type, ({ target }) => pointing && target.closest(controls) && toImage(), {
      capture: true,
    });
  }
  toImage();
}

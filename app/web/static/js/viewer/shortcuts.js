// The viewer's keys and gestures.

import { voteName } from "../case-words.js";
import { $, el, fill } from "../dom.js";
import { bindKeys, keyList } from "../keys.js";
import { VOTE_KEYS } from "./ballot.js";

function table({ viewer, ballot, next, leave }) {
  const { viewport, heat, outlines } = viewer;
  const vote = ([key, label]) => ({
    keys: { [key]: () => ballot.vote(label) },
    text: label === "pass" ? "Pass" : `Vote ${voteName(label)}`,
  });
  const [pass, ...votes] = Object.entries(VOTE_KEYS).map(vote);
  const preset = (name) => () => viewer.usePreset(name);
  return {
    Slices: [
      { gesture: "Wheel", text: "Previous or next slice" },
      {
        keys: { ArrowUp: () => viewer.step(-1), ArrowDown: () => viewer.step(1) },
        text: "Previous, next slice",
        repeats: true,
      },
      {
        keys: { PageUp: () => viewer.step(-10), PageDown: () => viewer.step(10) },
        text: "Ten slices",
        repeats: true,
      },
      { keys: { Home: () => viewer.goTo(0), End: () => viewer.goTo(Infinity) }, text: "First, last slice" },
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
        keys: { "+": () => viewport.zoomBy(1.2), "-": () => viewport.zoomBy(1 / 1.2) },
        text: "Zoom in, out",
        repeats: true,
      },
      {
        keys: { l: preset("lung"), m: preset("mediastinum"), b: preset("bone") },
        text: "Lung, mediastinum, bone window",
      },
      { keys: { " ": () => viewer.reset() }, text: "Reset window, zoom and pan" },
    ],
    Heatmap: [
      { keys: { h: () => heat.toggle() }, text: "On or off" },
      { keys: { c: () => heat.nextLabel() }, text: "Next class" },
      {
        keys: { "[": () => heat.fade(-2), "]": () => heat.fade(2) },
        text: "Fainter, stronger",
        repeats: true,
      },
    ],
    Votes: [
      ...votes,
      pass,
      { keys: { s: () => ballot.togglePick() }, text: "Pick this slice as showing the finding" },
      { keys: { n: next }, text: "Next unread case" },
      { keys: { w: leave }, text: "Worklist" },
    ],
    Feedback: [
      {
        keys: { o: () => viewer.useTool(viewer.tool === "outline" ? viewer.restingTool : "outline") },
        text: "Outline tool on or off",
      },
      {
        keys: { Delete: () => outlines.removeLast(), Backspace: () => outlines.removeLast() },
        text: "Remove this slice's last outline",
      },
      { keys: { f: () => $("comment").focus() }, text: "Write a comment" },
      { gesture: el("kbd", {}, "Esc"), text: "Back to the image" },
      { keys: { "?": () => $("keys").showModal() }, text: "This list" },
    ],
  };
}

export function bindShortcuts(parts) {
  const groups = table(parts);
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

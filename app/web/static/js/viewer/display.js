// What all the panes share, and its toolbar: the job of a drag, the window, the slab and the opacity outline.

import { toast } from "../actions.js";
import { $, onChoice, press } from "../dom.js";
import { pictureWindow } from "./windowing.js";

const USUAL_SLAB = "10";

/** Whether a control can be used. If not, a reader who pressed its key is told why. */
export function usable(control) {
  if (control.disabled) toast(control.title, "warn");
  return !control.disabled && !control.hidden;
}

export class Display {
  #presets = Object.fromEntries(
    [...$("preset").children].map(({ value, dataset }) => [value, { width: +dataset.width, level: +dataset.level }]),
  );
  #windows = {}; // One for each kind of units: a case made of loose pictures may mix them.
  #redraw;
  #restingTool;

  constructor(record, redraw) {
    this.#redraw = redraw;
    // A finger has no wheel.
    const touch = matchMedia("(pointer: coarse)").matches;
    this.#restingTool = touch && record.slices.length > 1 ? "scroll" : "window";
    onChoice($("tool"), (tool) => this.useTool(tool));
    onChoice($("preset"), (name) => this.usePreset(name));
    $("slab").addEventListener("input", redraw);
    $("opacities-on").addEventListener("click", () => this.toggleOpacities());
    this.useTool(this.#restingTool);
    this.#showOpacities(sessionStorage.getItem("opacities-on") !== "false");
  }

  /** The MIP's thickness in millimetres, or 0 for none. */
  get slab() {
    return Number($("slab").value);
  }

  toggleSlab() {
    if (usable($("slab"))) $("slab").value = this.slab ? "0" : USUAL_SLAB;
    this.#redraw();
  }

  toggleOpacities() {
    this.#showOpacities(!this.opacities);
    this.#redraw();
  }

  useTool(tool) {
    if (!usable($("tool").querySelector(`[value=${tool}]`))) return;
    this.tool = $("panes").dataset.tool = tool;
    press($("tool"), tool);
  }

  toggleTool(tool) {
    this.useTool(this.tool === tool ? this.#restingTool : tool);
  }

  usePreset(name) {
    this.#windows.hounsfield = this.#presets[name];
    this.#redraw();
  }

  windowFor(units, pixels) {
    return this.#windows[units] ?? (units === "grey" ? pictureWindow(pixels) : this.#presets.lung);
  }

  /** Right widens the window and down raises its level; a narrow window moves in finer steps. */
  adjustWindow(units, shown, dx, dy) {
    const { width, level } = this.#windows[units] ?? shown;
    const rate = Math.max(0.5, width / 400);
    this.#windows[units] = {
      width: Math.min(2 ** 16, Math.max(1, width + dx * rate)),
      level: level + dy * rate,
    };
    this.#redraw();
  }

  resetWindow() {
    this.#windows = {};
  }

  markPreset(units, shown) {
    press(
      $("preset"),
      Object.keys(this.#presets).find((name) => this.#presets[name] === shown),
    );
    for (const preset of $("preset").children) preset.disabled = units === "grey";
  }

  #showOpacities(on) {
    this.opacities = on;
    sessionStorage.setItem("opacities-on", on);
    $("opacities-on").setAttribute("aria-pressed", on);
  }
}

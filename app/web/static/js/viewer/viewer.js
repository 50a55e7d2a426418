// The images of a case: which slice shows, in which window, and what the pointer does to it.

import { $, onChoice, press } from "../dom.js";
import { showProbe, showSlice, showStatus, showWindow } from "./corners.js";
import { HeatTools } from "./heat-tools.js";
import { Outlines } from "./outlines.js";
import { followPointer } from "./pointer.js";
import { Stack } from "./stack.js";
import { Strip } from "./strip.js";
import { Viewport } from "./viewport.js";
import { pictureWindow, PRESETS } from "./windowing.js";

export class Viewer {
  index = 0;
  #case;
  #feedback;
  #stack;
  #strip;
  #pointer = null;
  #listeners = [];
  #windows = {}; // One for each kind of units: a case made of loose pictures may mix them.

  constructor(openCase, feedback) {
    this.#case = openCase;
    this.#feedback = feedback;
    const { slices, key_slices } = openCase.record;
    this.viewport = new Viewport($("canvas"), () => this.#scene());
    const redraw = () => this.viewport.redraw();
    this.#stack = new Stack(slices, (index) => (index === this.index ? redraw() : this.#caption()));
    this.#strip = new Strip($("strip"), (index) => this.goTo(index));
    this.heat = new HeatTools(openCase, redraw);
    this.outlines = new Outlines(feedback, this);
    followPointer($("canvas"), this);
    onChoice($("tool"), (tool) => this.useTool(tool));
    onChoice($("preset"), (name) => this.usePreset(name));
    $("reset").addEventListener("click", () => this.reset());
    for (const source of [openCase, feedback]) {
      source.watch(() => {
        this.#strip.show(openCase.record.slices, feedback.picks);
        redraw();
      });
    }
    $("strip").hidden = slices.length === 1;
    this.useTool(this.restingTool);
    this.goTo(key_slices?.[0] ?? slices.length >> 1);
  }

  get slice() {
    return this.#case.record.slices[this.index];
  }

  /** A finger has no wheel. */
  get restingTool() {
    return matchMedia("(pointer: coarse)").matches && this.#case.record.slices.length > 1
      ? "scroll"
      : "window";
  }

  /** Call `listener(index)` now and at each move. */
  watch(listener) {
    this.#listeners.push(listener);
    listener(this.index);
  }

  goTo(index) {
    this.index = Math.max(0, Math.min(this.#case.record.slices.length - 1, index));
    this.#stack.moveTo(this.index);
    this.#strip.point(this.index);
    this.viewport.redraw();
    for (const listener of this.#listeners) listener(this.index);
  }

  step(slices) {
    this.goTo(this.index + slices);
  }

  /** To the next key slice in that direction, or the next that the reader picked, round and round. */
  stepKey(direction) {
    const marked = [...(this.#case.record.key_slices ?? []), ...this.#feedback.picks].sort(
      (a, b) => direction * (a - b),
    );
    this.goTo(marked.find((index) => direction * (index - this.index) > 0) ?? marked[0] ?? this.index);
  }

  useTool(tool) {
    this.tool = $("canvas").dataset.tool = tool;
    press($("tool"), tool);
  }

  usePreset(name) {
    this.#windows.hounsfield = PRESETS[name];
    this.viewport.redraw();
  }

  /** Right widens the window and down raises its level; a narrow window moves in finer steps. */
  adjustWindow(dx, dy) {
    const { width, level } = this.#windows[this.slice.units] ?? this.viewport.window;
    const rate = Math.max(0.5, width / 400);
    this.#windows[this.slice.units] = {
      width: Math.min(2 ** 16, Math.max(1, width + dx * rate)),
      level: level + dy * rate,
    };
    this.viewport.redraw();
  }

  reset() {
    this.#windows = {};
    this.viewport.resetView();
  }

  hover(point) {
    this.#pointer = point;
    showProbe(this.slice, this.#stack.pixels(this.index), point && this.viewport.toSlice(point, this.slice));
  }

  #caption(heat = this.heat.layer(this.index)) {
    const [{ record }, { index }] = [this.#case, this];
    const heatCaption = heat?.picture && this.heat.caption + (heat.cold ? ": no heat here" : "");
    showSlice({
      record,
      index,
      heatCaption,
      loaded: this.#stack.loaded,
      picked: this.#feedback.picks.includes(index),
    });
  }

  #scene() {
    const { index, slice, viewport } = this;
    const pixels = this.#stack.pixels(index);
    const heat = this.heat.layer(index);
    if (pixels)
      viewport.window =
        this.#windows[slice.units] ?? (slice.units === "grey" ? pictureWindow(pixels) : PRESETS.lung);
    const drawn = () => {
      this.#caption(heat);
      this.hover(this.#pointer);
      if (pixels) showWindow(slice, viewport.window, viewport.zoom);
      showStatus(
        pixels ? this.#heatStatus(heat) : (this.#stack.failure(index)?.message ?? "Loading the slice…"),
      );
      press(
        $("preset"),
        Object.keys(PRESETS).find((name) => PRESETS[name] === viewport.window),
      );
      for (const preset of $("preset").children) preset.disabled = slice.units === "grey";
      $("canvas").dataset.shown = pixels ? index : "";
    };
    return {
      slice,
      pixels,
      drawn,
      heat: heat?.picture && heat,
      opacity: this.heat.opacity,
      outlines: this.outlines.on(index),
    };
  }

  /** A missing heatmap must never pass for a clear lung. */
  #heatStatus(heat) {
    if (heat?.error) return `No heatmap. ${heat.error.message}`;
    return heat?.waiting ? `Waiting for ${this.heat.caption}…` : null;
  }
}

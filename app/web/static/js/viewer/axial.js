// The pane that shows a case's own slices, alone or as a slab.

import { sliceThickness } from "../case-words.js";
import { outlinesOf } from "../opacities.js";
import { labelName, lungPercent, probability } from "../words.js";
import { opacityStatus, Pane } from "./pane.js";
import { Volume } from "./volume.js";

function sliceAnswer({ label, probabilities, opacity_percent }) {
  if (!label) return "No lung found in this slice";
  if (opacity_percent == null) return `This slice: ${labelName(label)} ${probability(probabilities[label])}`;
  return opacity_percent ? `Opacity in this slice: ${lungPercent(opacity_percent)}` : "No opacity in this slice";
}

export class AxialPane extends Pane {
  index = 0;
  /** Gives what the owner adds: {title, notes, heat, opacity, status, unanswered}. */
  extras = () => ({});
  #listeners = [];
  #traced = { outlines: [] };

  /** Show this case. `changed()` is called when more of it has come. */
  open(record, changed) {
    this.close();
    this.volume = new Volume(record, (index) => {
      const [first, last] = this.#range;
      if (index === undefined || (index >= first && index <= last)) this.redraw();
      else this.write("slice-place", this.#whereabouts(this.extras().title));
      changed?.();
    });
    this.index = 0;
    this.reset();
    for (const side of ["right-marker", "left-marker"]) this.part(side).hidden = !record.oriented;
  }

  close() {
    this.volume?.stack.close();
  }

  get plane() {
    return this.volume.record.slices[this.index];
  }

  get place() {
    return this.index;
  }

  /** Call `listener(index)` at each move. */
  watch(listener) {
    this.#listeners.push(listener);
  }

  goTo(index) {
    this.index = Math.max(0, Math.min(this.volume.record.slices.length - 1, index));
    this.volume.stack.moveTo(this.index);
    this.redraw();
    for (const listener of this.#listeners) listener(this.index);
  }

  step(slices) {
    this.goTo(this.index + slices);
  }

  content() {
    const { volume, plane: slice } = this;
    const { title, notes = [], heat, opacity, status, unanswered } = this.extras();
    const answered = !unanswered && !volume.record.model_hidden;
    const opacities = answered && this.display.opacities ? volume.opacities : null;
    const [first, last] = this.#range;
    const pixels = volume.slab(first, last);
    const missing = volume.stack.failureIn(first, last)?.message ?? "Loading the slice…";
    return {
      pixels,
      heat,
      opacity,
      outlines: this.#outlines(opacities?.grids?.[this.index]),
      status: pixels ? (opacityStatus(opacities) ?? status) : missing,
      left: this.#whereabouts(title),
      right: [answered && sliceAnswer(slice), answered && slice.key && "Key slice", ...notes],
    };
  }

  get #range() {
    return this.volume.slabRange(this.index, this.display.slab);
  }

  #whereabouts(title) {
    const { record, stack, step } = this.volume;
    const [first, last] = this.#range;
    const [{ position }, slab] = [this.plane, last - first + 1];
    return [
      title,
      `Slice ${this.index + 1} / ${record.slices.length}`,
      position != null && `At ${position.toFixed(1)} mm`,
      last > first ? `MIP of ${slab} slices, ${Math.round(slab * step)} mm` : sliceThickness(record),
      stack.loaded < record.slices.length && `${stack.loaded} loaded`,
    ];
  }

  #outlines(grid) {
    if (this.#traced.grid !== grid) this.#traced = { grid, outlines: outlinesOf(grid) };
    return this.#traced.outlines;
  }
}

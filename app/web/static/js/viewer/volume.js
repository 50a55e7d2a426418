// One case's slices as a volume: where they lie, slabs of them, and their opacities.

import { fetchOpacities, hasOpacities } from "../opacities.js";
import { Stack } from "./stack.js";

const FEWEST_SLICES = 3;
const MOST_LEVELS = 4096;
const NEAR = 0.75; // Of the usual step. A level that is further from every slice lies in a gap.

/** Raise each value of `greatest` to that of `values`. Without a branch, which noise would keep mispredicting. */
export function raise(greatest, values) {
  for (let at = 0; at < greatest.length; at++) {
    const excess = values[at] - greatest[at];
    greatest[at] += excess & ~(excess >> 31);
  }
}

export class Volume {
  /** Null where there are none to show; else {waiting}, {error} or {grids}. */
  opacities = null;
  #changed;
  #heights;
  #span;
  #levels;
  #slab = {};
  #source;

  /** `changed(index)` is called when a slice has come, and without an index when the opacities have. */
  constructor(record, changed) {
    const { slices } = record;
    this.#changed = changed;
    this.stack = new Stack(slices, changed);
    const placed = slices.every(({ position }) => position != null);
    this.#heights = slices.map(({ position }, index) => (placed ? position : -index));
    const steps = this.#heights.slice(1).map((height, index) => this.#heights[index] - height);
    const apart = steps.filter((step) => step > 0).sort((a, b) => a - b);
    /** The usual distance between slices. */
    this.step = apart[(apart.length - 1) >> 1];
    const shape = ({ rows, columns, spacing, units }) =>
      `${rows} ${columns} ${units} ${spacing?.map((millimetres) => millimetres.toFixed(3))}`;
    /** Whether the slices stack up to something with a known size, as reformats and slabs need. */
    this.solid =
      placed &&
      apart.length >= FEWEST_SLICES - 1 &&
      slices.every((slice) => slice.spacing && shape(slice) === shape(slices[0]));
    this.follow(record);
  }

  /** Take the case's newest body, whose slices are the same. */
  follow(record) {
    this.record = record;
    const [first, last] = record.lung_span ?? [0, record.slices.length - 1];
    this.#span = [this.#heights[first], this.#heights[first] - this.#heights[last] || 1];
    const source = hasOpacities(record) && record.result_id;
    if (source !== this.#source) this.#fetchOpacities((this.#source = source));
  }

  forgetFailures() {
    if (this.opacities?.error) this.#fetchOpacities(this.#source);
  }

  /** Where a slice lies in the lungs: 0 at their apex and 1 at their base. */
  placeOf(index) {
    const [apex, height] = this.#span;
    return (apex - this.#heights[index]) / height;
  }

  indexAt(place) {
    const [apex, height] = this.#span;
    return this.#nearest(apex - place * height);
  }

  /** Even levels from head to feet: {step, slices}, with the slice at each, or -1 where one is missing. */
  get levels() {
    if (!this.#levels) {
      const [top, length] = [this.#heights[0], this.#heights[0] - this.#heights.at(-1)];
      const step = length / Math.min(MOST_LEVELS, Math.round(length / this.step));
      const slices = Array.from({ length: Math.round(length / step) + 1 }, (_, level) => {
        const index = this.#nearest(top - level * step);
        return Math.abs(this.#heights[index] - (top - level * step)) <= NEAR * step ? index : -1;
      });
      this.#levels = { step, slices };
    }
    return this.#levels;
  }

  /** How many levels lie above this slice. */
  levelOf(index) {
    return (this.#heights[0] - this.#heights[index]) / this.levels.step;
  }

  indexAtLevel(level) {
    return this.#nearest(this.#heights[0] - level * this.levels.step);
  }

  /** The first and the last slice of a slab round this one. However thick they are, it takes its neighbours. */
  slabRange(index, millimetres) {
    const reach = Math.max(millimetres / 2, this.step) + this.step / 10;
    const within = (other) => Math.abs(this.#heights[other] - this.#heights[index]) <= reach;
    let [first, last] = [index, index];
    while (this.solid && millimetres && within(first - 1)) first--;
    while (this.solid && millimetres && within(last + 1)) last++;
    return [first, last];
  }

  /** The greatest value at each pixel of these slices. There is none until all have come. */
  slab(first, last) {
    if (first === last) return this.stack.pixels(first);
    if (this.#slab.first !== first || this.#slab.last !== last) {
      const parts = Array.from({ length: last - first + 1 }, (_, at) => this.stack.pixels(first + at));
      if (parts.includes(undefined)) return undefined;
      const pixels = parts.pop().slice();
      for (const part of parts) raise(pixels, part);
      this.#slab = { first, last, pixels };
    }
    return this.#slab.pixels;
  }

  #nearest(height) {
    const heights = this.#heights;
    let [above, below] = [0, heights.length - 1];
    while (below - above > 1) {
      const middle = (above + below) >> 1;
      if (heights[middle] > height) above = middle;
      else below = middle;
    }
    return heights[above] - height <= height - heights[below] ? above : below;
  }

  async #fetchOpacities(source) {
    this.opacities = source ? { waiting: true } : null;
    if (!source) return;
    const outcome = await fetchOpacities(this.record).then(
      (grids) => ({ grids }),
      (error) => ({ error }),
    );
    if (source !== this.#source) return;
    this.opacities = outcome;
    this.#changed();
  }
}

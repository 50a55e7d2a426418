// A coronal or a sagittal pane, cut in the browser from the slices that it holds. The head is at the top.

import { borders, opacityAlong } from "../opacities.js";
import { NO_VALUE, opacityStatus, Pane } from "./pane.js";
import { raise } from "./volume.js";

function coronalLine(pixels, columns, first, last, line) {
  const row = (at) => pixels.subarray(at * columns, (at + 1) * columns);
  line.set(row(first));
  for (let at = first + 1; at <= last; at++) raise(line, row(at));
}

function sagittalLine(pixels, columns, first, last, line) {
  for (let row = 0; row < line.length; row++) {
    let greatest = pixels[row * columns + first];
    for (let at = row * columns + first + 1; at <= row * columns + last; at++) {
      const excess = pixels[at] - greatest;
      greatest += excess & ~(excess >> 31);
    }
    line[row] = greatest;
  }
}

export class ReformatPane extends Pane {
  #name;
  #volume;
  #crosshair;
  #cut = {};
  #traced = {};

  /** `name` is "coronal" or "sagittal". `crosshair` has `point`, (x, y) on a slice, and `moveTo(point)`. */
  constructor(name, display, volume, crosshair) {
    super(`${name}-`, display);
    [this.#name, this.#volume, this.#crosshair] = [name, volume, crosshair];
    /** The axis of a slice that this plane cuts across: 0 for x and 1 for y. */
    this.axis = name === "coronal" ? 1 : 0;
    const { slices, oriented, tilted } = volume.record;
    const { rows, columns, spacing, units } = slices[0];
    const [sizes, millimetres] = [[columns, rows], spacing.toReversed()];
    [this.depth, this.pitch] = [sizes[this.axis], millimetres[this.axis]];
    this.plane = {
      rows: volume.levels.slices.length,
      columns: sizes[1 - this.axis],
      spacing: [volume.levels.step, millimetres[1 - this.axis]],
      units,
      skewed: tilted,
    };
    for (const side of ["right-marker", "left-marker"]) this.part(side).hidden = !oriented;
  }

  get place() {
    return this.#crosshair.point[this.axis];
  }

  goTo(place) {
    this.#crosshair.moveTo(this.#crosshair.point.with(this.axis, place));
  }

  step(images) {
    this.goTo(this.place + images);
  }

  content() {
    const { stack, record } = this.#volume;
    const { slab, opacities: wanted } = this.display;
    const opacities = wanted ? this.#volume.opacities : null;
    const absent = record.slices.length - stack.loaded;
    return {
      pixels: this.#pixels(Math.floor(slab / 2 / this.pitch)),
      outlines: this.#outlines(opacities?.grids),
      status: absent ? `Black bands are slices that are not loaded: ${absent}` : opacityStatus(opacities),
      left: [
        `${this.#name === "coronal" ? "Coronal" : "Sagittal"} ${this.place + 1} / ${this.depth}`,
        slab > 0 && `MIP of ${slab} mm`,
      ],
      right: [
        this.plane.skewed && "Tilted scan: skewed, so no ruler",
        this.#volume.levels.slices.includes(-1) && "Black bands are missing slices",
      ],
    };
  }

  /** Call `write(index, line)` for each level that has a slice. */
  #eachLevel(picture, write) {
    const { columns } = this.plane;
    for (const [level, index] of this.#volume.levels.slices.entries())
      if (index >= 0) write(index, picture.subarray(level * columns, (level + 1) * columns));
    return picture;
  }

  #pixels(reach) {
    const { stack, record } = this.#volume;
    const key = `${this.place} ${reach} ${stack.arrivals}`;
    if (this.#cut.key !== key) {
      const [first, last] = [Math.max(0, this.place - reach), Math.min(this.depth - 1, this.place + reach)];
      const cutLine = this.axis ? coronalLine : sagittalLine;
      const blank = new Int16Array(this.plane.rows * this.plane.columns).fill(NO_VALUE);
      const pixels = this.#eachLevel(blank, (index, line) => {
        const held = stack.pixels(index);
        if (held) cutLine(held, record.slices[0].columns, first, last, line);
      });
      this.#cut = { key, pixels };
    }
    return this.#cut.pixels;
  }

  #outlines(grids) {
    if (!grids) return [];
    const { place, plane } = this;
    if (this.#traced.grids !== grids || this.#traced.place !== place) {
      const cells = this.#eachLevel(
        new Uint8Array(plane.rows * plane.columns),
        (index, line) => grids[index] && opacityAlong(grids[index], this.axis === 1, place, line),
      );
      this.#traced = { grids, place, outlines: borders(cells, plane.rows, plane.columns) };
    }
    return this.#traced.outlines;
  }
}

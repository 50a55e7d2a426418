// One canvas with the words in its corners. A subclass says which picture it shows.

import { $, el, fill } from "../dom.js";
import { followPointer } from "./pointer.js";
import { Ruler } from "./ruler.js";
import { Viewport } from "./viewport.js";

/** What a reformat holds where there is no slice. */
export const NO_VALUE = -(2 ** 15);

const OPACITY_COLOUR = getComputedStyle($("panes")).getPropertyValue("--opacity");

/**
 * A subclass gives `plane` ({rows, columns, spacing, units}), `place` (which image of that plane shows),
 * `step(images)` and `content()`, which is {pixels, heat, opacity, outlines, marks, status, left, right}.
 * `outlines` are the opacities; `left` and `right` are the lines of the two upper corners.
 */
export class Pane {
  ruler = new Ruler();
  /** Drags that other parts add, by the tool's name. */
  drags = { ruler: (start) => this.ruler.start(start, this) };
  /** Functions that give more marks to draw. */
  markers = [];
  /** Called after each drawing. */
  drawn = null;
  #prefix;
  #pointer = null;
  #pixels;
  #written = {};

  /** `prefix` begins the ids of this pane's elements. */
  constructor(prefix, display) {
    this.#prefix = prefix;
    this.display = display;
    this.canvas = this.part("canvas");
    this.element = this.canvas.parentElement;
    this.viewport = new Viewport(this.canvas, () => this.#scene());
    followPointer(this.canvas, this);
  }

  part(name) {
    return $(this.#prefix + name);
  }

  redraw() {
    if (!this.element.hidden) this.viewport.redraw();
  }

  reset() {
    this.ruler.clear();
    this.viewport.resetView();
  }

  adjustWindow(dx, dy) {
    this.display.adjustWindow(this.plane.units, this.viewport.window, dx, dy);
  }

  hover(point) {
    this.#pointer = point;
    const { rows, columns, units } = this.plane;
    const [x, y] = point ? this.viewport.toSlice(point, this.plane).map(Math.floor) : [-1, -1];
    const value = x >= 0 && y >= 0 && x < columns && y < rows ? this.#pixels?.[y * columns + x] : undefined;
    const reading = units === "hounsfield" ? `${value} HU` : `Grey ${value}`;
    this.write("slice-probe", value === undefined || value === NO_VALUE ? [] : [`x ${x}  y ${y}`, reading]);
  }

  write(corner, parts) {
    const lines = parts.filter(Boolean);
    if (this.#written[corner] === lines.join("\n")) return;
    this.#written[corner] = lines.join("\n");
    fill(
      this.part(corner),
      lines.map((line) => el("span", {}, line)),
    );
  }

  #scene() {
    if (this.element.hidden) return null;
    const { plane, place, viewport } = this;
    const { pixels, heat, opacity, outlines, status, left, right } = this.content();
    const rulers = this.ruler.on(place);
    this.#pixels = pixels;
    if (pixels) viewport.window = this.display.windowFor(plane.units, pixels);
    const opacities = { lines: outlines, colour: OPACITY_COLOUR, thin: true };
    const drawn = () => {
      const { width, level } = viewport.window;
      this.write("slice-place", left);
      this.write("slice-finding", right);
      this.write("slice-window", [
        rulers.length > 0 && `Ruler ${rulers.at(-1).text}`,
        plane.units === "grey" && "A picture: no Hounsfield units",
        `Zoom ${Math.round(viewport.zoom * 100)}%`,
        pixels && `W ${Math.round(width)}  L ${Math.round(level)}`,
      ]);
      this.write("slice-status", [status]);
      this.hover(this.#pointer);
      this.canvas.dataset.shown = pixels ? place : "";
      this.drawn?.();
    };
    const marks = [opacities, ...this.markers.flatMap((marker) => marker()), ...rulers];
    return { slice: plane, pixels, heat, opacity, marks, drawn };
  }
}

/** A missing outline must never pass for a clear lung. */
export function opacityStatus(opacities) {
  if (opacities?.error) return `No opacity outline. ${opacities.error.message}`;
  return opacities?.waiting ? "Waiting for the opacity outline…" : null;
}

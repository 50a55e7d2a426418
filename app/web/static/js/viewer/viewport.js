// The canvas: one picture, its heat and its marks, under the reader's window, zoom and pan.

import { drawMark } from "./marks.js";
import { applyWindow } from "./windowing.js";

const ZOOM = { least: 0.25, most: 24 };
const MARGIN = 0.97;

export class Viewport {
  window = { width: 256, level: 128 };
  #canvas;
  #scene;
  #zoom = 1;
  #pan = [0, 0];
  #grey = document.createElement("canvas");
  #windowed = {};
  #frame = null;

  /** `scene()` gives {slice, pixels, heat: {picture, crop}, opacity, marks, drawn()}, or null for nothing. */
  constructor(canvas, scene) {
    this.#canvas = canvas;
    this.#scene = scene;
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }

  get zoom() {
    return this.#zoom;
  }

  /** Draws once before the next frame, however often it is called. */
  redraw() {
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = null;
      const scene = this.#scene();
      if (scene) this.#draw(scene);
    });
  }

  resetView() {
    [this.#zoom, this.#pan] = [1, [0, 0]];
    this.redraw();
  }

  panBy(dx, dy) {
    this.#pan = [this.#pan[0] + dx, this.#pan[1] + dy];
    this.redraw();
  }

  /** The point `about`, in the canvas's CSS pixels, stays where it is. */
  zoomBy(factor, about = this.#middle) {
    const zoom = Math.min(ZOOM.most, Math.max(ZOOM.least, this.#zoom * factor));
    const offset = about.map((at, axis) => at - this.#middle[axis]);
    this.#pan = this.#pan.map((pan, axis) => offset[axis] - ((offset[axis] - pan) * zoom) / this.#zoom);
    this.#zoom = zoom;
    this.redraw();
  }

  /** Bring a point of the slice to the middle, if zoom or pan has put it out of view. */
  reveal([x, y], slice) {
    const at = this.#placement(slice).transformPoint({ x, y });
    const [dx, dy] = [this.#middle[0] - at.x, this.#middle[1] - at.y];
    if (Math.abs(dx) > this.#middle[0] || Math.abs(dy) > this.#middle[1]) this.panBy(dx, dy);
  }

  /** From the canvas's CSS pixels to the slice's. */
  toSlice([x, y], slice) {
    const point = this.#placement(slice).inverse().transformPoint({ x, y });
    return [point.x, point.y];
  }

  get #middle() {
    return [this.#canvas.clientWidth / 2, this.#canvas.clientHeight / 2];
  }

  #placement({ rows, columns, spacing }) {
    const aspect = spacing ? spacing[0] / spacing[1] : 1;
    const [x, y] = this.#middle;
    const scale = this.#zoom * MARGIN * Math.min((2 * x) / columns, (2 * y) / (rows * aspect));
    return new DOMMatrix()
      .translate(x + this.#pan[0], y + this.#pan[1])
      .scale(scale, scale * aspect)
      .translate(-columns / 2, -rows / 2);
  }

  #greyPicture({ rows, columns }, pixels) {
    const last = this.#windowed;
    if (last.pixels !== pixels || last.window !== this.window) {
      const fits = last.image?.width === columns && last.image?.height === rows;
      if (!fits) Object.assign(this.#grey, { width: columns, height: rows });
      const image = fits ? last.image : new ImageData(columns, rows);
      applyWindow(pixels, this.window, image);
      this.#grey.getContext("2d").putImageData(image, 0, 0);
      this.#windowed = { pixels, window: this.window, image };
    }
    return this.#grey;
  }

  #draw({ slice, pixels, heat, opacity, marks, drawn }) {
    const canvas = this.#canvas;
    const [width, height] = this.#middle.map((half) => Math.round(2 * half * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d", { alpha: false });
    context.resetTransform();
    context.fillStyle = "#000";
    context.fillRect(0, 0, width, height);
    // Without its pixels a slice stays black: the last picture under this slice's number would mislead.
    if (pixels) {
      const [screen, placement] = [new DOMMatrix().scale(devicePixelRatio), this.#placement(slice)];
      context.setTransform(screen.multiply(placement));
      context.drawImage(this.#greyPicture(slice, pixels), 0, 0);
      if (heat) {
        const [top, left, rows, columns] = heat.crop;
        context.globalAlpha = opacity;
        context.drawImage(heat.picture, left, top, columns, rows);
        context.globalAlpha = 1;
      }
      context.setTransform(screen);
      for (const mark of marks) drawMark(context, mark, placement);
    }
    drawn();
  }
}

// The opacity along the scan, head at the top. It is also the scroll bar.

import { toneOf } from "../dom.js";
import { lungPercent } from "../words.js";

const GUTTER = 9; // On the left the model's key slices; on the right the reader's own.
const LEAST_SCALE = 10; // Percent. A trace of opacity must not fill the strip.
const SHORTEST_BAR = 2;

export class Strip {
  #track;
  #thumb;
  #canvas;
  #slices = [];
  #shares = [];
  #picked = [];

  constructor(track, goTo) {
    this.#track = track;
    this.#thumb = track.querySelector("i");
    this.#canvas = track.querySelector("canvas");
    const seek = ({ clientY }) => {
      const { top, height } = this.#canvas.getBoundingClientRect();
      goTo(Math.floor(((clientY - top) / height) * this.#slices.length));
    };
    track.addEventListener("pointerdown", (event) => {
      track.setPointerCapture(event.pointerId);
      seek(event);
    });
    track.addEventListener("pointermove", (event) => track.hasPointerCapture(event.pointerId) && seek(event));
    new ResizeObserver(() => this.#draw()).observe(this.#canvas);
  }

  /** A result from an earlier version has no opacities, so its bars are the probability of disease. */
  show({ slices, finding, model_hidden }, picked) {
    const most = Math.max(LEAST_SCALE, ...slices.map(({ opacity_percent }) => opacity_percent ?? 0));
    const share = ({ label, opacity_percent, probabilities }) =>
      !label ? 0 : finding ? opacity_percent / most : 1 - probabilities.HC;
    [this.#slices, this.#shares, this.#picked] = [slices, slices.map(share), picked];
    const meaning = finding
      ? `Opacity in each slice. A full bar is ${lungPercent(most)} of the slice's lung.`
      : "The probability of disease in each slice.";
    this.#track.title = model_hidden ? "" : meaning;
    this.#track.dataset.measured = Boolean(finding);
    this.#track.setAttribute("aria-valuemax", slices.length);
    this.#draw();
  }

  point(index) {
    this.#thumb.style.top = `${(100 * (index + 0.5)) / this.#slices.length}%`;
    this.#track.setAttribute("aria-valuenow", index + 1);
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    Object.assign(this.#canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const context = this.#canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    const [pitch, span] = [height / this.#slices.length, width - 2 * GUTTER];
    const lungs = [...this.#slices.entries()].filter(([, slice]) => slice.label);
    // A bar is never thinner than a pixel and lies over all the ground, so that a small focus shows in a long scan.
    const edge = (index) => Math.floor(index * pitch);
    const bar = (index, left, length) =>
      context.fillRect(left, edge(index), length, Math.max(1, edge(index + 1) - edge(index)));

    context.fillStyle = "#222c39";
    for (const [index] of lungs) bar(index, GUTTER, span);
    context.fillStyle = getComputedStyle(this.#track).color;
    for (const [index, share] of this.#shares.entries())
      if (share) bar(index, GUTTER, Math.max(SHORTEST_BAR, share * span));
    const arrow = (index, base, tip) => {
      const y = (index + 0.5) * pitch;
      context.fill(new Path2D(`M${base} ${y - 5}L${tip} ${y}L${base} ${y + 5}z`));
    };
    context.fillStyle = "#fff";
    for (const [index, { key }] of this.#slices.entries()) if (key) arrow(index, 1, GUTTER - 1);
    context.fillStyle = toneOf("HC");
    for (const index of this.#picked) arrow(index, width - 1, width - GUTTER + 1);
  }
}

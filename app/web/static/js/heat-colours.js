// Heat's colours, which the server puts on the page's legend.

import { $ } from "./dom.js";

const FULLY_OPAQUE_FROM = 128;

const rgb = $("legend")
  .dataset.colours.match(/../g)
  .map((pair) => parseInt(pair, 16));

// Colour fades in with heat, so a clear lung stays grey.
const table = new Uint32Array(
  Uint8ClampedArray.from({ length: 1024 }, (_, at) => {
    const [heat, channel] = [at >> 2, at & 3];
    return channel === 3 ? (255 * heat) / FULLY_OPAQUE_FROM : rgb[3 * heat + channel];
  }).buffer,
);

/** Colour the canvas's own grey picture, in which 0 is no heat and 255 the most. */
export function colourise(canvas) {
  const context = canvas.getContext("2d");
  const image = context.getImageData(0, 0, canvas.width, canvas.height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let at = 0; at < pixels.length; at++) pixels[at] = table[pixels[at] & 0xff];
  context.putImageData(image, 0, 0);
  return canvas;
}

$("legend")
  .querySelector("canvas")
  .getContext("2d")
  .putImageData(new ImageData(new Uint8ClampedArray(table.buffer), 256), 0, 0);

// The words in the image's corners.

import { $, el, fill } from "../dom.js";
import { probability } from "../words.js";

const lines = (id, ...parts) =>
  fill(
    $(id),
    parts.filter(Boolean).map((part) => el("span", {}, part)),
  );

export function showSlice({ record, index, loaded, picked, heatCaption }) {
  const slice = record.slices[index];
  const total = record.slices.length;
  const position = slice.position != null && `${slice.position.toFixed(1)} mm`;
  lines("slice-place", `Slice ${index + 1} / ${total}`, position, loaded < total && `${loaded} loaded`);
  const answer = slice.label
    ? `This slice: ${slice.label} ${probability(slice.probabilities[slice.label])}`
    : "No lung found in this slice";
  lines(
    "slice-finding",
    !record.model_hidden && answer,
    slice.key && "Key slice",
    picked && "Picked by you",
    heatCaption,
  );
  for (const id of ["right-marker", "left-marker"]) $(id).hidden = !record.oriented;
}

export function showWindow({ units }, { width, level }, zoom) {
  const picture = units === "grey" && "A picture: no Hounsfield units";
  lines(
    "slice-window",
    picture,
    `Zoom ${Math.round(zoom * 100)}%`,
    `W ${Math.round(width)}  L ${Math.round(level)}`,
  );
}

/** `point` is (x, y) in the slice's pixels. */
export function showProbe({ rows, columns, units }, pixels, point) {
  const [x, y] = point?.map(Math.floor) ?? [-1, -1];
  if (!pixels || x < 0 || y < 0 || x >= columns || y >= rows) return lines("slice-probe");
  const value = pixels[y * columns + x];
  lines("slice-probe", `x ${x}  y ${y}`, units === "hounsfield" ? `${value} HU` : `Grey ${value}`);
}

export function showStatus(text) {
  $("slice-status").textContent = text ?? "";
}

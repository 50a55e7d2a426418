// The model's opacities as outlines. They come as one run-length grid a slice, all at once.

import { api } from "./api.js";

/** A page that shows a case under another address gives it as `url`. */
export const caseUrl = (record) => record.url ?? `/cases/${record.id}`;

/** A result from an earlier version has no outlines, and a blind reader gets none. */
export const hasOpacities = (record) => Boolean(record.finding);

/** For each slice {crop, size, runs}, or null where it has no opacity. */
export const fetchOpacities = (record) => api("GET", `${caseUrl(record)}/masks`);

/** The closed borders of the set cells, as lists of (x, y) through the middles of the cells' sides. */
export function borders(cells, rows, columns) {
  const set = (x, y) => x >= 0 && y >= 0 && x < columns && y < rows && cells[y * columns + x];
  const walked = new Uint8Array(cells.length);
  const loops = [];
  for (let start = cells.indexOf(1); start >= 0; start = cells.indexOf(1, start + 1)) {
    if (walked[start] || cells[start - columns]) continue;
    // Walk along this cell's top, and on round the region with the outside at the left hand.
    let [x, y, dx, dy] = [start % columns, Math.floor(start / columns), 1, 0];
    const points = [];
    do {
      if (dx === 1) walked[y * columns + x] = 1;
      points.push([x + (1 + dy) / 2, y + (1 - dx) / 2]);
      if (!set(x + dx, y + dy)) [dx, dy] = [-dy, dx];
      else if (set(x + dx + dy, y + dy - dx)) [x, y, dx, dy] = [x + dx + dy, y + dy - dx, dy, -dx];
      else [x, y] = [x + dx, y + dy];
    } while (dx !== 1 || y * columns + x !== start);
    loops.push(points);
  }
  return loops;
}

/** A slice's outlines, in its own pixels. */
export function outlinesOf(grid) {
  if (!grid) return [];
  const { crop, size, runs } = grid;
  const [top, left, height, width] = crop;
  const cells = new Uint8Array(size * size);
  let at = 0;
  for (const [run, length] of runs.entries()) {
    if (run % 2) cells.fill(1, at, at + length);
    at += length;
  }
  const inSlice = ([x, y]) => [left + (x * width) / size, top + (y * height) / size];
  return borders(cells, size, size).map((loop) => loop.map(inSlice));
}

/** Write into `line` which pixels are opaque along one row of a slice, or else along one column. */
export function opacityAlong({ crop, size, runs }, isRow, place, line) {
  const [top, left, height, width] = crop;
  const [first, length, edge, depth] = isRow ? [left, width, top, height] : [top, height, left, width];
  const across = Math.floor(((place + 0.5 - edge) * size) / depth);
  if (across < 0 || across >= size) return;
  let [run, end] = [0, runs[0]];
  for (let pixel = 0; pixel < length; pixel++) {
    const along = Math.floor(((pixel + 0.5) * size) / length);
    const cell = isRow ? across * size + along : along * size + across;
    while (cell >= end) end += runs[++run];
    line[first + pixel] = run & 1;
  }
}

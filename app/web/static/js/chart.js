// A line chart and a confusion matrix, for the admin's pages.

import { el, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [560, 220, 46, 14, 10, 26];

const short = (value) => String(Number(value.toPrecision(3)));

/** `series` is [{name, points: [[x, y]]}], with y from zero up. */
export function lineChart({ title, series, xText = short, yText = short, yMax }) {
  const points = series.flatMap((line) => line.points);
  if (!points.length) return el("p", { className: "muted" }, "Nothing to draw yet.");
  const xs = points.map(([x]) => x);
  const [first, last] = [Math.min(...xs), Math.max(...xs)];
  const top = yMax ?? (Math.max(...points.map(([, y]) => y)) || 1);
  const across = (x) => LEFT + (first === last ? 0.5 : (x - first) / (last - first)) * (WIDTH - LEFT - RIGHT);
  const down = (y) => HEIGHT - BOTTOM - (y / top) * (HEIGHT - BOTTOM - TOP);

  const grid = [0, 0.25, 0.5, 0.75, 1].map((share) => [
    svg("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: down(share * top), y2: down(share * top) }),
    svg("text", { x: LEFT - 6, y: down(share * top) + 4, "text-anchor": "end" }, yText(share * top)),
  ]);
  const ends = (
    first === last
      ? [[first, "middle"]]
      : [
          [first, "start"],
          [last, "end"],
        ]
  ).map(([x, anchor]) => svg("text", { x: across(x), y: HEIGHT - 6, "text-anchor": anchor }, xText(x)));
  const lines = series.map(({ name, points }, index) =>
    svg(
      "g",
      { class: `series-${index % 4}` },
      svg("polyline", { points: points.map(([x, y]) => `${across(x)},${down(y)}`).join(" ") }),
      points.length <= 60 &&
        points.map(([x, y]) =>
          svg(
            "circle",
            { cx: across(x), cy: down(y), r: 3 },
            svg("title", {}, `${name}, ${xText(x)}: ${yText(y)}`),
          ),
        ),
    ),
  );
  const legend = series.map(({ name }, index) =>
    el("span", { className: `badge series-${index % 4}` }, name),
  );
  return el(
    "figure",
    { className: "chart stack tight" },
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title }, grid, ends, lines),
    el("figcaption", { className: "row" }, legend),
  );
}

/** `counts[row][column]`; a cell is tinted by its share of its row. */
export function confusionTable(counts, rowLabels, columnLabels, rowTitle, columnTitle) {
  const rows = rowLabels.map((truth, row) => {
    const total = counts[row].reduce((sum, number) => sum + number, 0);
    const cells = columnLabels.map((answer, column) => {
      const cell = el(
        "td",
        { className: truth === answer ? "info" : "warn" },
        counts[row][column].toLocaleString(),
      );
      cell.style.setProperty("--share", total ? counts[row][column] / total : 0);
      return cell;
    });
    return el("tr", {}, el("th", { scope: "row" }, truth), cells);
  });
  return el(
    "table",
    { className: "confusion" },
    el("caption", {}, `Rows: ${rowTitle}. Columns: ${columnTitle}.`),
    el(
      "thead",
      {},
      el(
        "tr",
        {},
        el("td"),
        columnLabels.map((label) => el("th", { scope: "col" }, label)),
      ),
    ),
    el("tbody", {}, rows),
  );
}

// A patient's other studies, as a list and as a plot over time, for the viewer and the report.

import { findingBadge, studyDate, studyDay } from "./case-words.js";
import { badge, el, svg } from "./dom.js";
import { lungPercent, millilitres } from "./words.js";

const PLOT = { width: 320, height: 96, left: 38, right: 10, top: 10, bottom: 20 };
const CHANGES = {
  earlier: "Change since then",
  later: "Change by then",
  unknown: "This scan minus that one",
};

export const priorName = ({ study_date, order }) =>
  [studyDate(study_date) || "No date", order === "later" && "(later)"].filter(Boolean).join(" ");

function changeLine(prior, record) {
  if (prior.change) return `${CHANGES[prior.order]}: ${prior.change.text}`;
  if (prior.model_hidden) return null;
  return prior.finding && record.finding
    ? "Not compared: both scans must measure the whole lungs."
    : "Not compared: run the older result again to measure it.";
}

/** Newest first. `title(prior)` and `action(prior)` give the two ends of an entry's first line. */
export function priorList(record, { title = priorName, action = () => null, most = Infinity } = {}) {
  const entry = (prior) =>
    el(
      "li",
      {},
      el("div", { className: "row" }, el("span", { className: "grow" }, title(prior)), action(prior)),
      el(
        "div",
        { className: "row" },
        prior.model_hidden ? badge("Vote on both scans to see") : findingBadge(prior),
        prior.finding !== "clear" && prior.opacity_ml > 0 && millilitres(prior.opacity_ml),
      ),
      el("p", { className: "change" }, changeLine(prior, record)),
    );
  return el("ul", { className: "plain priors" }, record.priors.toReversed().slice(0, most).map(entry));
}

/** The extent of the dated scans that can be compared. This scan's point is filled. */
export function priorPlot(record) {
  const own = { study_date: record.study_date, opacity_percent: record.extent?.percent, own: true };
  const of = (order) => record.priors.filter((prior) => prior.change && prior.order === order);
  const scans = [...of("earlier"), own, ...of("later")];
  if (scans.length < 2) return null;

  const { width, height, left, right, top, bottom } = PLOT;
  const [first, last] = [scans[0], scans.at(-1)].map(({ study_date }) => studyDay(study_date));
  const most = Math.max(1, Math.ceil(Math.max(...scans.map((scan) => scan.opacity_percent))));
  const share = (scan, at) =>
    last > first ? (studyDay(scan.study_date) - first) / (last - first) : at / (scans.length - 1);
  const down = (percent) => height - bottom - (percent / most) * (height - bottom - top);
  const points = scans.map((scan, at) => [
    left + share(scan, at) * (width - left - right),
    down(scan.opacity_percent),
  ]);
  const said = scans.map((scan) => `${studyDate(scan.study_date)}: ${lungPercent(scan.opacity_percent)}`);
  const level = (percent) => [
    svg("line", { x1: left, x2: width - right, y1: down(percent), y2: down(percent) }),
    svg("text", { x: left - 8, y: down(percent) + 4, "text-anchor": "end" }, `${percent}%`),
  ];
  const date = (at, anchor) =>
    svg("text", { x: points.at(at)[0], y: height - 3, "text-anchor": anchor }, studyDate(scans.at(at).study_date));
  const dot = ([cx, cy], at) =>
    svg("circle", { cx, cy, r: 4, class: scans[at].own ? "own" : "" }, svg("title", {}, said[at]));
  return svg(
    "svg",
    {
      class: "course",
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": `Opacity over time. ${said.join("; ")}`,
    },
    [0, most].map(level),
    svg("polyline", { points: points.join(" ") }),
    points.map(dot),
    date(0, "start"),
    date(-1, "end"),
  );
}

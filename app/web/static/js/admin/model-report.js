// One model version: where it came from, and how it compares with the serving model.

import { lineChart } from "../chart.js";
import { badge, el, fillTable, labelBadge } from "../dom.js";
import { count, percent, sentence, when } from "../words.js";

export const stateBadge = (state) => badge(sentence(state), { serving: "good", candidate: "info" }[state]);

export const curves = (all = []) =>
  all.map(({ title, series }) => {
    const lines = Object.entries(series).map(([name, points]) => ({ name, points }));
    return el("div", { className: "stack tight" }, el("h3", {}, title), lineChart({ title, series: lines, xText: (step) => `step ${step}` }));
  });

function table(title, headings, rows, emptyText) {
  const body = el("tbody");
  const head = el("thead", {}, el("tr", {}, headings.map((heading) => el("th", { scope: "col" }, heading))));
  const wrap = el("div", { className: "table-wrap", role: "region", "aria-label": title, tabIndex: 0 }, el("table", {}, head, body));
  fillTable(body, rows, emptyText);
  return [el("h3", {}, title), wrap];
}

const muted = (text) => el("span", { className: "muted" }, text);
const score = ({ value, low, high }) => [percent(value), " ", muted(`(${percent(low)} to ${percent(high)})`)];
const points = (share) => Math.round(share * 100).toLocaleString(undefined, { signDisplay: "exceptZero" });
const said = ({ label, needs_review }) => [label ? labelBadge(label) : "Refused", " ", needs_review && badge("Review", "warn")];

function scores({ classes, balanced_accuracy: overall, cases, missed, reviewed }) {
  const pair = (both) => (both ? [score(both.serving), score(both.candidate)] : [badge("Unchecked", "warn"), badge("Unchecked", "warn")]);
  return [
    ...classes.map((row) => [[labelBadge(row.label), row.label === "other" && " sent to review"], row.cases, ...pair(row.sensitivity)]),
    [el("strong", {}, "Balanced accuracy"), cases, ...pair(overall)],
    ["Ill, but called HC with no review", "", missed.serving, missed.candidate],
    ["Sent to review", "", reviewed.serving, reviewed.candidate],
  ];
}

function comparisonReport(comparison) {
  const { serving, candidate, gain } = comparison;
  const difference = (one) => [
    el("a", { href: `/ui/cases/${one.case_id}` }, `Case …${one.case_id.slice(-6)}`),
    labelBadge(one.truth),
    said(one.serving),
    said(one.candidate),
  ];
  const recall = (row) => [labelBadge(row.label), row.slices, percent(row.parent / row.slices), percent(row.candidate / row.slices)];
  const summary = `Compared with ${serving} on ${count(comparison.cases, "holdout case")} of ${count(comparison.patients, "patient")}.`;
  const change = gain && ` Change in balanced accuracy: ${points(gain.value)} points (${points(gain.low)} to ${points(gain.high)}).`;
  return [
    el("p", {}, summary, change),
    table("Sensitivity, with 95% intervals", ["Class", "Cases", serving, candidate], scores(comparison)),
    table("Cases on which they differ", ["Case", "Final label", serving, candidate], comparison.differences.map(difference), "None."),
    comparison.recall.length > 0 &&
      table("Right on remembered slices of the original training data", ["Class", "Slices", "Its parent", candidate], comparison.recall.map(recall)),
  ];
}

function verdict({ state, objections }) {
  if (state === "serving") return null;
  if (!objections.length) return el("p", { className: "banner good" }, "It may be promoted: it did no worse on the holdout.");
  return objections.map(({ reason }) => el("p", { className: "banner warn" }, reason.replaceAll("`", "")));
}

export function versionReport(model, actions) {
  const { curves: drawn, ...figures } = model.scores;
  const facts = {
    Entered: `${sentence(model.origin)}, ${when(model.created_at)}`,
    Parent: model.parent ?? "None",
    "Learnt from": `${count(model.data.slices, "slice")} of ${count(model.data.patients, "patient")}`,
  };
  const record = JSON.stringify({ data: model.data, recipe: model.recipe, scores: figures }, null, 2);
  return [
    el("div", { className: "row" }, el("h2", {}, model.version), el("span", { className: "grow" }, stateBadge(model.state)), actions),
    verdict(model),
    el("dl", { className: "facts" }, Object.entries(facts).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)])),
    model.comparison && comparisonReport(model.comparison),
    drawn && el("div", { className: "columns" }, curves(drawn)),
    el("details", {}, el("summary", {}, "Data, recipe and scores in full"), el("pre", { className: "written" }, record)),
  ];
}

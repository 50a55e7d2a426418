// One model version: where it came from, and how it compares with the serving model.

import { findingBadge, shortId } from "../case-words.js";
import { lineChart } from "../chart.js";
import { badge, el, fillTable, labelBadge } from "../dom.js";
import { count, labelName, percent, sentence, when } from "../words.js";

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

function said({ label, finding, differential }) {
  if (!label) return "Refused";
  const names = differential.length > 0 && el("div", { className: "muted" }, differential.map(labelName).join(", "));
  return [finding && findingBadge({ finding }), " ", labelBadge(label), names];
}

function figures(title, { classes, balanced_accuracy: overall, gain, cases, missed, false_alarms, ruled_out }) {
  const pair = (both) => (both ? [score(both.serving), score(both.candidate)] : [badge("Unchecked", "warn"), badge("Unchecked", "warn")]);
  const errors = (name, { serving, candidate }) => [name, serving, candidate];
  const rows = [
    errors(el("strong", {}, "Ill, but called clear"), missed),
    errors("Healthy, but not called clear", false_alarms),
    errors("Disease not in the differential", ruled_out),
    ...classes.map((row) => [
      [labelBadge(row.label), " ", muted(`${row.label === "other" ? "flagged" : "named"}, of ${row.cases}`)],
      ...pair(row.sensitivity),
    ]),
    [el("strong", {}, "Balanced accuracy"), ...pair(overall)],
  ];
  return [
    table(`${title}: ${count(cases, "case")}`, ["Measure", "Serving", "This version"], rows),
    gain && el("p", {}, `Change in balanced accuracy: ${points(gain.value)} points (${points(gain.low)} to ${points(gain.high)}).`),
  ];
}

function byEvidence(comparison) {
  const parts = [
    ["Independent labels (laboratory, imported or blind)", comparison.independent],
    ["Labels given with the model in view, which favour it", comparison.model_in_view],
  ].filter(([, part]) => part);
  return (parts.length === 1 ? parts : [["The whole holdout", comparison], ...parts]).map((part) => figures(...part));
}

function comparisonReport(comparison) {
  const { serving, outlines, deleted } = comparison;
  const difference = (one) => [
    el("a", { href: `/ui/cases/${one.case_id}` }, `Case ${shortId(one.case_id)}`),
    labelBadge(one.truth),
    said(one.serving),
    said(one.candidate),
  ];
  const recall = (row) => [labelBadge(row.label), row.slices, percent(row.parent / row.slices), percent(row.candidate / row.slices)];
  const holdout = `${count(comparison.cases, "holdout case")} of ${count(comparison.patients, "patient")}`;
  const gone = `${serving} learnt from ${count(deleted, "case")} that retention or an admin has since deleted.`;
  const dice = outlines && `${outlines.serving.toFixed(2)} for the serving model, and ${outlines.candidate.toFixed(2)} for this version`;
  return [
    el("p", {}, `Compared with ${serving} on ${holdout}. Brackets hold 95% intervals.`),
    deleted > 0 && el("p", { className: "banner warn" }, `${gone} A new retraining can't learn from deleted cases.`),
    byEvidence(comparison),
    dice && el("p", {}, `Overlap with readers' outlines (Dice), on ${count(outlines.patients, "patient")}: ${dice}.`),
    table("Cases on which they differ", ["Case", "Final label", "Serving", "This version"], comparison.differences.map(difference), "None."),
    comparison.recall.length > 0 &&
      table("Right on validation slices of the original data", ["Class", "Slices", "Its parent", "This version"], comparison.recall.map(recall)),
  ];
}

function gateBanners({ state, objections }) {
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
    el("div", { className: "row" }, el("h2", {}, model.version), stateBadge(model.state), el("span", { className: "grow" }), el("span", { className: "row" }, actions)),
    gateBanners(model),
    el("dl", { className: "facts" }, Object.entries(facts).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)])),
    model.comparison && comparisonReport(model.comparison),
    drawn && el("div", { className: "columns" }, curves(drawn)),
    el("details", {}, el("summary", {}, "Data, recipe and scores in full"), el("pre", { className: "written" }, record)),
  ];
}

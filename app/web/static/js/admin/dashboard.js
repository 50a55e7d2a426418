// The model against the consensus, agreement between readers, and turnaround.

import { load } from "../actions.js";
import { api } from "../api.js";
import { confusionTable, lineChart } from "../chart.js";
import { $, el, fill, fillTable, onChoice, press } from "../dom.js";
import { share } from "../validation/scores.js";
import { count, percent } from "../words.js";

const WAITS = {
  to_answer: "The model's answer",
  to_first_vote: "The first vote",
  to_final: "The final label",
};

const stat = (figure, words) =>
  el("p", { className: "stat" }, el("strong", {}, figure.toLocaleString()), el("span", {}, words));
const KINDS = { independent: "Independent", model_in_view: "Model in view" };
const kappa = (value) => value?.toFixed(2) ?? "–";
const startOf = (month) => Date.parse(`${month}-01`);
const monthName = (time) =>
  new Date(time).toLocaleDateString(undefined, { month: "short", year: "numeric", timeZone: "UTC" });

/** A wait is rounded up, never down: 1 h 55 min must not pass for 1 h. */
function atMost(seconds) {
  if (seconds == null) return "–";
  if (seconds <= 59) return `${Math.max(0, Math.ceil(seconds))} s`;
  const [minutes, hours] = [Math.ceil(seconds / 60), Math.ceil(seconds / 3600)];
  const parts = hours < 48 ? [[Math.floor(minutes / 60), "h"], [minutes % 60, "min"]] : [[Math.floor(hours / 24), "days"], [hours % 24, "h"]];
  return parts.filter(([number]) => number).map((part) => part.join(" ")).join(" ");
}

const agreeing = ({ agreed, cases }, noun, rest = "") =>
  stat(share(cases ? agreed / cases : null), `the model was right on ${agreed.toLocaleString()} of ${count(cases, noun)}${rest}`);

function showComparison(figures) {
  const { labels, model_labels, months } = figures;
  const matrix = () => {
    const { confusion } = (months.find(({ month }) => month === $("month").value) ?? figures)[$("kind").value];
    fill($("confusion"), confusionTable(confusion, labels, model_labels, "the final label", "the model's answer"));
  };
  const options = months
    .toReversed()
    .map(({ month }) => el("option", { value: month }, monthName(startOf(month))));
  fill($("month"), el("option", { value: "" }, "The whole period"), options);
  $("kind").value = figures.independent.cases || !figures.final ? "independent" : "model_in_view";
  $("month").onchange = $("kind").onchange = matrix;
  matrix();
  const series = Object.entries(KINDS).map(([kind, name]) => ({
    name,
    points: months.filter((one) => one[kind].cases).map((one) => [startOf(one.month), one[kind].agreed / one[kind].cases]),
  }));
  const title = "How often the model was right, by month";
  fill($("trend"), lineChart({ title, series, xText: monthName, yText: percent, yMax: 1 }));
}

function show(figures) {
  const { cases, states, agreement, readers, turnaround, feedback } = figures;
  fill(
    $("stats"),
    stat(cases, "cases, without samples"),
    stat(states.pending, "await votes"),
    stat(states.needs_senior, "need a senior"),
    stat(states.disputed, "disputed"),
    agreeing(figures.independent, "independent label"),
    agreeing(figures.model_in_view, "label", " given with it in view"),
    stat(figures.independent.missed + figures.model_in_view.missed, "ill, and passed as healthy with no flag"),
    stat(kappa(agreement.kappa), `Fleiss' kappa, ${count(agreement.pairs, "pair")} of votes`),
  );
  showComparison(figures);
  const pair = (two) => [
    `${two.first} and ${two.second}`,
    two.pairs,
    percent(two.observed),
    kappa(two.kappa),
  ];
  fillTable($("readers"), readers.map(pair), "No case has two independent votes yet.");
  const wait = ([name, words]) => [
    words,
    turnaround[name].cases,
    atMost(turnaround[name].median_seconds),
    atMost(turnaround[name].p90_seconds),
    turnaround[name].not_reached,
  ];
  fillTable($("turnaround"), Object.entries(WAITS).map(wait));
  fill(
    $("feedback"),
    stat(feedback.right, "answers called right"),
    stat(feedback.wrong, "answers called wrong"),
    stat(feedback.helped, "heatmaps helped"),
    stat(feedback.misled, "heatmaps misled"),
  );
}

let period;

function choose(days) {
  press($("period"), (period = days));
  load(async () => {
    const figures = await api("GET", days ? `/admin/statistics?days=${days}` : "/admin/statistics");
    if (days === period) show(figures);
  });
}

onChoice($("period"), choose);
choose("");

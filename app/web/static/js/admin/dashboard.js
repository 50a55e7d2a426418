// The model against the consensus, agreement between readers, and turnaround.

import { load } from "../actions.js";
import { api } from "../api.js";
import { confusionTable, lineChart } from "../chart.js";
import { $, el, fill, fillTable, onChoice, press } from "../dom.js";
import { count, duration, percent } from "../words.js";

const WAITS = {
  to_answer: "The model's answer",
  to_first_vote: "The first vote",
  to_final: "The final label",
};

const stat = (figure, words) =>
  el("p", { className: "stat" }, el("strong", {}, figure.toLocaleString()), el("span", {}, words));
const share = (part, whole) => percent(whole ? part / whole : null);
const kappa = (value) => value?.toFixed(2) ?? "–";
const startOf = (month) => Date.parse(`${month}-01`);
const monthName = (time) =>
  new Date(time).toLocaleDateString(undefined, { month: "short", year: "numeric", timeZone: "UTC" });

function showComparison({ labels, model_labels, confusion, months }) {
  const matrix = () => {
    const counts = months.find(({ month }) => month === $("month").value)?.confusion ?? confusion;
    fill(
      $("confusion"),
      confusionTable(counts, labels, model_labels, "the final label", "the model's answer"),
    );
  };
  const options = months
    .toReversed()
    .map(({ month }) => el("option", { value: month }, monthName(startOf(month))));
  fill($("month"), el("option", { value: "" }, "The whole period"), options);
  $("month").onchange = matrix;
  matrix();
  const points = months.map(({ month, agreed, cases }) => [startOf(month), agreed / cases]);
  const series = [{ name: "Final labels that the model gave too", points }];
  fill(
    $("trend"),
    lineChart({
      title: "Agreement with the consensus, by month",
      series,
      xText: monthName,
      yText: percent,
      yMax: 1,
    }),
  );
}

function show(figures) {
  const { cases, states, final, agreed, agreement, readers, turnaround, feedback } = figures;
  fill(
    $("stats"),
    stat(cases, "cases, without samples"),
    stat(states.pending, "await votes"),
    stat(states.needs_senior, "need a senior"),
    stat(states.disputed, "disputed"),
    stat(share(agreed, final), `of ${count(final, "final label")} match the model`),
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
    duration(turnaround[name].median_seconds),
    duration(turnaround[name].p90_seconds),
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

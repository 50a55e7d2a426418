// The model's answer in plain words, for the viewer and the report.

import { el, labelBadge } from "./dom.js";
import { count, labelName, LABELS, probability } from "./words.js";

function membersSummary({ members, label, majority_vote }) {
  const agreeing = members.filter((member) => member.label === label).length;
  if (agreeing === members.length)
    return agreeing === 1 ? "One network gave this answer" : `All ${agreeing} networks agree`;
  const majority = majority_vote === label ? "" : `; their majority vote is ${majority_vote}`;
  return `${agreeing} of ${count(members.length, "network")} ${agreeing === 1 ? "says" : "say"} ${label}${majority}`;
}

function members(record, open) {
  const line = ({ member, label, probabilities }) =>
    el(
      "li",
      { className: "row" },
      el("span", { className: "grow" }, member),
      labelBadge(label),
      probability(probabilities[label]),
    );
  return el(
    "details",
    { className: "members", open },
    el("summary", {}, membersSummary(record)),
    el("ul", { className: "plain fine" }, record.members.map(line)),
    el(
      "p",
      { className: "fine" },
      `The answer combines their probabilities. Majority vote: ${record.majority_vote}. Model ${record.model}.`,
    ),
  );
}

export function finding(record, { unfolded = false } = {}) {
  if (record.model_hidden)
    return el("p", { className: "banner" }, "This site shows the model's answer once you have voted.");
  const { label, probabilities, needs_review, review_reasons } = record;
  const odds = LABELS.map((name) => [
    el("span", { title: labelName(name) }, name),
    el("progress", {
      value: probabilities[name],
      "data-label": name,
      "aria-label": `Probability of ${name}`,
    }),
    el("span", {}, probability(probabilities[name])),
  ]);
  const meaning =
    label === "HC"
      ? `${labelName(label)} (COVID-19, CAP, SPT). That does not rule out other disease.`
      : labelName(label);
  const reasons = el(
    "ul",
    {},
    review_reasons.map(({ reason }) => el("li", {}, reason)),
  );
  return [
    el(
      "p",
      { className: "answer", "data-label": label },
      el("strong", {}, label),
      el("span", {}, probability(probabilities[label])),
    ),
    el("p", { className: "meaning" }, meaning),
    needs_review && el("div", { className: "banner warn review" }, el("strong", {}, "Needs review"), reasons),
    el("div", { className: "odds" }, odds),
    members(record, unfolded),
  ];
}

/** The disease that the heatmap explains at first: the answer, or for HC the likeliest disease. */
export function explained({ label, probabilities }) {
  return label === "HC"
    ? LABELS.slice(0, 3).reduce((best, name) => (probabilities[name] > probabilities[best] ? name : best))
    : label;
}

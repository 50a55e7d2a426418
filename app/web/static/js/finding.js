// The model's answer, part by part, for the viewer and the report. Its sentences come from the server.

import { findingTone } from "./case-words.js";
import { el, labelBadge } from "./dom.js";
import { DISEASES, labelName, LABELS, lungPercent, millilitres, probability, sentence } from "./words.js";

const ZONES = ["upper", "middle", "lower"];

export const hiddenAnswer = () =>
  el("p", { className: "banner" }, "The model's answer shows once you have voted.");

/** Whether the lungs are abnormal and how much, and then what it could be. */
export const lead = ({ finding, headline, impression }) => [
  el("p", { className: `answer ${findingTone(finding)}` }, el("strong", {}, headline)),
  impression && el("p", { className: "impression" }, impression),
];

export const review = ({ needs_review, review_reasons }) =>
  needs_review &&
  el(
    "div",
    { className: "banner warn review" },
    el("strong", {}, "Needs review"),
    el(
      "ul",
      {},
      review_reasons.map(({ reason }) => el("li", {}, reason)),
    ),
  );

/** A table of percents by side and zone, as far as the scan gives them. */
export function extentTable({ extent }) {
  if (!extent?.percent || !extent.right || !extent.left) return null;
  const zones = ZONES.filter((zone) => extent.right[zone] != null || extent.left[zone] != null);
  const volumes = extent.opacity_ml != null;
  const small = (text) => text.replace("under ", "<");
  const line = (side) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, sentence(side)),
      el("td", {}, small(lungPercent(extent[side].percent))),
      volumes && el("td", {}, small(millilitres(extent[side].opacity_ml))),
      zones.map((zone) => el("td", {}, small(lungPercent(extent[side][zone])))),
    );
  const headings = ["Lung", "Opacity", volumes && "Volume", ...zones.map(sentence)].filter(Boolean);
  const heading = (text) => el("th", { scope: "col" }, text);
  return el(
    "table",
    { className: "extent", "aria-label": "Opacity by side and zone" },
    el("thead", {}, el("tr", {}, headings.map(heading))),
    el("tbody", {}, line("right"), line("left")),
  );
}

export function volumes({ extent }) {
  const known = [
    ["Ground glass", extent?.percent ? extent.ground_glass_ml : null],
    ["Consolidation", extent?.percent ? extent.consolidation_ml : null],
    ["Both lungs", extent?.lung_ml],
  ].filter(([, value]) => value != null);
  const fact = ([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, millilitres(value)));
  return known.length > 0 && el("dl", { className: "volumes" }, known.map(fact));
}

/** Where it is, how large, and on which slice. */
export function lesionCells({ side, zone, diameter_mm, ml, slice }) {
  const place = [side, zone, zone ? "zone" : side && "lung"].filter(Boolean).join(" ");
  const size = [diameter_mm != null && `${Math.round(diameter_mm)} mm`, ml != null && millilitres(ml)];
  return [
    el("span", { className: "grow" }, sentence(place || "opacity")),
    el("span", {}, size.filter(Boolean).join(", ")),
    el("span", { className: "muted" }, `Slice ${slice + 1}`),
  ];
}

/** The classifier's own figures. They are folded away, since they can be sure and wrong at another hospital. */
export function classifier({ probabilities, members, majority_vote, model }, open) {
  const odds = LABELS.map((label) => [
    el("span", {}, labelName(label)),
    el("progress", {
      value: probabilities[label],
      "data-label": label,
      "aria-label": `Probability of ${labelName(label)}`,
    }),
    el("span", {}, probability(probabilities[label])),
  ]);
  const member = ({ member, label, probabilities }) =>
    el(
      "li",
      { className: "row" },
      el("span", { className: "grow" }, member),
      labelBadge(label),
      probability(probabilities[label]),
    );
  const caution = `It chooses among these four only, so "${labelName("HC")}" does not rule out other disease.`;
  return el(
    "details",
    { className: "members", open },
    el("summary", {}, "The classifier's probabilities"),
    el("div", { className: "odds" }, odds),
    el("p", { className: "fine" }, caution),
    el("ul", { className: "plain fine" }, members.map(member)),
    el("p", { className: "fine" }, `Majority vote: ${labelName(majority_vote)}. Model ${model}.`),
  );
}

/** The disease that the heatmap explains at first: the answer, or for HC the likeliest disease. */
export function explained({ label, probabilities }) {
  return label === "HC"
    ? DISEASES.reduce((best, name) => (probabilities[name] > probabilities[best] ? name : best))
    : label;
}

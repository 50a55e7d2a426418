// A case on paper. An ordinary one fits on one sheet, and a long one loses nothing.

import { load } from "./actions.js";
import { api } from "./api.js";
import { patientName, sliceThickness, studyDate } from "./case-words.js";
import { $, el, fill, svg } from "./dom.js";
import { explained, extentTable, hiddenAnswer, lead, lesionCells, review, volumes } from "./finding.js";
import "./heat-colours.js";
import { fetchOpacities, hasOpacities, outlinesOf } from "./opacities.js";
import { priorList, priorPlot } from "./priors.js";
import { readers } from "./readers.js";
import { count, labelName, when } from "./words.js";

const PRIORS_LISTED = 2;
const BASES = { confirmation: "A confirmed diagnosis.", settlement: "Settled by a senior." };

function showPatient(record) {
  const series = [record.series_description, count(record.slices.length, "slice"), sliceThickness(record)];
  const name = patientName(record) + (record.synthetic ? " (synthetic)" : "");
  const facts = {
    Patient: name,
    "Patient ID": record.patient_id,
    "Age and sex": [record.age, record.sex].filter(Boolean).join(", "),
    Accession: record.accession,
    "Study date": studyDate(record.study_date),
    Series: series.filter(Boolean).join(", "),
  };
  fill(
    $("patient"),
    Object.entries(facts).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value || "–")]),
  );
  const sheet = [name, record.patient_id, `Case ${record.id}`, `Model ${record.model}`];
  fill($("whose"), [...new Set(sheet)].filter(Boolean).join(" · "));
}

function showFinalLabel({ consensus: { label }, reading }) {
  $("final").hidden = !label;
  fill(
    $("final"),
    label && el("strong", { "data-label": label }, `Final label: ${labelName(label)}`),
    el("span", { className: "muted" }, BASES[reading.basis] ?? "By the readers' votes."),
  );
}

function showAnswer(record) {
  if (record.model_hidden) return fill($("finding"), hiddenAnswer());
  const lesion = (one) => el("li", { className: "row" }, lesionCells(one));
  // The lead has said the rest of the summary.
  const rest = record.finding === "clear" ? record.comparison : record.summary?.replace(record.impression, "");
  const words = [el("p", {}, rest), review(record)];
  const figures = [
    extentTable(record),
    volumes(record),
    record.lesions?.length > 0 &&
      el("ul", { className: "plain lesions", "aria-label": "Largest lesions" }, record.lesions.map(lesion)),
  ];
  const column = (parts) => el("div", { className: "stack tight" }, parts);
  fill($("finding"), lead(record), el("div", { className: "halves" }, column(words), column(figures)));
}

function showPriors(record) {
  const leftOut = record.priors.length - PRIORS_LISTED;
  $("priors").hidden = !record.priors.length;
  fill(
    $("priors"),
    el("h2", {}, "Earlier scans"),
    priorList(record, { most: PRIORS_LISTED }),
    leftOut > 0 && el("p", { className: "fine" }, `The viewer lists ${leftOut} more.`),
    priorPlot(record),
  );
}

function plate(record, index, grid) {
  const { image_url, overlay_url, rows, columns, spacing } = record.slices[index];
  const name = `Slice ${index + 1} of ${record.slices.length}`;
  const framed = (...layers) => {
    const picture = el("div", {}, layers);
    picture.style.setProperty("--aspect", (columns / rows) * (spacing ? spacing[1] / spacing[0] : 1));
    return el("div", { className: "frame" }, picture);
  };
  const outlines = svg(
    "svg",
    { viewBox: `0 0 ${columns} ${rows}`, preserveAspectRatio: "none", "aria-hidden": true },
    outlinesOf(grid).map((loop) => svg("polygon", { points: loop.join(" ") })),
  );
  return el(
    "figure",
    {},
    framed(el("img", { src: image_url, alt: name }), outlines),
    framed(el("img", { src: overlay_url, alt: `${name} with its heatmap` })),
    el("figcaption", { className: "fine" }, name),
  );
}

async function showKeySlices(record) {
  $("key-slices").hidden = record.model_hidden;
  if (record.model_hidden) return;
  const grids = hasOpacities(record) ? await fetchOpacities(record) : [];
  const notes = [
    hasOpacities(record) && "Opacities are outlined.",
    `Heat: ${labelName(explained(record))}.`,
    record.oriented && "The patient's right is at the left.",
  ];
  fill($("key-note"), notes.filter(Boolean).join(" "));
  fill(
    $("plates"),
    record.key_slices.toSorted((a, b) => a - b).map((index) => plate(record, index, grids[index])),
  );
}

load(async () => {
  const record = await api("GET", `/cases/${$("report").dataset.case}`);
  fill($("printed"), `As of ${when(new Date())}`);
  showPatient(record);
  showFinalLabel(record);
  showAnswer(record);
  fill($("readers"), readers(record, { brief: true }));
  showPriors(record);
  await showKeySlices(record);
  $("report").hidden = false;
  // Printing too soon would leave the pictures out.
  await Promise.allSettled([...$("plates").querySelectorAll("img")].map((image) => image.decode()));
  $("print").disabled = false;
});

$("print").addEventListener("click", () => print());

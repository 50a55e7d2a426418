// A case on one printed page.

import { load } from "./actions.js";
import { api } from "./api.js";
import { patientName, studyDate } from "./case-words.js";
import { $, el, fill } from "./dom.js";
import { explained, finding } from "./finding.js";
import "./heat-colours.js";
import { readers } from "./readers.js";
import { count, when } from "./words.js";

function plate(record, index) {
  const { image_url, overlay_url } = record.slices[index];
  const name = `Slice ${index + 1} of ${record.slices.length}`;
  const pictures = [
    el("img", { src: image_url, alt: name }),
    el("img", { src: overlay_url, alt: `${name} with its heatmap` }),
  ];
  return el("figure", {}, pictures, el("figcaption", { className: "fine" }, name));
}

load(async () => {
  const record = await api("GET", `/cases/${$("report").dataset.case}`);
  const facts = {
    Patient: patientName(record) + (record.synthetic ? " (synthetic)" : ""),
    "Patient ID": record.patient_id,
    Accession: record.accession,
    "Study date": studyDate(record.study_date),
    Series: [record.series_description, count(record.slices.length, "slice")].filter(Boolean).join(", "),
    Case: record.id,
  };
  fill(
    $("patient"),
    Object.entries(facts).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value || "–")]),
  );
  fill($("printed"), `As of ${when(new Date())}`);
  fill($("finding"), finding(record, { unfolded: true }));
  fill($("readers"), readers(record, { brief: true }));
  $("key-slices").hidden = record.model_hidden;
  if (!record.model_hidden) {
    fill(
      $("key-title"),
      `Key slices, with the evidence for ${explained(record)}${record.oriented ? " (patient's right at the left)" : ""}`,
    );
    fill(
      $("plates"),
      record.key_slices.toSorted((a, b) => a - b).map((index) => plate(record, index)),
    );
  }
  $("report").hidden = false;
});

$("print").addEventListener("click", () => print());

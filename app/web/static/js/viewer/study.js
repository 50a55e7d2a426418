// The rail beside the image: the patient, the study's other series, and the key slices.

import { findingBadge, patientName, sliceThickness, studyDate } from "../case-words.js";
import { $, badge, el, fill, press } from "../dom.js";
import { count } from "../words.js";

function showPatient(record) {
  const facts = {
    ID: record.patient_id,
    Age: record.age,
    Sex: record.sex,
    Accession: record.accession,
    Reference: record.reference,
    Date: studyDate(record.study_date),
    Series: record.series_description,
    Slices: record.slice_thickness && `${record.slices.length}, ${sliceThickness(record)}`,
    File: !record.patient_id && !record.patient_name && record.slices[0].file,
  };
  const known = Object.entries(facts).filter(([, value]) => value);
  fill(
    $("patient"),
    el("h1", { className: "written" }, patientName(record)),
    el(
      "p",
      { className: "row" },
      record.synthetic && badge("Synthetic sample", "info"),
      record.finding && el("span", { className: "at-a-glance" }, findingBadge({ ...record, opacity_percent: record.extent.percent })),
    ),
    el(
      "dl",
      {},
      known.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value))),
    ),
  );
}

function showSeries({ other_series }) {
  const link = ({ id, series_description, slice_count }) =>
    el(
      "a",
      { className: "series", href: `/ui/cases/${id}` },
      series_description || "Unnamed series",
      el("span", { className: "fine" }, count(slice_count, "slice")),
    );
  $("series").hidden = !other_series.length;
  fill($("series"), el("h2", {}, "Other series"), other_series.map(link));
}

export function showStudy(openCase, viewer) {
  openCase.watch(showPatient);
  showSeries(openCase.record);
  let listed;
  openCase.watch(({ key_slices, slices, result_id: result }) => {
    const keys = slices.length > 1 ? (key_slices ?? []).toSorted((a, b) => a - b) : [];
    if (listed === `${result} ${keys}`) return;
    listed = `${result} ${keys}`;
    const thumbnail = (index) =>
      el(
        "button",
        {
          type: "button",
          value: index,
          onclick: () => viewer.goTo(index),
          "aria-label": `Key slice ${index + 1}`,
        },
        el("img", { src: `${slices[index].overlay_url}?${new URLSearchParams({ result })}`, alt: "" }),
        el("span", {}, index + 1),
      );
    $("key-slices").hidden = !keys.length;
    fill(
      $("key-slices"),
      el("h2", {}, "Key slices"),
      el("div", { className: "thumbnails" }, keys.map(thumbnail)),
    );
    press($("key-slices"), String(viewer.index));
  });
  viewer.watch((index) => press($("key-slices"), String(index)));
}

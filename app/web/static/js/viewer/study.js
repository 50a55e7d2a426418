// The rail beside the image: the patient, the study's other series, and the key slices.

import { patientName, studyDate } from "../case-words.js";
import { $, badge, el, fill, press } from "../dom.js";
import { count } from "../words.js";

function showPatient(record) {
  const facts = {
    ID: record.patient_id,
    Accession: record.accession,
    Date: studyDate(record.study_date),
    Series: record.series_description,
    File: !record.patient_id && !record.patient_name && record.slices[0].file,
  };
  const known = Object.entries(facts).filter(([, value]) => value);
  fill(
    $("patient"),
    el("h1", { className: "written" }, patientName(record)),
    record.synthetic && el("p", {}, badge("Synthetic sample", "info")),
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
  showPatient(openCase.record);
  showSeries(openCase.record);
  let listed;
  openCase.watch(({ key_slices, slices, model }) => {
    const keys = slices.length > 1 ? (key_slices ?? []).toSorted((a, b) => a - b) : [];
    if (listed === `${model} ${keys}`) return;
    listed = `${model} ${keys}`;
    const thumbnail = (index) =>
      el(
        "button",
        {
          type: "button",
          value: index,
          onclick: () => viewer.goTo(index),
          "aria-label": `Key slice ${index + 1}`,
        },
        el("img", { src: `${slices[index].overlay_url}?${new URLSearchParams({ model })}`, alt: "" }),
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

// A case's details and vote state, worded alike on the worklist, in the viewer and on the report.

import { badge, labelBadge } from "./dom.js";
import { labelName, lungPercent } from "./words.js";

const FINDINGS = {
  clear: ["Clear", "good"],
  unsure: ["Possibly abnormal", "warn"],
  abnormal: ["Abnormal", "bad"],
};

const STATES = {
  pending: ["Awaiting votes", ""],
  needs_senior: ["Needs a senior", "warn"],
  disputed: ["Disputed", "bad"],
  final: ["Final", "good"],
};

/** DICOM writes Family^Given^Middle, with other scripts after "=". */
export function patientName({ patient_name, patient_id, reference, file_name, synthetic }) {
  const scripts = (patient_name ?? "").split("=").map((written) => {
    const [family, ...rest] = written.split("^").filter(Boolean);
    return [family, rest.join(" ")].filter(Boolean).join(", ");
  });
  const name = scripts.filter(Boolean).join(" / ");
  return name || patient_id || reference || file_name || (synthetic ? "Phantom" : "Unnamed patient");
}

/** A Date, or null where the header's date is missing or malformed. */
export function studyDay(date) {
  const [, year, month, day] = date?.trim().match(/^(\d{4})[-.]?(0[1-9]|1[0-2])[-.]?([0-3]\d)$/) ?? [];
  return year ? new Date(year, month - 1, day) : null;
}

/** One form in every locale, since the worklist is searched by the date as it is shown. */
export function studyDate(date) {
  const day = studyDay(date);
  return day ? `${day.getDate()} ${day.toLocaleDateString("en-US", { month: "short" })} ${day.getFullYear()}` : date;
}

export const sliceThickness = ({ slice_thickness }) =>
  slice_thickness && `${Number(slice_thickness.toFixed(3))} mm thick`;

export const consensusBadges = ({ state, label }) => [badge(...STATES[state]), label && labelBadge(label)];

/** The class that colours a finding. An older result has no finding, and no colour. */
export const findingTone = (finding) => FINDINGS[finding]?.[1] ?? "";

/** The finding and the extent where the server's `headline` is too long: "Abnormal · 12%". */
export function findingBadge({ finding, opacity_percent }) {
  const [name, tone] = FINDINGS[finding] ?? ["Not measured", ""];
  return badge(finding !== "clear" && opacity_percent ? `${name} · ${lungPercent(opacity_percent)}` : name, tone);
}

/** Ids begin with the time, so it is their ends that differ. */
export const shortId = (id) => id.slice(-8);

export const voteName = (label) => (label === "pass" ? "Pass" : labelName(label));

/** Readers count slices from one. */
export const sliceNumbers = (indices) =>
  `${indices.length === 1 ? "slice" : "slices"} ${indices.map((index) => index + 1).join(", ")}`;

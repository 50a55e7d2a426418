// Numbers, times and labels in the words that a page shows.

const NAMES = JSON.parse(document.querySelector("meta[name=names]").content);

export const LABELS = ["COVID-19", "CAP", "SPT", "HC"];
export const DISEASES = LABELS.slice(0, 3);

/** What readers see for a code, from `drapnet.wording.NAMES`. */
export const labelName = (label) => NAMES[label];

export const percent = (share) => (share == null ? "–" : `${Math.round(share * 100)}%`);

// Python rounds a tie to the even digit, and a badge must not say 13% beside a headline's 12%.
const FORMATS = [0, 1].map(
  (minimumFractionDigits) =>
    new Intl.NumberFormat("en", {
      minimumFractionDigits,
      maximumFractionDigits: minimumFractionDigits,
      roundingMode: "halfEven",
    }),
);
const roundedAsOnServer = (value, digits) => FORMATS[digits].format(value.toFixed(20));

/** A percent of the lungs, from 0 to 100, rounded as in the server's sentences. */
export function lungPercent(value) {
  if (value == null) return "–";
  if (value < 0.1) return value ? "under 0.1%" : "0%";
  return `${roundedAsOnServer(value, value >= 9.95 ? 0 : 1)}%`;
}

export function millilitres(value) {
  if (value == null) return "–";
  return value >= 1 || !value ? `${roundedAsOnServer(value, 0)} mL` : "under 1 mL";
}

/** Never rounds to certainty. */
export function probability(share) {
  if (share >= 0.995) return ">99%";
  return share < 0.005 ? "<1%" : percent(share);
}

export const count = (number, noun, plural = `${noun}s`) =>
  `${number.toLocaleString()} ${number === 1 ? noun : plural}`;

export const sentence = (code) => code[0].toUpperCase() + code.slice(1).replaceAll("_", " ");

export const when = (iso) =>
  iso ? new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }) : "–";

export function duration(seconds) {
  if (seconds == null) return "–";
  if (seconds < 60) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

export const since = (iso) => duration((Date.now() - new Date(iso)) / 1000);

export function size(bytes) {
  if (bytes < 1e6) return `${Math.ceil(bytes / 1e3)} kB`;
  return bytes < 1e9 ? `${(bytes / 1e6).toFixed(1)} MB` : `${(bytes / 1e9).toFixed(2)} GB`;
}

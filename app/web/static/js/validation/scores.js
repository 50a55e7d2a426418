// A score from the server as a cell or a tile: its value, n of N, and its 95% interval.

import { el } from "../dom.js";

const whole = (share, round) => round(Number((100 * share).toFixed(6)));

/** It says 100% only of all, and 0% only of none. */
export function share(value) {
  if (value == null) return "–";
  const rounded = whole(value, Math.round);
  if (rounded === 100 && value < 1) return ">99%";
  return rounded === 0 && value > 0 ? "<1%" : `${rounded}%`;
}

/** An interval is rounded outwards. */
function detail({ count, total, low, high }, plain) {
  const ends = low != null && (plain ? `${low.toFixed(2)} to ${high.toFixed(2)}` : `${whole(low, Math.floor)} to ${whole(high, Math.ceil)}%`);
  if (count == null) return ends || "";
  return `${count.toLocaleString()} of ${total.toLocaleString()}${ends ? ` (${ends})` : ""}`;
}

const value = (score, plain) => (plain ? (score.value?.toFixed(2) ?? "–") : share(score.value));

/** A score that has no n of N, such as an AUC or a mean, is a plain number. */
export function scoreCell(score) {
  if (score?.value == null) return "–";
  const plain = score.count == null;
  return el("span", { className: "score" }, value(score, plain), " ", el("small", {}, detail(score, plain)));
}

export const stat = (figure, words, small) =>
  el("p", { className: "stat" }, el("strong", {}, figure), el("span", {}, words), small && el("span", { className: "fine" }, small));

export const scoreStat = (score, words) =>
  stat(value(score, score.count == null), words, score.value != null && detail(score, score.count == null));

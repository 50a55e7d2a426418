// Loading a CSV of laboratory results, and listing the rows that were not recorded.

import { onSubmit } from "../actions.js";
import { csrfHeaders, request } from "../api.js";
import { $, badge, el, fillTable } from "../dom.js";
import { count } from "../words.js";

const RECORDED = { confirmed: "confirmed", replaced: "replaced", unchanged: "already confirmed" };
const LEFT = { no_case: "No case", several: "Several cases", conflict: "Conflict", invalid: "Not understood" };

function show({ counts, rows }) {
  const left = rows.filter(({ status }) => status in LEFT);
  const parts = Object.entries(RECORDED).filter(([status]) => counts[status] || status === "confirmed");
  const told = parts.map(([status, words]) => `${(counts[status] ?? 0).toLocaleString()} ${words}`);
  $("loaded").className = `banner ${left.length ? "warn" : "good"}`;
  $("loaded").textContent = `${count(rows.length, "row")}: ${told.join(", ")}, ${left.length.toLocaleString()} not recorded.`;
  $("left-over").hidden = !left.length;
  const link = (id, at) => [" ", el("a", { href: `/ui/cases/${id}`, target: "_blank" }, `Case ${at + 1}`)];
  const line = ({ row, accession, status, cases, detail }) => [row, accession, badge(LEFT[status], "warn"), [detail, cases.slice(0, 10).map(link)]];
  fillTable($("outcomes"), left.map(line));
}

export function bindLaboratory(changed) {
  const form = $("laboratory");
  onSubmit(form, async ({ file, method, replace }) => {
    $("left-over").hidden = true;
    Object.assign($("loaded"), { className: "muted", textContent: "Loading the results…" });
    const address = `/confirmations/csv?${new URLSearchParams({ method, replace: Boolean(replace) })}`;
    const sent = request(address, { method: "POST", headers: { ...csrfHeaders(), "Content-Type": "text/csv" }, body: file });
    const response = await sent.finally(() => ($("loaded").textContent = ""));
    show(await response.json());
    form.reset();
    changed();
  });
}

// The worklist. A search travels in the request's body and is kept in this tab alone, never in an address.

import { attempt, load } from "./actions.js";
import { api } from "./api.js";
import { findingCell, patientCell, reviewCell, secondLine } from "./case-line.js";
import { consensusBadges, studyDate, voteName } from "./case-words.js";
import { $, badge, el, emptyRow, fill, onChoice, onClick, press } from "./dom.js";
import { bindKeys } from "./keys.js";
import { openNextUnread } from "./next-unread.js";
import { onDrop, send } from "./sending.js";
import { count, since, when } from "./words.js";

const PAGE = 50;
const REFRESH_MS = 20_000;
const WIDEST = { finding: null, disease: null, date_from: null, date_to: null };

let query = { text: "", filter: "all", ...WIDEST, offset: 0, ...JSON.parse(sessionStorage.getItem("worklist")) };

const links = () => [...$("cases").querySelectorAll("a.open")];
const narrowed = () => Object.keys(WIDEST).some((name) => query[name]);

function row(item) {
  const href = `/ui/cases/${item.id}`;
  const series = item.other_series.length > 0 && `${item.other_series.length + 1} series`;
  const cells = [
    patientCell(item),
    findingCell(item),
    reviewCell(item),
    [
      el("span", { className: "when" }, studyDate(item.day)),
      secondLine(!item.study_date && "No study date", item.accession, count(item.slice_count, "slice"), series),
    ],
    [
      el(
        "div",
        { className: "row" },
        consensusBadges(item.consensus),
        item.updated && badge("Changed since you voted", "warn"),
      ),
      item.my_vote && secondLine(item.my_vote === "pass" ? "You passed" : `You: ${voteName(item.my_vote)}`),
    ],
  ];
  const waited = el(
    "td",
    { className: "numeric" },
    el("time", { title: when(item.created_at) }, `${since(item.created_at)} ago`),
  );
  const open = ({ target }) => target.closest("a") || String(getSelection()) || location.assign(href);
  return el(
    "tr",
    { className: "case", onclick: open },
    cells.map((cell) => el("td", {}, cell)),
    waited,
  );
}

function nothing() {
  if (query.text) return ["No case matches this search."];
  if (narrowed()) return ["No case matches these filters."];
  if (query.filter !== "all")
    return [query.filter === "to_read" ? "Nothing waits for your vote." : "No case is in this list."];
  return [
    "No cases yet. Drop a chest CT on this page, or ",
    el("a", { href: "/ui/upload" }, "choose files or try the sample"),
    ".",
  ];
}

async function refresh() {
  const asked = query;
  const { cases, total, updated } = await api("POST", "/cases/search", { ...asked, limit: PAGE });
  if (asked !== query) return;
  if (!cases.length && asked.offset) return show({ offset: 0 });
  const focused = document.activeElement.href;
  fill($("cases"), cases.length ? cases.map(row) : emptyRow($("cases"), nothing()));
  links()
    .find(({ href }) => href === focused)
    ?.focus({ preventScroll: true });
  $("range").textContent = total
    ? `${asked.offset + 1}–${asked.offset + cases.length} of ${total.toLocaleString()}`
    : "";
  if ($("updated")) fill($("updated"), updated > 0 && badge(updated, "warn"));
  $("previous").disabled = !asked.offset;
  $("next").disabled = asked.offset + cases.length >= total;
}

function show(changes) {
  query = { ...query, ...changes };
  sessionStorage.setItem("worklist", JSON.stringify(query));
  press($("filters"), query.filter);
  $("clear-filters").hidden = !narrowed();
  return load(refresh);
}

function move(step) {
  const all = links();
  all[Math.max(0, Math.min(all.length - 1, all.indexOf(document.activeElement) + step))]?.focus();
}

let typing;
function search() {
  clearTimeout(typing);
  return show({ text: $("search").value.trim(), offset: 0 });
}

$("search").value = query.text;
$("search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(search, 200);
});
$("search").addEventListener("keydown", (event) => {
  if (event.key !== "ArrowDown" && event.key !== "Enter") return;
  event.preventDefault();
  search().then(() => links()[0]?.focus());
});
onChoice($("filters"), (filter) => show({ filter, offset: 0 }));
for (const name of Object.keys(WIDEST)) $("narrowing").elements[name].value = query[name] ?? "";
$("narrowing").addEventListener("change", ({ target }) => show({ [target.name]: target.value || null, offset: 0 }));
$("narrowing").addEventListener("submit", (event) => event.preventDefault());
onClick($("clear-filters"), () => {
  $("narrowing").reset();
  return show({ ...WIDEST, offset: 0 });
});
for (const [id, step] of [
  ["previous", -PAGE],
  ["next", PAGE],
]) {
  onClick($(id), () => show({ offset: Math.max(0, query.offset + step) }).then(() => scrollTo(0, 0)));
}
$("next-unread")?.addEventListener("click", () => attempt(() => openNextUnread()));
bindKeys([
  { keys: { ArrowUp: () => move(-1), ArrowDown: () => move(1) }, repeats: true },
  { keys: { "/": () => $("search").focus(), n: () => $("next-unread")?.click() } },
]);
onDrop((files) => send(files, { stored: ({ id }) => location.assign(`/ui/upload#${id}`) }));
setInterval(() => document.hidden || load(refresh), REFRESH_MS);
show({});

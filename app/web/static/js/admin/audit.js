// The audit log, newest first.

import { load, onSubmit } from "../actions.js";
import { api } from "../api.js";
import { shortId } from "../case-words.js";
import { $, badge, el, fillTable, onClick } from "../dom.js";
import { when } from "../words.js";

let [filter, shown, before] = [{}, [], null];

const link = (href, id) => el("a", { href, title: id }, el("code", {}, shortId(id)));

function row({ at, user, action, case_id, upload_id, detail }) {
  const details = Object.entries(detail)
    .filter(([, value]) => value !== false && value !== null)
    .map(([name, value]) => (value === true ? name : `${name}: ${value}`));
  return [
    el("time", { dateTime: at, title: at }, when(at)),
    user ?? el("span", { className: "muted" }, "The server or a command"),
    badge(action, { delete: "bad", export: "warn" }[action]),
    case_id ? link(`/ui/cases/${case_id}`, case_id) : upload_id ? ["Upload ", link(`/ui/upload#${upload_id}`, upload_id)] : "–",
    el("span", { className: "muted written" }, details.join(", ")),
  ];
}

async function list({ older }) {
  const given = Object.entries({ ...filter, before: older && before }).filter(([, value]) => value);
  const asked = filter;
  const { events, next } = await api("GET", `/admin/audit?${new URLSearchParams(given)}`);
  if (asked !== filter) return;
  [shown, before] = [older ? [...shown, ...events] : events, next];
  fillTable($("events"), shown.map(row), "No events.");
  $("older").hidden = !next;
}

onSubmit($("filter"), (values) => {
  filter = { ...values, action: values.action.trim().toLowerCase() };
  $("older").hidden = true;
  return list({ older: false });
});
onClick($("older"), () => load(() => list({ older: true })));
load(() => list({ older: false }));

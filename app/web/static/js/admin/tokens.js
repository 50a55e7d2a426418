// API tokens: create and revoke.

import { ask, attempt, field, formDialog, load } from "../actions.js";
import { api } from "../api.js";
import { $, button, el, fillTable } from "../dom.js";
import { when } from "../words.js";

async function revoke({ id, user }) {
  const text = "Programs that use it are refused at once.";
  if (!(await ask({ title: `Revoke this token of ${user}?`, text, confirm: "Revoke", danger: true }))) return;
  await attempt(() => api("DELETE", `/admin/tokens/${id}`));
  $("new-token").hidden = true;
  await load(refresh);
}

async function create() {
  const accounts = (await api("GET", "/admin/users")).filter(({ disabled }) => !disabled);
  const options = accounts.map(({ name, role }) => el("option", { value: name }, `${name} (${role})`));
  const made = await formDialog({
    title: "Create a token",
    fields: [
      field("Account", el("select", { name: "user" }, options)),
      field("Used for", el("input", { name: "label" })),
    ],
    confirm: "Create",
    submit: (values) => api("POST", "/admin/tokens", values),
  });
  if (!made) return;
  $("new-token").hidden = false;
  $("secret").value = made.token;
  $("secret").select();
  await load(refresh);
}

async function refresh() {
  const row = (token) => [
    token.user,
    token.label || "–",
    when(token.created_at),
    button("Revoke", () => revoke(token), "small danger"),
  ];
  fillTable($("tokens"), (await api("GET", "/admin/tokens")).map(row), "No tokens yet.");
}

$("add").addEventListener("click", () => attempt(create));
load(refresh);

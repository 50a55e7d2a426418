// API tokens: create and revoke.

import { ask, attempt, field, formDialog, load } from "../actions.js";
import { api } from "../api.js";
import { $, badge, button, el, fillTable, onClick } from "../dom.js";
import { when } from "../words.js";

const revoke = ({ id, user }) =>
  ask({
    title: `Revoke this token of ${user}?`,
    text: "Programs that use it are refused at once.",
    confirm: "Revoke",
    danger: true,
    async submit() {
      await api("DELETE", `/admin/tokens/${id}`).finally(() => load(refresh));
      $("new-token").hidden = true;
    },
  });

async function create() {
  const accounts = (await api("GET", "/admin/users")).filter(({ disabled }) => !disabled);
  // No account is chosen at first, or a hurried admin would hand out the token of whoever comes first.
  const options = [
    el("option", { value: "" }, "Choose an account"),
    accounts.map(({ name, role }) => el("option", { value: name }, `${name} (${role})`)),
  ];
  const made = await formDialog({
    title: "Create a token",
    fields: [
      field("Account", el("select", { name: "user", required: true }, options)),
      field("Used for", el("input", { name: "label", maxLength: 200 })),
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
    el("span", { className: "written" }, token.user),
    el("span", { className: "written" }, token.label || "–"),
    token.stopped ? badge("Stopped: account disabled", "bad") : badge("Working", "good"),
    when(token.created_at),
    button("Revoke", () => revoke(token), "small danger"),
  ];
  fillTable($("tokens"), (await api("GET", "/admin/tokens")).map(row), "No tokens yet.");
}

onClick($("add"), () => attempt(create));
load(refresh);

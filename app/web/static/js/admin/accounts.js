// Accounts: add, change a role, disable, reset a password.

import { ask, attempt, field, formDialog, load, toast } from "../actions.js";
import { api } from "../api.js";
import { $, badge, button, el, fillTable } from "../dom.js";
import { when } from "../words.js";

const ROLES = JSON.parse($("add").dataset.roles).map(([role]) => role);

const address = (name) => `/admin/users/${encodeURIComponent(name)}`;
const roleOptions = (chosen) => ROLES.map((role) => el("option", { selected: role === chosen }, role));
const passwordInput = (props) =>
  el("input", { name: "password", type: "password", autocomplete: "new-password", ...props });

async function change(name, changes) {
  await attempt(() => api("PATCH", address(name), changes));
  await load(refresh);
}

function changeRole({ name, role }) {
  return formDialog({
    title: `Change the role of ${name}`,
    fields: field("Role", el("select", { name: "role" }, roleOptions(role))),
    confirm: "Change role",
    submit: (values) => api("PATCH", address(name), values).then(() => load(refresh)),
  });
}

async function disable({ name }) {
  const text = "Its sessions and tokens stop at once. Its votes stay.";
  if (await ask({ title: `Disable ${name}?`, text, confirm: "Disable", danger: true }))
    await change(name, { disabled: true });
}

async function resetPassword({ name }) {
  const done = await formDialog({
    title: `Reset the password of ${name}`,
    text: "This signs the account out everywhere.",
    fields: field("New password", passwordInput({ required: true })),
    confirm: "Reset password",
    submit: (values) => api("PUT", `${address(name)}/password`, values),
  });
  if (done) toast(`The password of ${name} is reset.`);
}

const row = (account) => [
  el("span", { className: "written" }, account.name),
  account.role,
  account.disabled ? badge("Disabled", "bad") : badge("Active", "good"),
  when(account.created_at),
  el(
    "div",
    { className: "row" },
    button("Change role", () => changeRole(account), "small"),
    button("Reset password", () => resetPassword(account), "small"),
    account.disabled
      ? button("Enable", () => change(account.name, { disabled: false }), "small")
      : button("Disable", () => disable(account), "small danger"),
  ),
];

async function refresh() {
  fillTable($("accounts"), (await api("GET", "/admin/users")).map(row), "No accounts.");
}

$("add").addEventListener("click", () =>
  formDialog({
    title: "Add an account",
    text: "An account without a password can only use tokens.",
    fields: [
      field("Name", el("input", { name: "name", required: true, autocomplete: "off" })),
      field("Role", el("select", { name: "role" }, roleOptions())),
      field("Password", passwordInput()),
    ],
    confirm: "Add",
    submit: (values) =>
      api("POST", "/admin/users", { ...values, password: values.password || null }).then(() => load(refresh)),
  }),
);

load(refresh);

// Accounts: add, change a role, disable, reset a password.

import { ask, attempt, field, formDialog, load, toast } from "../actions.js";
import { api } from "../api.js";
import { $, badge, button, el, fillTable } from "../dom.js";
import { when } from "../words.js";

const ROLES = new Map(JSON.parse($("add").dataset.roles));

const address = (name) => `/admin/users/${encodeURIComponent(name)}`;
const passwordInput = (props) =>
  el("input", { name: "password", type: "password", autocomplete: "new-password", ...props });

function roleFields(chosen) {
  const options = [...ROLES.keys()].map((role) => el("option", { selected: role === chosen }, role));
  const choice = el("select", { name: "role", "aria-describedby": "role-meaning" }, options);
  const meaning = el("p", { className: "fine", id: "role-meaning" }, ROLES.get(choice.value));
  choice.onchange = () => (meaning.textContent = ROLES.get(choice.value));
  return [field("Role", choice), meaning];
}

/** `expected_role` is what the page showed. The server refuses if another admin has changed it since. */
async function change({ name, role }, changes) {
  try {
    await api("PATCH", address(name), { ...changes, expected_role: role });
    // The tabs and the menu of this page belong to the old role.
    if (name === document.body.dataset.user) location.assign("/");
  } finally {
    if (name !== document.body.dataset.user) await load(refresh);
  }
}

const changeRole = (account) =>
  formDialog({
    title: `Change the role of ${account.name}`,
    fields: roleFields(account.role),
    confirm: "Change role",
    submit: (values) => change(account, values),
  });

const disable = (account) =>
  ask({
    title: `Disable ${account.name}?`,
    text: "Its sessions and tokens stop at once. Its votes stay.",
    confirm: "Disable",
    danger: true,
    submit: () => change(account, { disabled: true }),
  });

async function resetPassword({ name }) {
  const done = await formDialog({
    title: `Reset the password of ${name}`,
    text: "This signs the account out of every browser. Its tokens go on working until you revoke them.",
    fields: field("New password", passwordInput({ required: true })),
    confirm: "Reset password",
    submit: (values) => api("PUT", `${address(name)}/password`, values),
  });
  if (done) toast(`The password of ${name} is reset. Its tokens go on working.`);
}

const row = (account) => [
  el("span", { className: "written" }, account.name),
  [account.role, account.issuer && el("p", { className: "fine written" }, `Given by ${account.issuer}`)],
  account.disabled ? badge("Disabled", "bad") : badge("Active", "good"),
  when(account.created_at),
  el(
    "div",
    { className: "row" },
    !account.issuer && [
      button("Change role", () => changeRole(account), "small"),
      button("Reset password", () => resetPassword(account), "small"),
    ],
    account.disabled
      ? button("Enable", () => attempt(() => change(account, { disabled: false })), "small")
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
      roleFields(),
      field("Password", passwordInput()),
    ],
    confirm: "Add",
    submit: (values) =>
      api("POST", "/admin/users", { ...values, password: values.password || null }).then(() => load(refresh)),
  }),
);

load(refresh);

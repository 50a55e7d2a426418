// The forms that set a site up, sign in, and change a password.

import { onSubmit, toast } from "./actions.js";
import { api } from "./api.js";
import { $ } from "./dom.js";

function typedTwice({ password, again }) {
  if (password !== again) throw new Error("The two passwords differ. Type them again.");
  return password;
}

/** Only a page of this site: the address may come from anyone's link. */
function destination() {
  const next = new URLSearchParams(location.search).get("next");
  return location.origin + (next?.startsWith("/") ? next : "/");
}

const forms = {
  async "sign-in"({ name, password }) {
    await api("POST", "/session", { name, password });
    sessionStorage.clear();
    location.replace(destination());
  },
  async "set-up"(values) {
    await api("POST", "/set-up", {
      token: location.hash.slice(1),
      name: values.name,
      password: typedTwice(values),
    });
    location.replace("/ui/upload");
  },
  async "change-password"(values) {
    await api("PUT", "/account/password", { current: values.current, new: typedTwice(values) });
    $("change-password").reset();
    toast("Your password is changed, and your other sessions have ended.");
  },
};

for (const [id, submit] of Object.entries(forms)) if ($(id)) onSubmit($(id), submit);

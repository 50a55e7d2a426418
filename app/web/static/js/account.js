// The forms that set a site up, sign in, and change a password.

import { onSubmit, toast } from "./actions.js";
import { api } from "./api.js";
import { $ } from "./dom.js";
import { arrive, signedOutLast } from "./session.js";

function typedTwice({ password, again }) {
  if (password !== again) throw new Error("The two passwords differ. Type them again.");
  return password;
}

/** Only a page of this site: the address may come from anyone's link. A link from a RIS keeps its # part. */
function destination() {
  const next = new URLSearchParams(location.search).get("next");
  return location.origin + (next?.startsWith("/") ? next : "/") + location.hash;
}

const forms = {
  async "sign-in"({ name, password }) {
    await api("POST", "/session", { name, password });
    arrive(destination());
  },
  async "set-up"(values) {
    await api("POST", "/set-up", {
      token: location.hash.slice(1),
      name: values.name,
      password: typedTwice(values),
    });
    arrive("/ui/upload");
  },
  async "change-password"(values) {
    await api("PUT", "/account/password", { current: values.current, new: typedTwice(values) });
    $("change-password").reset();
    toast("Your password is changed, and your other sessions have ended. Your tokens go on working.");
  },
};

// The destination may name an accession, so it waits in this tab and never goes to the provider.
$("sign-on")?.addEventListener("click", () => {
  sessionStorage.setItem("destination", destination());
  history.replaceState(null, "", "/sign-in");
  location.replace(signedOutLast() ? "/sign-on?again=true" : "/sign-on");
});

for (const [id, submit] of Object.entries(forms)) if ($(id)) onSubmit($(id), submit);

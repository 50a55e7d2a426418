// Clicks and keys that came too soon: the second click of a double click, and any while the page is being left.

let leaving = false;

/** Whether another page is on its way. What is pressed now is meant for that page, not for this one. */
export const isLeaving = () => leaving;

function setLeaving(value) {
  leaving = value;
  document.body.classList.toggle("leaving", value);
}

/** Go to the address that `find()` resolves to, or stay if it gives none. Keys and buttons rest meanwhile. */
export async function leaveFor(find) {
  if (leaving) return;
  setLeaving(true);
  let address;
  try {
    address = await find();
    if (address) location.assign(address);
  } finally {
    if (!address) setLeaving(false);
  }
}

/** `action`, except that a call does nothing while an earlier one is still under way. */
export function oneAtATime(action) {
  let busy = false;
  return async (...values) => {
    if (busy) return;
    busy = true;
    try {
      return await action(...values);
    } finally {
      busy = false;
    }
  };
}

// The first click may put another button under the pointer, so no single button can guard against the second.
addEventListener(
  "click",
  (event) => {
    const button = event.target.closest("button");
    if (!button) return;
    const repeated = event.detail > 1 && !button.closest("[data-repeats]");
    // Leaving may be waiting for the answer to a dialog.
    if (!repeated && (!leaving || button.closest("dialog"))) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  },
  { capture: true },
);

// A link to a download never leaves the page, so only links to pages count.
window.navigation?.addEventListener("navigate", ({ destination, downloadRequest }) => {
  const toPage = /^\/(ui\/|$)/.test(new URL(destination.url).pathname);
  if (toPage && !destination.sameDocument && downloadRequest === null) setLeaving(true);
});

// The user stopped the loading, came back, or was asked whether to stay.
window.navigation?.addEventListener("navigateerror", () => setLeaving(false));
addEventListener("pageshow", () => setLeaving(false));
addEventListener("beforeunload", (event) => setTimeout(() => event.defaultPrevented && setLeaving(false)));

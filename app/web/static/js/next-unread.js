import { toast } from "./actions.js";
import { api } from "./api.js";
import { leaveFor } from "./presses.js";

/** From an open case, its changes are saved first. One that fails keeps the reader on that case. */
export const openNextUnread = (openCase) =>
  leaveFor(async () => {
    if (openCase && !(await openCase.settled())) return;
    const { id } = await api("GET", openCase ? `/cases/next?after=${openCase.record.id}` : "/cases/next");
    if (id) return `/ui/cases/${id}`;
    toast(openCase ? "No other case waits for your vote." : "No case waits for your vote.", "info");
  });

export const openWorklist = (openCase) => leaveFor(async () => (await openCase.settled()) && "/");

import { toast } from "./actions.js";
import { api } from "./api.js";

export async function openNextUnread(after) {
  const { id } = await api("GET", after ? `/cases/next?after=${after}` : "/cases/next");
  if (id) location.assign(`/ui/cases/${id}`);
  else toast(after ? "No other case waits for your vote." : "No case waits for your vote.", "info");
}

import { toast } from "../../actions.js";
import { api } from "../../api.js";

/** Resolves to the words that say how it went. */
export async function rerun({ record, reload }) {
  toast("Running the current model on this case…", "info");
  const { status } = await api("POST", `/cases/${record.id}/rerun`);
  if (status !== "done") return "It is still running. The new result will show when you next open this case.";
  await reload();
  return "This is now the current model's result.";
}

export default function actions(openCase) {
  return [{ text: "Run again with the current model", run: () => rerun(openCase) }];
}

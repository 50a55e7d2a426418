import { ask } from "../../actions.js";
import { api } from "../../api.js";

export default function actions({ record, reload }) {
  async function run() {
    const text =
      "Its images, results, votes and feedback are removed from DRAPNet for good. " +
      "The PACS keeps its copy of the scan, and of any result that was sent to it.";
    if (!(await ask({ title: "Delete this case?", text, confirm: "Delete", danger: true }))) return;
    await api("DELETE", `/cases/${record.id}?revision=${record.reading.revision}`).catch(async (error) => {
      if (error.status === 409) await reload();
      throw error;
    });
    location.replace("/");
  }
  return record.reading.can_delete ? [{ text: "Delete this case", run }] : [];
}

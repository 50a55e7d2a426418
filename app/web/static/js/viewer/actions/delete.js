import { ask } from "../../actions.js";
import { api } from "../../api.js";

export default function actions({ record }) {
  async function run() {
    const text = "Its images, results, votes and feedback are removed for good.";
    if (!(await ask({ title: "Delete this case?", text, confirm: "Delete", danger: true }))) return;
    await api("DELETE", `/cases/${record.id}`);
    location.replace("/");
  }
  return record.reading.can_delete ? [{ text: "Delete this case", run }] : [];
}

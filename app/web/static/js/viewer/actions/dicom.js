import { field, formDialog } from "../../actions.js";
import { api } from "../../api.js";
import { el } from "../../dom.js";
import { sentence, when } from "../../words.js";

export default function actions({ record }) {
  if (record.model_hidden) return [];
  const path = `/cases/${record.id}/deliveries`;

  function earlier({ result_id, destination, state, sent_at, requested_at, problem }) {
    const which = result_id === record.result_id ? "This result" : "An earlier result";
    const stored = sent_at && `Stored ${when(sent_at)}.`;
    const pending = state !== "sent" && `${sentence(state)}, asked ${when(requested_at)}.`;
    return el("p", { className: "fine written" }, [`${which} to ${destination}:`, stored, pending, problem].filter(Boolean).join(" "));
  }

  async function send() {
    const { destinations, deliveries } = await api("GET", path);
    if (!destinations.length) throw new Error("No PACS takes results yet. An admin can add one.");
    const choices = destinations.map((name) => el("option", { value: name }, name));
    const chosen = await formDialog({
      title: "Send the result to the PACS?",
      text: `The model's answer, its outlines and its heatmaps go into the patient's study, where they are hard to take back. Votes are not sent.`,
      fields: [
        el("p", {}, el("strong", {}, `${record.headline}. `), record.impression),
        record.needs_review && el("p", { className: "banner warn" }, "This result needs review, and will say so."),
        field("Destination", el("select", { name: "destination" }, choices)),
        deliveries.map(earlier),
      ],
      confirm: "Send",
      submit: ({ destination }) =>
        api("POST", path, { destination, result_id: record.result_id }).then(() => destination),
    });
    return chosen && `The result is queued for ${chosen}.`;
  }

  const download = { text: "Download DICOM results", href: `/cases/${record.id}/dicom` };
  return !record.reading.can_send || !record.study_uid ? [download] : [download, { text: "Send to the PACS", run: send }];
}

import { namesIn, send } from "../api/client.js";
import { download } from "../lib/bytes.js";
import { h } from "../lib/dom.js";
import { bytes, quoted } from "../lib/format.js";
import { card, grid, pageHeader } from "../parts/blocks.js";
import { confirm } from "../parts/dialog.js";
import { choice, file } from "../parts/fields.js";
import { form } from "../parts/form.js";

/** @import { Option } from "../parts/fields.js" */

export const definitionsPage = () => [
  pageHeader({
    title: "Definitions",
    summary:
      "Users, vhosts, permissions, policies, queues, exchanges and bindings, without messages.",
  }),
  grid(exportCard(), importCard()),
];

/** @param {string} label */
function scopeChoice(label) {
  /** @type {Option} */
  const all = ["", "The whole broker"];
  const options = namesIn(["vhosts"]).then((names) => [all, ...names]);
  return choice(label, options);
}

/** @param {string} vhost */
const pathFor = (vhost) => (vhost ? ["definitions", vhost] : ["definitions"]);

function exportCard() {
  const exporter = form({
    action: "Export",
    fields: { vhost: scopeChoice("Of") },
    async run({ vhost }) {
      const { text } = await send("GET", pathFor(vhost));
      download(`leveret-definitions-${new Date().toISOString().slice(0, 10)}.json`, text);
    },
  });
  const note = "An export of the whole broker has the hashes of all passwords, so guard it.";
  return card("Export", [h("p", { class: "muted" }, note), exporter]);
}

function importCard() {
  const importer = form({
    action: "Import",
    fields: { vhost: scopeChoice("Into"), body: file("File", { accept: ".json", required: true }) },
    async run({ vhost, body }) {
      if (!body) throw new Error("Choose a file.");
      confirm({
        action: "Import",
        subject: `${quoted(body.name)} (${bytes(body.size)})`,
        explanation: "It overwrites users, permissions and policies of the same names.",
        run: () => send("POST", pathFor(vhost), { body }).then(() => "Imported the definitions."),
      });
    },
  });
  const note = "Takes an export of Leveret or RabbitMQ. If any entry is invalid, nothing changes.";
  return card("Import", [h("p", { class: "muted" }, note), importer]);
}

// Publishing a message.

import { post } from "../api/client.js";
import { pathOf } from "../app/address.js";
import { toBase64 } from "../lib/bytes.js";
import { h } from "../lib/dom.js";
import { clock, quoted } from "../lib/format.js";
import { button, orDefault } from "./blocks.js";
import { dialog } from "./dialog.js";
import { choice, file, fixed, flag, group, labelled, text } from "./fields.js";
import { tableField } from "./table-field.js";

const PROPERTIES = {
  content_type: "application/json",
  content_encoding: "",
  priority: "0 to 255",
  expiration: "Milliseconds",
  correlation_id: "",
  reply_to: "",
  message_id: "",
  timestamp: "Seconds since 1970",
  type: "",
  user_id: "Your own name",
  app_id: "",
  cluster_id: "",
};

function propertiesField() {
  const fields = Object.entries(PROPERTIES).map(([key, placeholder]) => [
    key,
    text(key, { placeholder }),
  ]);
  return group(Object.fromEntries(fields), (elements) =>
    h("details", {}, h("summary", {}, "Properties"), h("div", { class: "pairs" }, elements)),
  );
}

function bodyField() {
  const area = h("textarea", { rows: 5, spellcheck: "false" });
  const typed = { element: labelled("Body", area), value: () => area.value };
  const source = group(
    {
      encoding: choice("Written as", [
        ["string", "Text"],
        ["base64", "Base64"],
      ]),
      upload: file("Or a file"),
    },
    (elements) => h("div", { class: "pairs" }, elements),
  );
  return group({ typed, source });
}

/** @param {ReturnType<ReturnType<typeof bodyField>["value"]>} body */
async function payloadOf({ typed, source: { encoding, upload } }) {
  if (!upload) return { payload: typed, payload_encoding: encoding };
  if (typed) throw new Error("Give either a body or a file, not both.");
  return { payload: await toBase64(upload), payload_encoding: "base64" };
}

/**
 * @param {string} vhost
 * @param {string} exchange
 * @param {string} [queue] To be reached through the default exchange.
 */
export function publishButton(vhost, exchange, queue) {
  const open = dialog({
    title: `Publish to ${quoted(queue ?? orDefault(exchange))}`,
    action: "Publish",
    staysOpen: true,
    fields: {
      routing_key: queue === undefined ? text("Routing key") : fixed(queue),
      body: bodyField(),
      isPersistent: flag("Persistent", { hint: "A durable queue keeps it through a restart." }),
      headers: tableField("Headers"),
      others: propertiesField(),
    },
    async run({ routing_key, body, isPersistent, headers, others }) {
      const properties = {
        ...Object.fromEntries(Object.entries(others).filter(([, value]) => value !== "")),
        ...(Object.keys(headers).length > 0 && { headers }),
        delivery_mode: isPersistent ? 2 : 1,
      };
      const message = { routing_key, properties, ...(await payloadOf(body)) };
      const { routed } = await post([...pathOf("exchange", vhost, exchange), "publish"], message);
      if (!routed) throw new Error("It reached no queue and was dropped. Check the bindings.");
      return `Published at ${clock(Date.now())}.`;
    },
  });
  return button("Publish", open, "primary");
}

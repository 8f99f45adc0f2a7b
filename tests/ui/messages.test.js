// Publishing, browsing and getting.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { awkward, eventually, uiTest } from "./browser.js";

const bodyOf = (within) => within.getByRole("group", { name: "Body" });

/** Opens the page of the queue `q`, which has these messages and dead-letters to `dead`. */
async function enterQueue(tab, broker, bodies, options) {
  const deadLetters = { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead" };
  await broker.define({ queues: [{ name: "q", arguments: deadLetters }, { name: "dead" }] });
  const channel = await broker.channel();
  bodies.forEach((body) => channel.sendToQueue("q", Buffer.from(body), options));
  await channel.waitForConfirms();
  await tab.enter("queues", "/", "q");
  return channel;
}

async function read(tab, Mode, Count) {
  await tab.fill({ Mode, Count }, tab.card("Messages"));
  await tab.click("Read");
}

uiTest(
  "a publish keeps the types and digits of headers, and refuses what is neither",
  async (tab, broker) => {
    const channel = await enterQueue(tab, broker, []);
    await tab.click("Publish");
    await tab.addLines([
      ["text", "String", "1"],
      ["__proto__", "Boolean", "true"],
      ["nested", "JSON", '{"list": [1.0, -9223372036854775808]}'],
      ["text", "Number", "12 monkeys"],
    ]);
    await tab.isRefused("Publish", {}, "the key “text” is there twice");
    await tab.isRefused("Publish", { Key: "big" }, "The value of “big” must be a number");
    await tab.isRefused("Publish", { Value: "9223372036854775808" }, "does not fit");
    await tab.fill({ Value: "9223372036854775807" });
    await tab.isRefused("Publish", { Body: "?", "Written as": "base64" }, "not base64");
    await tab.dialog.getByText("Properties").click();
    await tab.isRefused("Publish", { Body: "AP8=", priority: "256" }, "priority");
    await tab.fill({ priority: "7", Persistent: true });
    await tab.click("Publish", tab.dialog);
    await tab.sees("Published at", tab.dialog);
    await tab.submit("Close");

    const stored = await broker.send("GET", "queues/%2F/q/messages?columns=properties.headers");
    const headers =
      '{"text":"1","__proto__":true,"nested":{"list":[1.0,-9223372036854775808]},"big":9223372036854775807}';
    assert.equal(stored, `[{"properties":{"headers":${headers}}}]`);
    await read(tab, "", "1");
    await tab.sees("big: 9223372036854775807");
    const { content, properties } = await channel.get("q");
    assert.deepEqual(
      [[...content], properties.priority, properties.deliveryMode],
      [[0, 255], 7, 2],
    );
  },
);

uiTest("browsing pages through JSON, text and binary, and touches nothing", async (tab, broker) => {
  const json = '{"id":12345678901234567890,"2":[],"name":"\\u514e"}';
  const forged = { headers: { "x-death": [7, awkward("death")] } };
  const channel = await enterQueue(
    tab,
    broker,
    [json, "<script>alert(1)</script>", [0, 65, 255]],
    forged,
  );
  await read(tab, "", "1");
  await tab.reads(bodyOf(tab.main), [
    '{\n  "id": 12345678901234567890,\n  "2": [],\n  "name": "兎"\n}',
  ]);
  await tab.click("Text");
  await tab.reads(bodyOf(tab.main), [json]);
  await tab.sees(/x-death: \[7,"<img/);
  await tab.click("Next");
  await tab.reads(bodyOf(tab.main), ["<script>alert(1)</script>"]);
  await tab.click("Last");
  await tab.sees("3–3 of 3");
  await tab.sees(/^000000 {2}00 41 ff +\.A\.$/);
  assert.deepEqual([...(await tab.download("Download"))], [0, 65, 255]);
  const { fields } = await channel.get("q");
  assert.deepEqual([fields.redelivered, fields.messageCount], [false, 2]);
});

uiTest(
  "each ack mode does what it says, and a dead letter tells its history",
  async (tab, broker) => {
    await enterQueue(tab, broker, ["first", "second", "third"]);
    const holds = (queue, expected) =>
      eventually(async () => {
        const messages = await broker.get(`queues/%2F/${queue}/messages`);
        assert.deepEqual(
          messages.map((it) => it.payload + (it.redelivered ? "*" : "")),
          expected,
        );
      });
    await read(tab, "ack_requeue_true", "1");
    await holds("q", ["first*", "second", "third"]);
    await tab.sees("1 message. Put back");
    await read(tab, "reject_requeue_true", "2");
    await holds("q", ["first*", "second*", "third"]);

    await read(tab, "ack_requeue_false", "1");
    await tab.page.keyboard.press("Enter");
    await read(tab, "ack_requeue_false", "1");
    await tab.submit("Remove");
    await read(tab, "reject_requeue_false", "1");
    await tab.submit("Remove");
    await holds("q", ["third"]);
    await holds("dead", ["second"]);

    await tab.click("Purge");
    await tab.submit("Purge");
    await holds("q", []);
    await tab.open("queues", "/", "dead");
    await tab.isOn("dead");
    await read(tab, "", "1");
    const death = tab.card("Messages").locator("td:not(:nth-child(4))");
    await tab.reads(death, ["Rejected by a consumer", "q", "1", "(default exchange)", "q "]);
  },
);

uiTest("of a large body only the start is drawn, and the whole comes back", async (tab, broker) => {
  const buffer = randomBytes(1 << 20);
  const channel = await enterQueue(tab, broker, []);
  await tab.click("Publish");
  await tab.fill({ "Or a file": { name: "large", mimeType: "text/plain", buffer } });
  await tab.click("Publish", tab.dialog);
  await tab.sees("Published at", tab.dialog);
  await tab.submit("Close");
  await read(tab, "", "1");
  await tab.sees("The first 48 KiB of 1 MiB");
  assert.ok(buffer.equals(await tab.download("Download")));

  // It is cut within a character.
  const text = Buffer.from(`a${"兎".repeat(50_000)}`);
  await channel.purgeQueue("q");
  channel.sendToQueue("q", text);
  await channel.waitForConfirms();
  await tab.click("Download");
  await tab.sees("That message has moved on", tab.page);
  await read(tab, "ack_requeue_false", "1");
  await tab.submit("Remove");
  await tab.reads(bodyOf(tab.main), [`a${"兎".repeat(16_383)}`]);
  assert.ok(text.equals(await tab.download("Download")));
});

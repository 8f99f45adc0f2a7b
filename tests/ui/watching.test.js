// Lists, clients, charts and the drawing of bindings.

import assert from "node:assert/strict";
import { address, awkward, uiTest } from "./browser.js";

uiTest(
  "a list is searched, sorted, paged and filtered, and its address keeps that",
  async (tab, broker) => {
    const names = Array.from({ length: 120 }, (_, number) => `q${String(number).padStart(3, "0")}`);
    const queues = [...names.map((name) => ({ name })), { vhost: "other", name: "z" }];
    await broker.define({ vhosts: [{ name: "other" }], queues });
    (await broker.channel()).sendToQueue("q112", Buffer.from("x"));
    await tab.enter("queues");
    await tab.lists(names.slice(0, 50));
    await tab.click("Last");
    await tab.sees("101–121 of 121");

    await tab.page.keyboard.press("/");
    await tab.page.keyboard.type("Q11[1-3]");
    await tab.sees("No queues match");
    await tab.fill({ Regex: true }, tab.main);
    await tab.click("Ready");
    await tab.lists(["q112", "q113", "q111"]);
    await tab.page.reload();
    await tab.lists(["q112", "q113", "q111"]);
    await tab.fill({ "Search queues": "(" }, tab.main);
    await tab.sees("invalid name filter");

    await tab.page.goto(`${tab.url}${address("queues")}?page=9`);
    await tab.sees("101–121 of 121");
    await tab.fill({ "Filter by vhost": "other" }, tab.main);
    await tab.lists(["z"]);
    await tab.click("Exchanges", tab.page.getByRole("navigation"));
    await tab.isOn("Exchanges");
    await tab.reads(tab.main.locator("tbody tr:first-child td:nth-child(2)"), ["other"]);

    await tab.open();
    await tab.click("60 queues");
    await tab.sees("1–50 of 60");
  },
);

uiTest(
  "a consumer leads to its channel and its connection, which can be closed",
  async (tab, broker) => {
    const [name, consumerTag] = [awkward("client"), awkward("tag")];
    await broker.define({ queues: [{ name: "q" }] });
    const [channel] = [await broker.channel({ name }), await broker.channel()];
    await channel.prefetch(17);
    await channel.consume("q", () => {}, { consumerTag });
    await tab.enter("connections");
    await tab.fill({ "Search connections": "兎" }, tab.main);
    await tab.reads(tab.main.locator("tbody td:nth-child(2)"), [name]);

    await tab.open("consumers");
    await tab.lists([consumerTag]);
    await tab.main.locator("tbody a").first().click();
    await tab.isOn(consumerTag);
    await tab.sees(/^17$/, tab.card("Details"));
    await tab.main.getByRole("link", { name: "(1)" }).click();
    await tab.lists([consumerTag], tab.card("Consumers"));
    await tab.card("Details").getByRole("link").click();
    await tab.sees(`connection_name: ${name}`);

    const closed = new Promise((resolve) => channel.client.on("close", resolve));
    await tab.click("Close");
    await tab.submit("Close the connection", { Reason: "время вышло" });
    assert.match((await closed).message, /время вышло/);
    await tab.isOn("Connections");
    await tab.page.goBack();
    await tab.sees("There is no such connection now");
  },
);

uiTest(
  "traffic shows in the charts, the percentiles, the shards and the advice",
  async (tab, broker) => {
    await broker.define({ queues: [{ name: "busy" }, { name: "stuck" }] });
    const channel = await broker.channel();
    await channel.consume("busy", (message) => channel.ack(message));
    channel.sendToQueue("stuck", Buffer.from("x"));
    const load = setInterval(() => channel.sendToQueue("busy", Buffer.from("x")), 20);
    try {
      await tab.enter();
      await tab.sees(/^Published[1-9][\d.]*\/s$/, tab.card("Message rates"));
      await tab.sees(/^Ready[1-9]/, tab.card("Queued messages"));
      await tab.sees(/^p99[\d.]+ [µm]?s$/, tab.card("Latency"));
      await tab.sees("running, no alarms", tab.card("Nodes"));
      await tab.sees(/^stuck\/No consumers/, tab.card("Advisor"));
      assert.equal(await tab.main.locator(".plot:not(.blank) canvas").count(), 3);

      await tab.click("busy", tab.card("Shards"));
      const stages = ["Wait in queue", "Delivery to ack", "Publish to confirm"];
      await tab.lists(stages, tab.card("Latency by percentile"));
      await tab.fill({ Stage: "ack" }, tab.main);
      await tab.sees(/^p50[\d.]+ [µm]?s$/, tab.card("Latency"));
      await tab.open("queues", "/", "stuck");
      await tab.sees("Start a consumer", tab.card("Advisor"));
    } finally {
      clearInterval(load);
    }
  },
);

uiTest(
  "a key and headers light up the queues that they reach, through exchanges",
  async (tab, broker) => {
    const binding = (source, destination, routing_key, more) => {
      return { source, destination, routing_key, destination_type: "queue", ...more };
    };
    await broker.define({
      queues: ["all", "eu", "mail"].map((name) => ({ name })),
      bindings: [
        binding("amq.topic", "all", "#"),
        binding("amq.topic", "eu", "*.eu"),
        binding("amq.topic", "amq.headers", "order.*", { destination_type: "exchange" }),
        binding("amq.headers", "mail", "", { arguments: { urgent: true } }),
        binding("amq.headers", "amq.topic", "", { destination_type: "exchange" }),
      ],
    });
    await tab.enter("exchanges", "/", "amq.topic");
    const [map, reached] = [tab.main.locator(".map"), tab.main.locator(".reached a")];
    await tab.reads(map.locator(".node a"), ["all", "eu", "amq.headers", "mail", "amq.topic"]);
    await tab.fill({ "Try a routing key": "order.eu" }, tab.main);
    await tab.reads(reached, ["all", "eu"]);
    await tab.addLines([["urgent", "Boolean", "true"]], tab.main);
    await tab.fill({ "Try a routing key": "order.us" }, tab.main);
    await tab.reads(reached, ["all", "mail"]);

    await tab.click("Unbind", map.locator(".ways", { hasText: "urgent" }));
    await tab.submit("Unbind");
    await tab.reads(reached, ["all"]);
    assert.ok((await broker.get("queues")).every(({ messages }) => messages === 0));
  },
);

uiTest(
  "a narrow screen has every page within its width, and the keyboard reaches them",
  async (tab, broker) => {
    const [long, { keyboard }] = ["w".repeat(255), tab.page];
    await broker.define({ queues: [{ name: long }] });
    await (await broker.channel({ name: long })).consume(long, () => {});
    await tab.enter();
    const background = () =>
      tab.page.locator("html").evaluate((it) => getComputedStyle(it).backgroundColor);
    const dark = await background();
    await tab.page.getByRole("button", { name: "Menu" }).press("Enter");
    await tab.fill({ Theme: "light" }, tab.page);
    assert.deepEqual([dark, await background()], ["rgb(17, 21, 20)", "rgb(245, 246, 244)"]);
    await tab.page.getByRole("button", { name: "Menu" }).focus();
    for (const key of ["Tab", "Tab", "Enter"]) await keyboard.press(key);
    await tab.reads(tab.page.locator("h1:focus"), ["Queues"]);
    for (const key of ["Tab", "Enter"]) await keyboard.press(key);
    await keyboard.type("typed\n");
    await tab.isOn("typed");

    const sections = await tab.page.locator("nav a").evaluateAll((all) => all.map((it) => it.hash));
    const [node] = await broker.names("nodes");
    const details = [
      ["queues", "/", long],
      ["exchanges", "/", "amq.default"],
      ["users", "guest"],
      ["vhosts", "/"],
      ["nodes", node],
    ];
    for (const hash of [...sections, ...details.map((path) => address(...path))]) {
      await tab.page.evaluate((target) => {
        location.hash = target;
        return new Promise((resolve) => addEventListener("hashchange", () => resolve()));
      }, hash);
      await tab.page.waitForFunction(() => !document.querySelector("main[aria-busy]"));
      const { scrollWidth, errors } = await tab.page.evaluate(() => ({
        scrollWidth: document.documentElement.scrollWidth,
        errors: [...document.querySelectorAll(".notice.bad")].map((it) => it.textContent).join(""),
      }));
      assert.deepEqual({ hash, scrollWidth, errors }, { hash, scrollWidth: 360, errors: "" });
    }
  },
  { viewport: { width: 360, height: 700 }, colorScheme: "dark" },
);

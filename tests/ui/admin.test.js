// Users, permissions, vhosts, policies, limits, definitions and the node.

import assert from "node:assert/strict";
import { awkward, uiTest } from "./browser.js";

async function deleteRow(tab, card) {
  await tab.click("Delete", tab.card(card));
  await tab.submit("Delete");
  await tab.sees(`No ${card.toLowerCase()}`);
}

uiTest("a user is changed, restricted and deleted, and never overwritten", async (tab, broker) => {
  const name = "without-permissions";
  const stored = async () => (await broker.get("users")).find((user) => user.name === name);
  await tab.enter("users");
  await tab.click("Add a user");
  await tab.isRefused("Add", { Name: "guest", Password: "a" }, "The two passwords differ");
  await tab.isRefused("Add", { "Password again": "a" }, "That name is taken");
  await tab.submit("Add", { Name: name, monitoring: true, "Other tags": "team" });
  await tab.click("Change the tags");
  await tab.submit("Change", { policymaker: true });
  const before = await stored();
  assert.deepEqual(before.tags, ["policymaker", "monitoring", "team"]);
  await tab.click("Change the password");
  await tab.submit("Change", { Password: "b", "Password again": "b" });
  assert.notEqual((await stored()).password_hash, before.password_hash);

  await tab.click("Set a permission");
  await tab.isRefused("Set", { Read: "(" }, "regular expression");
  await tab.submit("Set", { Read: "^r" });
  await tab.click("Edit", tab.card("Permissions"));
  await tab.submit("Set", { Write: "" });
  const [{ configure, write, read }] = await broker.get(`users/${name}/permissions`);
  assert.deepEqual([configure, write, read], [".*", "", "^r"]);
  await deleteRow(tab, "Permissions");

  await tab.click("Set a topic permission");
  await tab.submit("Set", { Exchange: awkward("x"), Write: "^out" });
  assert.equal((await broker.get("topic-permissions"))[0].exchange, awkward("x"));
  await deleteRow(tab, "Topic permissions");

  await tab.click("Delete");
  await tab.submit("Delete");
  await tab.lists(["guest"]);
});

uiTest("policies and limits are set, edited and deleted", async (tab, broker) => {
  await tab.enter("policies");
  for (const [card, add, path] of [
    ["Policies", "Add a policy", "policies"],
    ["Operator policies", "Add an operator policy", "operator-policies"],
  ]) {
    await tab.click(add);
    await tab.click("max-length", tab.dialog);
    await tab.isRefused("Add", { Name: awkward("p"), Pattern: "^a", Value: "-1" }, "-1");
    await tab.submit("Add", { Value: "9007199254740993" });
    await tab.click("Edit", tab.card(card));
    await tab.submit("Save", { Priority: "3" });
    assert.match(await broker.send("GET", path), /{"max-length":9007199254740993},"priority":3/);
    await deleteRow(tab, card);
  }

  await tab.open("limits");
  await tab.click("Set a user limit");
  await tab.isRefused("Set", { "max-connections": "5", "max-channels": "many" }, "whole number");
  assert.deepEqual(await broker.get("user-limits"), []);
  await tab.submit("Set", { "max-channels": "0" });
  await tab.click("Edit");
  await tab.submit("Set", { "max-connections": "" });
  assert.deepEqual(await broker.get("user-limits"), [
    { user: "guest", value: { "max-channels": 0 } },
  ]);
  await deleteRow(tab, "User limits");
});

uiTest("an export brings back a vhost that was deleted", async (tab, broker) => {
  const vhost = awkward("v");
  await broker.define({
    vhosts: [{ name: vhost }],
    exchanges: [{ vhost, name: "x" }, { name: "x" }],
  });
  await tab.enter("vhosts", vhost);
  await tab.click("Edit");
  await tab.submit("Save", { Description: awkward("d"), "Default queue type": "quorum" });
  await tab.sees(awkward("d"));
  await tab.open("definitions");
  const buffer = await tab.download("Export");

  for (const path of [
    ["vhosts", vhost],
    ["exchanges", "/", "x"],
  ]) {
    await tab.open(...path);
    await tab.click("Delete");
    await tab.submit("Delete");
  }
  assert.deepEqual(await broker.names("exchanges?name=x"), []);
  await tab.open("definitions");
  const upload = async (contents) => {
    await tab.fill(
      { File: { name: "d.json", mimeType: "application/json", buffer: contents } },
      tab.main,
    );
    await tab.click("Import");
  };
  await upload(buffer.subarray(0, 100));
  await tab.isRefused("Import", {}, "not_json");
  await tab.submit("Cancel");
  await upload(buffer);
  await tab.submit("Import");
  assert.deepEqual(await broker.get("definitions"), JSON.parse(buffer));
});

uiTest("the cluster's name and the node's batching can be changed", async (tab, broker) => {
  await tab.enter("cluster");
  await tab.click("Rename");
  await tab.submit("Rename", { Name: awkward("c") });
  assert.deepEqual(await broker.get("cluster-name"), { name: awkward("c") });
  await tab.card("Nodes").getByRole("link").click();
  await tab.click("Change");
  await tab.submit("Apply", { flush_delay_us: "250" });
  assert.equal((await broker.get("node/batching"))["leveret.flush_delay_us"], 250);
});

uiTest(
  "any number of nodes is drawn, and a queue's members with their state",
  async (tab, broker) => {
    await broker.define({ queues: [{ name: "q", arguments: { "x-queue-type": "quorum" } }] });
    const amend = (pattern, change) =>
      tab.page.route(pattern, async (route) => {
        await route.fulfill({
          json: change(await broker.get(route.request().url().split("/api/")[1])),
        });
      });
    await amend(/api\/nodes$/, ([own]) => [
      { ...own, name: "a" },
      { ...own, name: "b", mem_alarm: true },
      { name: "c", running: false },
    ]);
    await amend(/api\/queues\/%2F\/q\?/, (it) => ({
      ...it,
      leader: "b",
      members: ["a", "b", "c"],
      online: ["a", "b"],
    }));
    await tab.enter();
    await tab.reads(tab.card("Nodes").locator(".badge"), [
      "running, no alarms",
      "memory alarm",
      "stopped",
    ]);
    await tab.open("queues", "/", "q");
    await tab.sees("2 of 3 online");
    await tab.reads(tab.card("Details").locator(".badge"), ["a", "b", "c is offline"]);
    await tab.page.unrouteAll({ behavior: "wait" });
  },
);

uiTest(
  "a queue that no node serves leaves the overview and its own page whole",
  async (tab, broker) => {
    await broker.define({ queues: [{ name: "q" }] });
    const down = ({ name, vhost, type, durable, arguments: given }) => ({
      name,
      vhost,
      type,
      durable,
      arguments: given,
      node: "c",
      state: "down",
      consumer_details: [],
    });
    await tab.page.route(/api\/queues(\/%2F\/q)?\?/, async (route) => {
      const real = await broker.get(route.request().url().split("/api/")[1]);
      await route.fulfill({
        json: real.items ? { ...real, items: real.items.map(down) } : down(real),
      });
    });
    await tab.enter();
    await tab.card("Shards").locator(".tiles").waitFor();
    await tab.open("queues", "/", "q");
    await tab.sees("No node serves this queue");
    await tab.page.unrouteAll({ behavior: "wait" });
  },
);

// From a new broker to a message that a new user has read, with awkward names all the way.

import assert from "node:assert/strict";
import { awkward, uiTest } from "./browser.js";

const [vhost, exchange, queue, key, user] = ["v", "x", "q", "k", "u"].map(awkward);
const password = awkward("password");

uiTest("declare, bind, publish, browse, add a user, and get as that user", async (tab, broker) => {
  const menu = tab.page.getByRole("navigation");
  await tab.enter();
  await tab.sees("No clients and no queues yet");

  await tab.click("Vhosts", menu);
  await tab.click("Add a vhost");
  await tab.submit("Add", { Name: vhost });
  await tab.isOn(vhost);

  await tab.click("Queues", menu);
  await tab.click("Add a queue");
  await tab.addLines([["x-max-length", "Number", "9007199254740993"]]);
  await tab.submit("Add", { Name: queue, Vhost: vhost, Type: "quorum" });
  await tab.isOn(queue);
  await tab.sees("x-max-length: 9007199254740993", tab.card("Details"));
  await tab.sees("Members", tab.card("Details"));
  const queuePage = tab.page.url();

  await tab.click("Exchanges", menu);
  await tab.click("Add an exchange");
  await tab.submit("Add", { Name: exchange, Vhost: vhost, Type: "topic" });
  await tab.isOn(exchange);
  await tab.click("Bind a destination");
  await tab.submit("Bind", { Destination: queue, "Routing key": key });
  await tab.reads(tab.main.locator(".node.queue a"), [queue]);

  await tab.click("Publish");
  await tab.isRefused("Publish", { "Routing key": "astray", Body: awkward("body") }, "no queue");
  await tab.addLines([[awkward("header"), "String", awkward("value")]]);
  await tab.dialog.getByText("Properties").click();
  await tab.fill({ "Routing key": key, message_id: awkward("id") });
  await tab.click("Publish", tab.dialog);
  await tab.sees("Published at", tab.dialog);
  await tab.submit("Close");

  await tab.main.locator(".node.queue a").click();
  await tab.click("Read");
  await tab.reads(tab.main.getByRole("group", { name: "Body" }), [awkward("body")]);
  await tab.sees(`${awkward("header")}: ${awkward("value")}`);
  await tab.sees(`message_id: ${awkward("id")}`);

  await tab.click("Users", menu);
  await tab.click("Add a user");
  const passwords = { Password: password, "Password again": password };
  await tab.submit("Add", { Name: user, ...passwords, management: true });
  await tab.isOn(user);
  await tab.click("Set a permission");
  await tab.submit("Set", { Vhost: vhost, Configure: "" });
  await tab.lists([vhost], tab.card("Permissions"));

  await tab.click("Log out", tab.page);
  await tab.logIn(user, password);
  await tab.isOn("Not allowed");
  await tab.page.goto(queuePage);
  await tab.click("Delete");
  await tab.isRefused("Delete", {}, "configure access to queue");
  await tab.submit("Cancel");
  await tab.fill({ Mode: "ack_requeue_false" }, tab.main);
  await tab.click("Read");
  await tab.submit("Remove");
  await tab.reads(tab.main.getByRole("group", { name: "Body" }), [awkward("body")]);

  const [left] = await broker.get("queues");
  assert.deepEqual([left.vhost, left.name, left.messages], [vhost, queue, 0]);
  assert.equal(await tab.page.locator("img[src=x]").count(), 0);
});

uiTest("names that a browser or a route would take for something else", async (tab, broker) => {
  const names = [".", "..", "%2F", "_.", "Not UTF-8, base64 is: /w=="];
  await broker.define({
    vhosts: [{ name: ".." }, { name: "detailed" }],
    queues: names.map((name) => ({ vhost: "..", name })),
    bindings: [
      {
        vhost: "..",
        source: "amq.direct",
        destination: ".",
        destination_type: "queue",
        routing_key: "..",
      },
    ],
  });
  await tab.enter("queues");
  await tab.fill({ "Filter by vhost": "detailed" }, tab.main);
  await tab.sees("No queues in this vhost");

  await tab.open("queues", "..", ".");
  await tab.click("Unbind");
  await tab.submit("Unbind");
  await tab.lists(["(default exchange)"], tab.card("Incoming bindings"));
  await tab.click("(default exchange)");
  await tab.fill({ "Try a routing key": "%2F" }, tab.main);
  await tab.reads(tab.main.locator(".reached a"), ["%2F"]);

  for (const [index, name] of names.entries()) {
    await tab.open("queues");
    await tab.click(name, tab.main.locator("tbody td:first-child"));
    await tab.isOn(name);
    await tab.click("Delete");
    await tab.submit("Delete");
    assert.deepEqual((await broker.names("queues")).sort(), names.slice(index + 1).sort());
  }
});

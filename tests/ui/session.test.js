// Logging in and out, roles, and a broker that goes away.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { Tab, uiTest } from "./browser.js";

const loginOf = (tab) => tab.page.getByRole("dialog", { name: "Log in" });

uiTest(
  "the password is kept nowhere, and logging out ends the session in every tab",
  async (tab, broker) => {
    const { page } = tab;
    await broker.define({ users: [{ name: "ann", password: "hunter2", tags: "management" }] });
    await tab.open();
    await tab.isRefused("Log in", { Username: "ann", Password: "wrong" }, "Login failed");
    await page.keyboard.press("Escape");
    const asked = page.waitForRequest(/whoami/);
    await tab.logIn("ann", "hunter2");
    const { cookie, "x-session-token": token, authorization } = await (await asked).allHeaders();
    const replay = () =>
      fetch(`${broker.url}api/whoami`, { headers: { cookie, "x-session-token": token } });
    assert.deepEqual([authorization, (await replay()).status], [undefined, 200]);

    const kept = await page.evaluate(() => ({
      cookies: document.cookie,
      values: [localStorage, sessionStorage].flatMap(Object.values),
      passwordFields: document.querySelectorAll("[type=password]").length,
    }));
    assert.deepEqual(kept, { cookies: "", values: [token], passwordFields: 0 });

    const other = new Tab(await page.context().newPage(), broker.url);
    await other.open("queues");
    await other.isOn("Queues");
    await tab.click("Log out", page);
    for (const each of [tab, other]) {
      await loginOf(each).waitFor();
      await each.reads(each.page.locator("main"), [""]);
    }
    assert.equal((await replay()).status, 401);
    assert.deepEqual(await page.context().cookies(), []);
  },
);

uiTest("each tag shows its own pages and buttons, as soon as it is given", async (tab, broker) => {
  const setTags = (tags) => broker.send("PUT", "users/ann", { tags });
  await broker.define({ users: [{ name: "ann", password: "secret", tags: "" }] });
  await tab.open();
  await tab.isRefused("Log in", { Username: "ann", Password: "secret" }, "Not management user");
  await setTags("management");
  await tab.logIn("ann", "secret");
  const [menu, titles] = [tab.page.locator("nav a"), tab.main.locator("h2")];
  const common = ["Overview", "Queues", "Exchanges", "Connections", "Channels", "Consumers"];
  const charts = ["First steps", "Message rates", "Queued messages", "Latency"];
  await tab.reads(menu, [...common, "Policies", "Limits"]);
  await tab.reads(titles, [...charts, "Advisor"]);
  await setTags("monitoring");
  await tab.reads(titles, [...charts, "Shards", "Advisor", "Nodes"]);

  await tab.open("policies");
  await tab.sees("Adding one needs the tag policymaker");
  await setTags("policymaker");
  await tab.reads(tab.main.getByRole("button"), ["Add a policy"]);
  await setTags("");
  await tab.sees("Your session has ended", loginOf(tab));
});

uiTest(
  "a form outlives refreshes, a lost broker and the login after its restart",
  async (tab, broker) => {
    await tab.enter("queues");
    await tab.click("Add a queue");
    await tab.page.keyboard.type("half");
    await broker.define({ queues: [{ name: "earlier" }] });
    await tab.lists(["earlier"], tab.page);
    await tab.page.keyboard.type("-typed");
    const mayReload = () => dispatchEvent(new Event("beforeunload", { cancelable: true }));
    assert.equal(await tab.page.evaluate(mayReload), false);

    await broker.kill();
    await tab.sees("The broker is lost", tab.page);
    await tab.isRefused("Add", {}, "The broker did not answer");
    await broker.launch();
    await loginOf(tab).waitFor();
    await tab.submit("Log in", { Username: "guest", Password: "guest" });
    await tab.submit("Add");
    await tab.isOn("half-typed");
    await tab.reads(tab.page.locator(".banner"), []);
  },
);

uiTest(
  "alarms and a broker that hangs are shown while refreshing is paused",
  async (tab, broker) => {
    await tab.enter("exchanges");
    await tab.fill({ Refresh: "0" }, tab.page);
    await broker.send("PUT", "node/memory-limit", { absolute: 1 });
    await tab.sees("Publishers are blocked by a memory alarm", tab.page);
    broker.process.kill("SIGSTOP");
    await tab.sees("The broker is lost", tab.page).finally(() => broker.process.kill("SIGCONT"));
    await broker.send("PUT", "node/memory-limit", { relative: 1 });
    await tab.reads(tab.page.locator(".banner"), []);
  },
);

uiTest(
  "it works under a path prefix",
  async (tab) => {
    await tab.enter("exchanges");
    await tab.click("amq.topic");
    await tab.sees("No bindings");
    assert.equal(new URL(tab.page.url()).pathname, "/ops/broker/");
    assert.equal((await tab.page.context().cookies())[0].path, "/ops/broker/api");
  },
  { config: "management.path_prefix = /ops/broker" },
);

uiTest(
  "a page on another port can neither frame the UI nor act in its session",
  async (tab, broker) => {
    const neighbour = createServer((_, response) => response.end("<!doctype html><body>"));
    await once(neighbour.listen(0, "127.0.0.1").unref(), "listening");
    await tab.enter();
    await assert.rejects(
      tab.page.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<b>")),
      /TrustedHTML/,
    );

    await tab.page.goto(`http://127.0.0.1:${neighbour.address().port}/`);
    const framing = tab.page.waitForEvent("console", (it) => it.text().includes("frame-ancestors"));
    await tab.page.evaluate(async (url) => {
      document.body.append(Object.assign(document.createElement("iframe"), { src: url }));
      const body = JSON.stringify({ vhosts: [{ name: "planted" }] });
      await fetch(`${url}api/definitions`, {
        method: "POST",
        mode: "no-cors",
        credentials: "include",
        body,
      });
    }, broker.url);
    await framing;
    assert.deepEqual(await broker.names("vhosts"), ["/"]);
  },
  { provokes: /frame-ancestors|TrustedHTML|^http:\/\/127\.0\.0\.1:\d+\/$/ },
);

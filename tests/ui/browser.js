// Headless Chromium, and the steps that a user takes in it.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { Broker } from "./broker.js";

const PATIENCE_MILLIS = 20_000;

/** Has markup, slashes, spaces, escapes and non-Latin letters. Its image would fail to load. */
export const awkward = (word) => `<img src=x onerror=alert(1)> ${word}/%2F?#&: "кролик"  兎 أرنب`;

export const address = (...path) => `#/${path.map(encodeURIComponent).join("/")}`;

export function launchBrowser() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  assert.ok(executablePath, "put chromium on the PATH, or name it in CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

let launching;

/**
 * A test with a broker and a browser profile of its own. It also fails if a script throws, opens a
 * pop-up, breaks the content security policy or asks another host for anything, other than what it `provokes`.
 */
export function uiTest(name, body, { config, provokes, ...profile } = {}) {
  if (!launching) {
    launching = launchBrowser();
    after(async () => (await launching).close());
  }
  test(name, async (context) => {
    const broker = await Broker.start(config);
    context.after(() => broker.stop());
    const tabs = await (await launching).newContext({ locale: "en-US", ...profile });
    context.after(() => tabs.close());
    tabs.setDefaultTimeout(PATIENCE_MILLIS);

    const offences = [];
    tabs.on("weberror", (error) => offences.push(error.error().stack));
    tabs.on("dialog", (dialog) => offences.push(`pop-up: ${dialog.message()}`) && dialog.dismiss());
    tabs.on(
      "console",
      (line) => /Security Policy|Trusted/.test(line.text()) && offences.push(line.text()),
    );
    tabs.on("request", (it) => it.url().includes(broker.url) || offences.push(it.url()));
    try {
      await body(new Tab(await tabs.newPage(), broker.url), broker);
    } finally {
      assert.deepEqual(
        offences.filter((it) => !provokes?.test(it)),
        [],
      );
    }
  });
}

export class Tab {
  constructor(page, url) {
    this.page = page;
    this.url = url;
    this.main = page.getByRole("main");
    this.dialog = page.getByRole("dialog").last();
  }

  /** Logs in as guest, with a refresh every second. */
  async enter(...path) {
    await this.open(...path);
    await this.logIn("guest", "guest");
    await this.page.getByLabel("Refresh").selectOption("1", { force: true });
  }

  open(...path) {
    return this.page.goto(this.url + address(...path));
  }

  async logIn(name, password) {
    await this.submit("Log in", { Username: name, Password: password });
    await this.main.getByRole("heading", { level: 1 }).waitFor();
  }

  card(name) {
    return this.main.getByRole("region", { name, exact: true });
  }

  click(name, within = this.main) {
    const [button, link] = ["button", "link"].map((it) =>
      within.getByRole(it, { name, exact: true }),
    );
    return button.or(link).first().click();
  }

  /** Sets controls by their labels. */
  async fill(values, within = this.dialog) {
    for (const [label, value] of Object.entries(values)) {
      const control = within.getByLabel(label, { exact: true }).last();
      const kind = await control.evaluate((element) => element.type);
      if (kind === "checkbox") await control.setChecked(value);
      else if (kind === "select-one") await control.selectOption(value);
      else if (kind === "file") await control.setInputFiles(value);
      else await control.fill(value);
    }
  }

  /** Adds lines of a key, a type and a value to a table field. */
  async addLines(lines, within = this.dialog) {
    for (const [Key, type, Value] of lines) {
      await this.click("Add a line", within);
      await this.fill({ Key, "Type of the value": type, Value }, within.locator(".lines"));
    }
  }

  /** Sends the dialog's form, and waits until that has closed it. */
  async submit(action, values = {}) {
    await this.fill(values);
    const dialog = await this.dialog.elementHandle();
    await this.click(action, this.dialog);
    await dialog.waitForElementState("hidden");
  }

  /** Sends the dialog's form, and waits for this reason why it cannot be done. */
  async isRefused(action, values, reason) {
    await this.fill(values);
    await this.click(action, this.dialog);
    await this.sees(reason, this.dialog.getByRole("alert"));
  }

  sees(text, within = this.main) {
    return within.getByText(text).filter({ visible: true }).first().waitFor();
  }

  /** Waits until the elements have exactly these texts, spaces included. */
  reads(elements, texts) {
    return eventually(async () => assert.deepEqual(await elements.allTextContents(), texts));
  }

  isOn(title) {
    return this.reads(this.main.getByRole("heading", { level: 1 }), [title]);
  }

  lists(names, within = this.main) {
    return this.reads(within.locator("tbody td:first-child"), names);
  }

  async download(name, within) {
    const [file] = await Promise.all([
      this.page.waitForEvent("download"),
      this.click(name, within),
    ]);
    return readFile(await file.path());
  }
}

/** Repeats the assertions until they hold. */
export async function eventually(check) {
  const deadline = Date.now() + PATIENCE_MILLIS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
  }
}

// The real broker, on free ports and a data folder of its own.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import amqp from "amqplib";

const PROGRAM = process.env.LEVERET ?? join(import.meta.dirname, "../../target/debug/leveret");
const ANY_PORT = "127.0.0.1:0";

export class Broker {
  #clients = [];

  static async start(config = "") {
    const broker = new Broker();
    broker.folder = await mkdtemp(join(tmpdir(), "leveret-ui-"));
    await writeFile(join(broker.folder, "rabbitmq.conf"), config);
    await broker.launch();
    return broker;
  }

  /** After `kill`, it comes back on the same HTTP port. */
  async launch() {
    const flags = {
      config: "rabbitmq.conf",
      "data-dir": "data",
      shards: 2,
      "amqp-listen": ANY_PORT,
      "metrics-listen": ANY_PORT,
      "http-listen": this.banner?.http ?? ANY_PORT,
    };
    const list = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    this.process = spawn(PROGRAM, list, { cwd: this.folder, stdio: ["ignore", "pipe", "ignore"] });
    await once(this.process, "spawn");
    this.banner = {};
    for await (const line of createInterface(this.process.stdout)) {
      if (line === "ready") return;
      const [key, value] = line.split(/\s+/);
      this.banner[key] = value;
    }
    throw new Error(`${PROGRAM} did not start`);
  }

  async kill() {
    if (this.process.kill("SIGKILL")) await once(this.process, "exit");
  }

  async stop() {
    await Promise.allSettled(this.#clients.map((client) => client.close()));
    await this.kill();
    await rm(this.folder, { recursive: true });
  }

  get url() {
    return `http://${this.banner.http}/`;
  }

  /** As guest. The answer comes as text, since JSON.parse would round its integers. */
  async send(method, path, body) {
    const response = await fetch(`${this.url}api/${path}`, {
      method,
      headers: { authorization: `Basic ${btoa("guest:guest")}` },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${text}`);
    return text;
  }

  async get(path) {
    return JSON.parse(await this.send("GET", path));
  }

  async names(path) {
    return (await this.get(path)).map(({ name }) => name);
  }

  /** Imports definitions, by default into the vhost `/`. */
  define(definitions) {
    const lists = Object.entries(definitions).map(([kind, entries]) => [
      kind,
      entries.map((entry) => ({ vhost: "/", durable: true, ...entry })),
    ]);
    return this.send("POST", "definitions", Object.fromEntries(lists));
  }

  /** An AMQP channel with confirms. */
  async channel({ vhost = "/", name } = {}) {
    const url = `amqp://${this.banner.amqp}/${encodeURIComponent(vhost)}`;
    const clientProperties = name ? { connection_name: name } : {};
    const client = await amqp.connect(url, { clientProperties });
    // Tests close connections and kill the broker.
    client.on("error", () => {});
    this.#clients.push(client);
    return Object.assign(await client.createConfirmChannel(), { client });
  }
}

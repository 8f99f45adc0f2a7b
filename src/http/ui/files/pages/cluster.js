import { get, put } from "../api/client.js";
import { Feed } from "../app/feed.js";
import { button, card, name, pageHeader } from "../parts/blocks.js";
import { ask } from "../parts/dialog.js";
import { text } from "../parts/fields.js";
import { nodesCard } from "./nodes.js";

const PATH = ["cluster-name"];

export function clusterPage() {
  /** @type {Feed<{ name: string }>} */
  const feed = new Feed(() => get(PATH));
  const renamer = feed.show((cluster) => button("Rename", () => rename(cluster.name)));
  return [
    pageHeader({ title: "Cluster" }),
    card("Name", [feed.problem, feed.show((cluster) => name(cluster.name))], renamer),
    nodesCard(),
  ];
}

/** @param {string} value */
function rename(value) {
  ask({
    title: "Rename the cluster",
    explanation: "Clients are told this name when they connect.",
    action: "Rename",
    fields: { name: text("Name", { value, required: true }) },
    run: (cluster) => put(PATH, cluster).then(() => "Renamed the cluster."),
  });
}

import { sourcesCard } from "../parts/bindings.js";
import { badge, card, grid, orDefault, row } from "../parts/blocks.js";
import { deleteButton, detailPage } from "../parts/detail.js";
import { rangeChoice, ratesCard, sampledFeed } from "../parts/history.js";
import { publishButton } from "../parts/publish.js";
import { routingMap } from "../parts/routing-map.js";
import { declaredFacts, featureBadges } from "../parts/values.js";

/** @import { Exchange } from "../api/types.js" */
/** @import { Feed } from "../app/feed.js" */

/**
 * @param {string} vhost
 * @param {string} segment
 */
export function exchangePage(vhost, segment) {
  const [path, name] = [["exchanges", vhost, segment], segment === "amq.default" ? "" : segment];
  /** @type {Feed<Exchange>} */
  const feed = sampledFeed(path);
  const actions = [
    rangeChoice(),
    !segment.startsWith("amq.") &&
      deleteButton("exchange", path, "Its bindings go with it, and publishing to it will fail."),
    publishButton(vhost, name),
  ];
  /** @param {Exchange} exchange */
  const summary = (exchange) => row(badge(exchange.type), featureBadges(exchange));
  const rates = { In: "message_stats.publish_in", Out: "message_stats.publish_out" };
  return detailPage(
    { kind: "exchange", title: orDefault(name), vhost, feed, summary, actions },
    grid(ratesCard("Message rates", feed, rates), card("Details", feed.show(declaredFacts))),
    routingMap(vhost, name, feed),
    name && sourcesCard("exchange", vhost, name),
  );
}

//! The pages that Prometheus scrapes: Leveret's own series, and RabbitMQ's for its dashboards.

mod latency;
mod node;
mod page;
mod queues;

use std::{fmt, sync::Arc};

use axum::{
    Router,
    extract::{RawQuery, State},
    http::header,
    response::IntoResponse,
    routing::get,
};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, text},
    registry::Registry,
};

use crate::{admin::Admin, metrics::Shards, queue::QueueReport};
use latency::LatencySeries;
use node::NodeSeries;
use page::Page;
use queues::{Detail, QueueSeries};

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) fn routes(admin: Arc<Admin>) -> Router {
    let detailed = |admin, RawQuery(query): RawQuery| {
        scrape(admin, Detail::chosen_by(&query.unwrap_or_default()))
    };
    Router::new()
        .route("/metrics", get(|admin| scrape(admin, Detail::Aggregated)))
        .route("/metrics/per-object", get(|admin| scrape(admin, Detail::PerObject)))
        .route("/metrics/detailed", get(detailed))
        .with_state(admin)
}

async fn scrape(State(admin): State<Arc<Admin>>, detail: Detail) -> impl IntoResponse {
    let (metrics, reports): (_, Vec<QueueReport>) = admin.metrics_and_queues().await;
    let mut registry = Registry::default();
    let node = NodeSeries::new(&admin, &metrics, &reports, &detail);
    if node.is_whole() {
        let latency = admin.latency().await;
        let latency =
            admin.read(|topology| LatencySeries::new(topology, &latency, &reports, &detail));
        let own = registry.sub_registry_with_prefix("leveret");
        own.register_collector(Box::new(Shards(metrics)));
        own.register_collector(Box::new(latency));
    }
    let queues = admin.read(|topology| QueueSeries::new(topology, reports, detail));
    registry.register_collector(Box::new(RabbitMq(node, queues)));
    let mut page = String::new();
    text::encode(&mut page, &registry).expect("writing to a string cannot fail");
    ([(header::CONTENT_TYPE, CONTENT_TYPE)], page)
}

#[derive(Debug)]
struct RabbitMq(NodeSeries, QueueSeries);

impl Collector for RabbitMq {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let page = &mut Page(encoder);
        self.0.encode(page)?;
        self.1.encode(page)
    }
}

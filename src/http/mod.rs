//! The HTTP listeners. They run on a thread of their own, off the shards.

use std::{io, net::TcpListener, sync::Arc, thread};

use axum::{Router, extract::State, http::header, response::IntoResponse, routing::get};
use tokio::sync::oneshot;

use crate::{metrics, shard};

/// Serves until the process ends. The management port has no routes, and answers 404.
pub fn spawn(
    management: TcpListener,
    metrics: TcpListener,
    shards: Arc<[shard::Handle]>,
) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let scrape_routes = Router::new().route("/metrics", get(scrape)).with_state(shards);
    for (listener, routes) in [(management, Router::new()), (metrics, scrape_routes)] {
        let _context = runtime.enter();
        let listener = tokio::net::TcpListener::from_std(listener)?;
        runtime.spawn(axum::serve(listener, routes).into_future());
    }
    let serve = move || runtime.block_on(std::future::pending::<()>());
    thread::Builder::new().name("http".into()).spawn(serve).map(drop)
}

async fn scrape(State(shards): State<Arc<[shard::Handle]>>) -> impl IntoResponse {
    let ask = |shard: &shard::Handle| {
        let (sender, answer) = oneshot::channel();
        // The scraper may have hung up by the time the shard answers.
        shard.metrics(|metrics| drop(sender.send(metrics)));
        answer
    };
    let mut all = Vec::new();
    for answer in shards.iter().map(ask).collect::<Vec<_>>() {
        all.push(answer.await.expect("a shard answers"));
    }
    ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::render(all))
}

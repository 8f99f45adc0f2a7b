//! The pages that Prometheus scrapes.

use std::sync::Arc;

use axum::{Router, extract::State, http::header, response::IntoResponse, routing::get};

use crate::{admin::Admin, metrics};

pub(super) fn routes(admin: Arc<Admin>) -> Router {
    Router::new().route("/metrics", get(scrape)).with_state(admin)
}

async fn scrape(State(admin): State<Arc<Admin>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::render(admin.metrics().await))
}

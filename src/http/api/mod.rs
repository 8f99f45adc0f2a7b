//! RabbitMQ's management API.

use std::sync::Arc;

use axum::Router;

use crate::admin::Admin;

/// Called on the runtime, so that it can start tasks.
pub(super) fn routes(_admin: Arc<Admin>) -> Router {
    Router::new()
}

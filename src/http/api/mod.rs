//! RabbitMQ's management API. A request passes the [`gate`], which gives it to the handler that
//! the table of [`routes`] names. `docs/http-api.md` describes it for users.

mod call;
mod caller;
mod definitions;
mod error;
mod gate;
pub mod json;
mod listing;
mod query;
mod rates;
mod resources;
mod routes;
mod sessions;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{Router, routing::MethodRouter};
use http::{Method, StatusCode};

use crate::admin::Admin;
use call::Call;
pub use definitions::{check_form, import};
pub use error::{Error, Result};
use gate::Gate;
use rates::Rates;
use sessions::Sessions;

/// The method of every route, and its path after `/api`.
pub fn endpoints() -> impl Iterator<Item = (Method, &'static str)> {
    routes::all().into_iter().map(|route| (route.method, route.path))
}

/// Called on the runtime, so that it can start tasks.
pub(super) fn routes(admin: Arc<Admin>, session_lifetime: Duration) -> Router {
    let rates = Arc::new(Rates::new(admin.clone()));
    tokio::spawn(rates.clone().sample());
    let gate = Gate { admin, rates, sessions: Sessions::new(session_lifetime).into() };

    let mut paths = BTreeMap::<_, MethodRouter>::new();
    for route in routes::all().into_iter().map(Arc::new) {
        let (path, gate) = (route.path, gate.clone());
        let filter = route.method.clone().try_into().expect("a standard method");
        let serve = move |door, request| gate::serve(route, gate, door, request);
        let methods = paths.remove(path).unwrap_or_default().on(filter, serve);
        paths.insert(path, methods);
    }
    let mut router = Router::new();
    for (path, methods) in paths {
        // Several client libraries end their paths with a slash.
        router = router.route(&format!("/api{path}/"), methods.clone());
        router = router.route(&format!("/api{path}"), methods);
    }
    router.fallback(async || Error::not_found()).method_not_allowed_fallback(
        async |method: Method| {
            let reason = format!("{method} is not allowed here");
            Error::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", reason)
        },
    )
}

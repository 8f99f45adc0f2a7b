//! What every request goes through before its handler: origin, login, access and size.

use std::sync::Arc;

use axum::{
    body::{Body, HttpBody},
    extract::{ConnectInfo, FromRequestParts, RawPathParams, Request},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode, header, request::Parts};

use super::{
    Call, Error, Rates, Result, Sessions,
    call::Path,
    caller::{Access, Caller, require},
    query::Query,
    routes::{BodyLimit, Route},
    sessions::TOKEN_HEADER,
};
use crate::{admin::Admin, http::Door};

const SMALL_BODY_BYTES: usize = 1 << 20;
const DEFINITIONS_BYTES: usize = 256 << 20;

/// What all requests share.
#[derive(Clone)]
pub struct Gate {
    pub admin: Arc<Admin>,
    pub rates: Arc<Rates>,
    pub sessions: Arc<Sessions>,
}

pub async fn serve(
    route: Arc<Route>,
    gate: Gate,
    ConnectInfo(door): ConnectInfo<Door>,
    request: Request,
) -> Response {
    let has_own_login_form = request.headers().contains_key(TOKEN_HEADER);
    let mut response = handle(&route, gate, door, request).await.into_response();
    let headers = response.headers_mut();
    // A browser would answer the challenge with a form of its own, and keep the password.
    if has_own_login_form {
        headers.remove(header::WWW_AUTHENTICATE);
    }
    // Answers hold users' text, and some hold messages or password hashes.
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

async fn handle(route: &Route, gate: Gate, door: Door, request: Request) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    if !head.method.is_safe() && is_cross_site(&head.headers) {
        let reason = "a page of another site cannot change the broker";
        return Err(Error::new(StatusCode::FORBIDDEN, "forbidden", reason));
    }
    let parameters = RawPathParams::from_request_parts(&mut head, &()).await;
    let query = Query::of(&head.uri)?;
    let path = Path::new(&parameters.map_err(Error::bad_request)?, &query)?;
    let Parts { method, uri, headers, .. } = head;

    // Only those who may use the route can make the broker hold a body. Its upload may outlast
    // their rights, so these are checked again afterwards.
    let admit = || admit(&gate, door, &headers, route.access, path.get("vhost"));
    if !body.is_end_stream() {
        admit()?;
    }
    let body = read(body, route.body, &gate.admin).await?;
    let (caller, access) = (admit()?, route.access);

    let user = caller.name().map(str::to_owned);
    let Gate { admin, rates, sessions } = gate;
    let call = Call { admin, rates, sessions, door, caller, access, path, query, headers, body };
    let response = (route.handler)(call).await;
    if !method.is_safe() && access != Access::Member && response.status().is_success() {
        tracing::info!(user, %method, path = uri.path(), "changed over HTTP");
    }
    Ok(response)
}

/// A browser tells where a request comes from, and other clients send neither header.
fn is_cross_site(headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin.split_once("://").is_none_or(|(_, host)| Some(host) != text("host"))
        }
        (None, None) => false,
    }
}

fn admit(
    Gate { admin, sessions, .. }: &Gate,
    door: Door,
    headers: &HeaderMap,
    access: Access,
    vhost: Option<&str>,
) -> Result<Caller> {
    admin.read(|topology| {
        let caller = Caller::log_in(topology, &admin.tunables, sessions, door, headers)?;
        caller.check_tags(access)?;
        // An administrator's route may be about to make the vhost.
        if let Some(vhost) = vhost.filter(|_| access != Access::Administrator) {
            topology.vhost_record(vhost).ok_or_else(Error::not_found)?;
            let reaches = caller.reaches(topology, vhost, access);
            require(reaches, "User not authorised to access virtual host")?;
        }
        Ok(caller)
    })
}

async fn read(body: Body, limit: BodyLimit, admin: &Admin) -> Result<Bytes> {
    let limit = match limit {
        BodyLimit::Small => SMALL_BODY_BYTES,
        // With room for base64 or escapes.
        BodyLimit::Message => 2 * admin.tunables.max_message_bytes + SMALL_BODY_BYTES,
        BodyLimit::Definitions => DEFINITIONS_BYTES,
    };
    let too_large = || {
        let reason = format_args!("the body must be complete, and no larger than {limit} bytes");
        Error::new(StatusCode::PAYLOAD_TOO_LARGE, "payload_too_large", reason)
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    axum::body::to_bytes(body, limit).await.map_err(|_| too_large())
}

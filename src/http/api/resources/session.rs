//! Logging in and out. The gate has checked the password by the time that these run.

use std::time::{Duration, Instant};

use axum::response::IntoResponse;
use http::{HeaderName, header};

use super::prelude::*;
use crate::{
    admin::Actor,
    http::{
        Door,
        api::sessions::{Secrets, cookie_name},
    },
};

pub async fn start(call: Call) -> Result<impl IntoResponse> {
    // A session that could start another would never expire.
    let (Actor::User(user), None) = (&call.caller.actor, call.caller.session) else {
        return Err(Error::bad_request("a session starts with a user's name and password"));
    };
    let sessions = &call.sessions;
    let Secrets { cookie, token } = sessions.start(user, Instant::now());
    let answer = serde_json::json!({"token": token, "seconds": sessions.lifetime.as_secs()});
    Ok((StatusCode::CREATED, set_cookie(&call, &cookie, sessions.lifetime), json::value(answer)))
}

pub async fn end(call: Call) -> Result<impl IntoResponse> {
    let missing = || Error::bad_request("the request has no session");
    call.sessions.end(call.caller.session.ok_or_else(missing)?);
    Ok((StatusCode::NO_CONTENT, set_cookie(&call, "", Duration::ZERO)))
}

/// Without a `Path`, it holds for `api` as the browser sees that, whatever a proxy puts before it.
fn set_cookie(call: &Call, value: &str, lifetime: Duration) -> [(HeaderName, String); 1] {
    // The origin tells of TLS that ends at a proxy.
    let is_secure = matches!(call.door, Door::Network { is_secure: true, .. })
        || call.headers.get(header::ORIGIN).is_some_and(|it| it.as_bytes().starts_with(b"https:"));
    let (name, seconds) = (cookie_name(&call.headers), lifetime.as_secs());
    let secure = if is_secure { "; Secure" } else { "" };
    let cookie = format!("{name}={value}; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}");
    [(header::SET_COOKIE, cookie)]
}

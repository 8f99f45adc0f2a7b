//! A refused request, in the form that RabbitMQ's clients parse.

use std::fmt::{self, Display};

use axum::response::{IntoResponse, Response};
use http::{HeaderValue, StatusCode, header};

use super::json;
use crate::wire::{self, ReplyCode};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Error {
    status: StatusCode,
    label: &'static str,
    reason: String,
}

impl Error {
    pub fn new(status: StatusCode, label: &'static str, reason: impl Display) -> Self {
        Self { status, label, reason: reason.to_string() }
    }

    pub fn bad_request(reason: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", reason)
    }

    /// RabbitMQ answers 401 to a user who lacks a right, too, and its clients expect that.
    pub fn not_authorised(reason: impl Display) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "not_authorised", reason)
    }

    pub fn session_ended(reason: impl Display) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "session_ended", reason)
    }

    pub fn unavailable(reason: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "service_unavailable", reason)
    }

    /// RabbitMQ answers 400 where the vhost or the user of a permission is missing.
    pub fn without_404(self) -> Self {
        if self.status == StatusCode::NOT_FOUND { Self::bad_request(self) } else { self }
    }

    pub fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "Object Not Found", "Not Found")
    }
}

impl From<wire::Error> for Error {
    fn from(error: wire::Error) -> Self {
        let reason = error.reason();
        match error.code() {
            ReplyCode::AccessRefused => Self::not_authorised(reason),
            ReplyCode::NotFound => Self::new(StatusCode::NOT_FOUND, "not_found", reason),
            ReplyCode::InternalError => Self::unavailable(reason),
            _ => Self::bad_request(reason),
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Error {}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let body = json::value(serde_json::json!({"error": self.label, "reason": self.reason}));
        let mut response = (self.status, body).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static(r#"Basic realm="Leveret Management""#);
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    }
}

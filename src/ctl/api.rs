//! Requests to the management API, and what its refusals mean for the exit code.

use std::{cell::OnceCell, io::ErrorKind};

use http::{HeaderValue, Method, StatusCode, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::Agent;

use crate::{
    failure::{Exit, Failure, Result},
    target::{Endpoint, Target},
};

/// Dots too, since `.` and `..` are valid names.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub struct Api {
    pub target: Target,
    pub endpoint: Endpoint,
    pub node_name: OnceCell<String>,
    agent: Agent,
}

#[must_use]
pub struct Request<'a> {
    api: &'a Api,
    method: Method,
    path: Vec<String>,
    query: Vec<String>,
    reason: Option<String>,
    body: Vec<u8>,
}

impl Api {
    pub fn new(target: Target) -> Result<Self> {
        let endpoint = target.endpoint()?;
        let agent = target.agent(&endpoint)?;
        Ok(Self { target, endpoint, node_name: OnceCell::new(), agent })
    }

    pub fn get(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::GET, path, Vec::new())
    }

    pub fn put(&self, path: &[&str], body: &Value) -> Request<'_> {
        self.request(Method::PUT, path, body.to_string().into())
    }

    pub fn post(&self, path: &[&str], body: Vec<u8>) -> Request<'_> {
        self.request(Method::POST, path, body)
    }

    pub fn delete(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::DELETE, path, Vec::new())
    }

    fn request(&self, method: Method, path: &[&str], body: Vec<u8>) -> Request<'_> {
        let escape = |segment| utf8_percent_encode(segment, ESCAPED).to_string();
        let path = path.iter().copied().map(escape).collect();
        Request { api: self, method, path, query: Vec::new(), reason: None, body }
    }

    fn unreachable(&self, error: &ureq::Error) -> Failure {
        let endpoint = &self.endpoint;
        let (exit, hint) = match error {
            ureq::Error::Timeout(_) => (Exit::Timeout, ""),
            ureq::Error::Io(error) if error.kind() == ErrorKind::PermissionDenied => {
                (Exit::NoPermission, "\nRun this as the broker's user, or log in with --url.")
            }
            _ => (Exit::Unavailable, "\nIs it running? --data-dir and --url say where to look."),
        };
        exit.because(format_args!("no answer from a broker at {endpoint}: {error}{hint}"))
    }
}

impl Request<'_> {
    pub fn body(self, body: &Value) -> Self {
        Self { body: body.to_string().into(), ..self }
    }

    pub fn flag(mut self, name: &str, set: bool) -> Self {
        self.query.extend(set.then(|| format!("{name}=true")));
        self
    }

    pub fn number(mut self, name: &str, value: u64) -> Self {
        self.query.push(format!("{name}={value}"));
        self
    }

    /// Spares the broker the fields that nobody will read.
    pub fn columns(mut self, fields: &[&str]) -> Self {
        self.query.push(format!("columns={}", fields.join(",")));
        self
    }

    /// What a closed connection's client is told.
    pub fn reason(self, reason: &str) -> Self {
        Self { reason: Some(reason.replace(char::is_control, " ")), ..self }
    }

    pub fn send(self) -> Result<Vec<u8>> {
        let path = self.path.join("/");
        let missing = || Exit::Unavailable.because(format_args!("the broker has no /api/{path}"));
        self.try_send()?.ok_or_else(missing)
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        decode(&self.send()?)
    }

    pub fn try_json<T: DeserializeOwned>(self) -> Result<Option<T>> {
        self.try_send()?.as_deref().map(decode).transpose()
    }

    /// The answer's body, or `None` if the object does not exist.
    pub fn try_send(self) -> Result<Option<Vec<u8>>> {
        let api = self.api;
        // Servers may skip an empty segment, and so act on another object than the one meant.
        if self.path.iter().any(String::is_empty) {
            return Err(Exit::Usage.because("a name cannot be empty"));
        }
        let request = self.build().map_err(|error| Exit::Usage.because(error))?;
        let (status, body) = (api.agent.run(request))
            .and_then(|mut it| Ok((it.status(), it.body_mut().with_config().read_to_vec()?)))
            .map_err(|error| api.unreachable(&error))?;
        match status {
            StatusCode::NOT_FOUND => Ok(None),
            _ if status.is_success() => Ok(Some(body)),
            _ => Err(refusal(status, &body)),
        }
    }

    fn build(self) -> http::Result<http::Request<Vec<u8>>> {
        let mut request = http::Request::builder().method(self.method);
        let base = match &self.api.endpoint {
            Endpoint::Local(_) => "http://localhost",
            Endpoint::Remote { base, authorization, .. } => {
                request = request.header(header::AUTHORIZATION, authorization);
                base
            }
        };
        if let Some(reason) = self.reason {
            request = request.header("x-reason", HeaderValue::from_bytes(reason.as_bytes())?);
        }
        let url = format!("{base}/api/{}?{}", self.path.join("/"), self.query.join("&"));
        let request = request.uri(url.trim_end_matches('?'));
        request.header(header::CONTENT_TYPE, "application/json").body(self.body)
    }
}

fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| {
        Exit::Software.because(format_args!("the answer is not the management API's: {error}"))
    })
}

fn refusal(status: StatusCode, body: &[u8]) -> Failure {
    let reason = match serde_json::from_slice::<Value>(body).unwrap_or_default().get("reason") {
        Some(Value::String(reason)) => reason.clone(),
        Some(other) => other.to_string(),
        None => format!("the broker answered {status}"),
    };
    match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            Exit::NoPermission.because(format_args!("access refused: {reason}"))
        }
        _ => Exit::Unavailable.because(reason),
    }
}

//! A small client for the API. Paths are written as they follow `/api/`.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, Request, Response};
pub use serde_json::{Value, json};

pub use crate::support::*;

/// That of every user whom [`Api::add_user`] makes.
pub const PASSWORD: &str = "secret";
pub const EVERYTHING: [&str; 3] = [".*"; 3];

/// A broker with two shards, and `guest`'s view of it.
pub fn start() -> (Broker, Api) {
    let broker = Broker::start(2);
    let api = Api::of(&broker);
    (broker, api)
}

#[derive(Clone)]
pub struct Api {
    agent: ureq::Agent,
    pub address: String,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// Null if there is none.
    pub body: Value,
}

impl Reply {
    #[track_caller]
    pub fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    #[track_caller]
    pub fn refuses(self, status: u16, part_of_reason: &str) {
        let body = self.is(status);
        assert!(body["error"].is_string(), "{body}");
        assert!(body["reason"].as_str().unwrap().contains(part_of_reason), "{body}");
    }
}

impl Api {
    pub fn of(broker: &Broker) -> Self {
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = config.timeout_global(Some(PATIENCE)).build().into();
        let address = broker.banner("http").to_owned();
        Self { agent, address, headers: Vec::new() }.login("guest", "guest")
    }

    pub fn anonymous(&self) -> Self {
        Self { headers: Vec::new(), ..self.clone() }
    }

    pub fn login(&self, user: &str, password: &str) -> Self {
        let credentials = BASE64_STANDARD.encode(format!("{user}:{password}"));
        self.anonymous().with("authorization", &format!("Basic {credentials}"))
    }

    pub fn with(&self, header: &'static str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.push((header, value.into()));
        api
    }

    pub fn send(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Reply {
        let (head, text) = self.send_to(method, &format!("/api/{path}"), body).into_parts();
        let body =
            if text.is_empty() { Value::Null } else { serde_json::from_slice(&text).unwrap() };
        Reply { status: head.status.as_u16(), headers: head.headers, body }
    }

    /// For any path of the listener, and any kind of answer.
    pub fn send_to(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Response<Vec<u8>> {
        let uri = format!("http://{}{path}", self.address);
        let mut request = Request::builder().method(method).uri(uri);
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let response = match body.as_ref() {
            [] if method == "GET" => self.agent.run(request.body(()).unwrap()),
            body => self.agent.run(request.body(body).unwrap()),
        };
        let (head, mut body) = response.unwrap().into_parts();
        Response::from_parts(head, body.with_config().read_to_vec().unwrap())
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "")
    }

    pub fn put(&self, path: &str, body: Value) -> Reply {
        self.send("PUT", path, body.to_string())
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, body.to_string())
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, "")
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> Value {
        self.get(path).is(200)
    }

    /// One field of each member of a list.
    #[track_caller]
    pub fn column(&self, path: &str, field: &str) -> Value {
        column(&self.read(path), field)
    }

    /// Makes something with every setting at its default.
    #[track_caller]
    pub fn create(&self, path: &str) {
        self.put(path, json!({})).is(201);
    }

    #[track_caller]
    pub fn add_user(&self, name: &str, tags: &str) -> Self {
        self.put(&format!("users/{name}"), json!({"password": PASSWORD, "tags": tags})).is(201);
        self.login(name, PASSWORD)
    }

    #[track_caller]
    pub fn permit(&self, vhost: &str, user: &str, [configure, write, read]: [&str; 3]) {
        let patterns = json!({"configure": configure, "write": write, "read": read});
        assert!(self.put(&format!("permissions/{vhost}/{user}"), patterns).status < 300);
    }

    /// In the default vhost.
    pub fn publish(&self, exchange: &str, key: &str, payload: &str) -> Reply {
        let message = json!({
            "properties": {}, "routing_key": key, "payload": payload, "payload_encoding": "string",
        });
        self.post(&format!("exchanges/%2F/{exchange}/publish"), message)
    }

    /// In the default vhost.
    pub fn fetch(&self, queue: &str, count: usize, ackmode: &str) -> Reply {
        let request = json!({"count": count, "ackmode": ackmode, "encoding": "auto"});
        self.post(&format!("queues/%2F/{queue}/get"), request)
    }
}

pub fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

/// Compares only the fields that `expected` has, at any depth.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(actual), Value::Object(expected)) => {
                expected.iter().all(|(name, it)| actual.get(name).is_some_and(|got| has(got, it)))
            }
            (Value::Array(actual), Value::Array(expected)) => {
                actual.len() == expected.len()
                    && actual.iter().zip(expected).all(|(a, b)| has(a, b))
            }
            _ => actual == expected,
        }
    }
    assert!(has(actual, &expected), "expected {expected}\nwithin {actual}");
}

/// An AMQP connection with channel 1 open.
pub fn connect(broker: &Broker, user: &str, password: &str, vhost: &str) -> Raw {
    let mut raw = broker.greeted();
    raw.send(plain_login(user, password)).expect::<connection::Tune>();
    raw.send((default_tuning(), open_vhost(vhost))).expect::<connection::OpenOk>();
    raw.open_channel(1);
    raw
}

pub fn escape(name: &str) -> String {
    percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC).to_string()
}

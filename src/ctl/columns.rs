//! How a field of the API becomes a column of `rabbitmqctl`, with the Erlang notation that scripts
//! have come to parse.

use std::net::IpAddr;

use serde_json::{Value, json};

use crate::failure::{Exit, Result};

#[derive(Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    /// The field's name, with dots between the levels of a nested one.
    source: &'static str,
    style: Style,
}

#[derive(Clone, Copy)]
pub enum Style {
    Plain,
    /// The same in every row.
    Constant(&'static str),
    /// `[a, b]`
    Tags,
    /// An AMQP table: `[{"name",1}]`.
    Fields,
    /// JSON, which stays a string within JSON.
    Document,
    /// Numbers in JSON.
    Address,
    /// `{0,9,1}`
    Protocol,
    /// See [`pid`].
    Pid,
    /// `[<a>, <b>]`
    Pids,
}

/// The columns of one kind of object.
pub struct Columns {
    /// The names shown when none are asked for, separated by spaces.
    pub default: &'static str,
    /// Further names, separated by spaces.
    pub others: &'static str,
    /// Name, source and style of each column that is not simply the field of its name.
    pub special: &'static [(&'static str, &'static str, Style)],
}

impl Columns {
    /// Names may also be joined by commas.
    pub fn select(&self, asked: &[String]) -> Result<Vec<Column>> {
        let known = || self.default.split_whitespace().chain(self.others.split_whitespace());
        let mut names: Vec<_> = asked.iter().flat_map(|it| it.split(',')).map(str::trim).collect();
        names.retain(|name| !name.is_empty());
        if names.is_empty() {
            names.extend(self.default.split_whitespace());
        }
        let column = |asked: &str| {
            let name = known().find(|name| *name == asked).ok_or_else(|| {
                let known = known().collect::<Vec<_>>().join(", ");
                Exit::Usage.because(format_args!(
                    "Info key(s) {asked} are not supported\nEach must be one of {known}"
                ))
            })?;
            let special = self.special.iter().copied().find(|special| special.0 == name);
            let (name, source, style) = special.unwrap_or((name, name, Style::Plain));
            Ok(Column { name, source, style })
        };
        names.into_iter().map(column).collect()
    }
}

impl Column {
    pub fn plain(name: &'static str) -> Self {
        Self { name, source: name, style: Style::Plain }
    }

    /// The field to ask the API for.
    pub fn field(&self) -> &'static str {
        self.source.split_once('.').map_or(self.source, |(outermost, _)| outermost)
    }

    pub fn value<'a>(&self, object: &'a Value) -> &'a Value {
        self.source.split('.').fold(object, |value, field| &value[field])
    }

    pub fn text(&self, object: &Value) -> String {
        match (self.style, self.value(object)) {
            (Style::Constant(text), _) => text.into(),
            (_, Value::Null) => String::new(),
            (Style::Pid, Value::String(name)) => pid(name),
            (Style::Protocol, _) => "{0,9,1}".into(),
            (Style::Tags | Style::Pids, Value::Array(names)) => {
                let shown = if matches!(self.style, Style::Pids) { pid } else { str::to_owned };
                let names = Vec::from_iter(names.iter().flat_map(Value::as_str).map(shown));
                format!("[{}]", names.join(", "))
            }
            (Style::Document, document) => {
                let mut document = document.clone();
                document.sort_all_objects();
                document.to_string()
            }
            (_, Value::String(text)) => text.clone(),
            (_, value) => term(value),
        }
    }

    pub fn json(&self, object: &Value) -> Value {
        match (self.style, self.value(object)) {
            (Style::Constant(_) | Style::Document | Style::Pid, _) | (_, Value::Null) => {
                self.text(object).into()
            }
            (Style::Protocol, _) => json!([0, 9, 1]),
            (Style::Fields, table) => typed(table).1,
            (Style::Address, Value::String(host)) => match host.parse() {
                Ok(IpAddr::V4(address)) => json!(address.octets()),
                Ok(IpAddr::V6(address)) => json!(address.segments()),
                Err(_) => json!(host),
            },
            (_, Value::Object(fields)) if fields.is_empty() => json!([]),
            (_, value) => value.clone(),
        }
    }
}

/// Stands in for an Erlang process id: the name of a connection or channel, as one word.
fn pid(name: &str) -> String {
    format!("<{}>", name.replace(' ', ""))
}

/// The connection's name, given that or its [`pid`].
pub fn connection_name(id: &str) -> String {
    match id.strip_prefix('<').and_then(|id| id.strip_suffix('>')) {
        Some(pid) => pid.replace("->", " -> "),
        None => id.into(),
    }
}

fn term(value: &Value) -> String {
    let items: Vec<_> = match value {
        Value::Array(items) => items.iter().map(term).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, it)| format!("{{{},{}}}", json!(name), term(it))).collect()
        }
        scalar => return scalar.to_string(),
    };
    format!("[{}]", items.join(","))
}

/// A value's AMQP type, as far as JSON tells it, and tables as `[name, type, value]` triples.
fn typed(value: &Value) -> (&'static str, Value) {
    let kind = match value {
        Value::Null => "void",
        Value::Bool(_) => "bool",
        Value::Number(number) if number.is_f64() => "double",
        Value::Number(_) => "long",
        Value::String(_) => "longstr",
        Value::Array(_) => "array",
        Value::Object(fields) => {
            let triple = |(name, value)| {
                let (kind, value) = typed(value);
                json!([name, kind, value])
            };
            return ("table", fields.iter().map(triple).collect());
        }
    };
    (kind, value.clone())
}

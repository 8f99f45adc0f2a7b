//! Request bodies, and the loose forms in which tools send their values.

use std::{ops::Deref, str::FromStr};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{
    encoding,
    http::api::{Error, Result},
};

/// Reads an object, for which an empty body may stand. An error names the field at fault.
pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let body = encoding::unmarked(body)
        .map_err(|error| Error::bad_request(format_args!("not_json: {error}")))?;
    let body = match body.trim_ascii_start() {
        [] => b"{}",
        [b'{', ..] => body,
        _ => return Err(Error::bad_request("not_json: expected a JSON object")),
    };
    let mut reader = serde_json::Deserializer::from_slice(body);
    let not_json = |error| Error::bad_request(format_args!("not_json: {error}"));
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        if error.inner().is_data() {
            Error::bad_request(error)
        } else {
            not_json(error.into_inner())
        }
    })?;
    reader.end().map_err(not_json)?;
    Ok(value)
}

/// An object. RabbitMQ writes an empty one as `[]`, and Go's clients as `null`.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct Fields(pub Map<String, Value>);

impl TryFrom<Value> for Fields {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Object(fields) => Ok(Self(fields)),
            Value::Array(members) if members.is_empty() => Ok(Self::default()),
            Value::Null => Ok(Self::default()),
            other => Err(format!("{other} is not an object")),
        }
    }
}

/// A boolean, which rabbitmqadmin sends as a string.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct Flag(bool);

impl Flag {
    pub fn is_set(flag: Option<Self>) -> bool {
        flag.is_some_and(|flag| flag.0)
    }
}

impl TryFrom<Value> for Flag {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        from_text(&value).map(Self).ok_or_else(|| format!("{value} is not true or false"))
    }
}

/// An integer, which rabbitmqadmin sends as a string.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(try_from = "Value", bound = "T: FromStr")]
pub struct Number<T>(pub T);

impl<T: FromStr> TryFrom<Value> for Number<T> {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        from_text(&value).map(Self).ok_or_else(|| format!("{value} is not an integer in range"))
    }
}

fn from_text<T: FromStr>(value: &Value) -> Option<T> {
    value.as_str().map_or_else(|| value.to_string().parse(), str::parse).ok()
}

/// A name or key that fits a short string of AMQP.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Short {
    text: String,
    /// What the text stands for, if not for itself.
    binary: Option<Vec<u8>>,
}

impl Short {
    pub fn check(name: &[u8]) -> Result<(), String> {
        let too_long = |_| format!("a name of {} bytes is longer than 255", name.len());
        u8::try_from(name.len()).map(drop).map_err(too_long)
    }

    pub fn of_any_length(text: String) -> Self {
        Self { binary: super::bytes::decode(&text), text }
    }

    /// As it was written, for the names that are always text.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl TryFrom<String> for Short {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let short = Self::of_any_length(text);
        Self::check(&short).map(|()| short)
    }
}

impl Deref for Short {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.binary.as_deref().unwrap_or(self.text.as_bytes())
    }
}

/// A list of words, or one string with commas as RabbitMQ wrote them before 3.9.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "TagsForm")]
pub struct Tags(pub Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of strings, or one string with commas")]
enum TagsForm {
    List(Vec<String>),
    Text(String),
}

impl From<TagsForm> for Tags {
    fn from(form: TagsForm) -> Self {
        let text = match form {
            TagsForm::List(tags) => tags.join(","),
            TagsForm::Text(text) => text,
        };
        Self(text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect())
    }
}

//! JSON in and out. Nothing here knows the broker.

mod bytes;
mod columns;
mod input;
mod object;
mod properties;
mod table;

use axum::response::{IntoResponse, Response};
use http::{HeaderValue, header};
use serde::Serialize;

pub use columns::Columns;
pub use input::{Fields, Flag, Number, Short, Tags, parse};
pub use object::Object;
pub use properties::{PropertiesBuf, write_properties};
pub use table::{Arguments, Json};

/// Encoded JSON, as the body of a response.
pub struct Document(pub Vec<u8>);

impl IntoResponse for Document {
    fn into_response(self) -> Response {
        let content_type = HeaderValue::from_static("application/json");
        ([(header::CONTENT_TYPE, content_type)], self.0).into_response()
    }
}

pub fn value(value: impl Serialize) -> Document {
    let mut text = Vec::new();
    write_value(&mut text, value);
    Document(text)
}

pub fn object(columns: &Columns, fill: impl FnOnce(&mut Object)) -> Document {
    let mut text = Vec::new();
    Object::write(&mut text, columns, fill);
    Document(text)
}

pub fn array<T>(
    columns: &Columns,
    items: impl IntoIterator<Item = T>,
    fill: impl FnMut(&mut Object, T),
) -> Document {
    let mut text = Vec::new();
    object::write_array(&mut text, columns, items, fill);
    Document(text)
}

fn write_value(text: &mut Vec<u8>, value: impl Serialize) {
    serde_json::to_writer(text, &value).expect("every key is a string");
}

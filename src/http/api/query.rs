//! The parameters after a URL's `?`.

use std::{collections::HashMap, str::FromStr};

use http::Uri;

use super::{Error, Result, json::Columns};

pub struct Query(HashMap<String, String>);

impl Query {
    pub fn of(uri: &Uri) -> Result<Self> {
        let parameters = axum::extract::Query::try_from_uri(uri).map_err(Error::bad_request)?;
        Ok(Self(parameters.0))
    }

    /// An empty parameter counts as absent, since forms send every field.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|text| !text.is_empty())
    }

    pub fn get<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let invalid = |text| Error::bad_request(format_args!("'{text}' is not valid for {name}"));
        self.text(name).map(|text| text.parse().map_err(|_| invalid(text))).transpose()
    }

    /// Python's clients send `True`. Any other word is an error rather than false, which would
    /// turn a mistyped `if-empty` into the loss of a full queue.
    pub fn flag(&self, name: &str) -> Result<bool> {
        match self.text(name) {
            Some("True") => Ok(true),
            Some("False") => Ok(false),
            _ => Ok(self.get(name)?.unwrap_or(false)),
        }
    }

    pub fn columns(&self) -> Columns {
        Columns::parse(self.text("columns").unwrap_or_default())
    }
}

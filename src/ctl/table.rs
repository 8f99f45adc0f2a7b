//! The API's objects as rows, in each format.

use std::iter::once;

use serde_json::{Map, Value};
use tabled::{builder::Builder, settings::Style};

use crate::{columns::Column, console::printable};

pub struct Table {
    pub columns: Vec<Column>,
    pub objects: Vec<Value>,
}

impl Table {
    pub fn tab_separated(&self, headers: bool) -> Vec<String> {
        self.rows(headers, |text, _| printable(&text)).map(|row| row.join("\t")).collect()
    }

    pub fn boxed(&self, headers: bool) -> Vec<String> {
        let mut table = Builder::from_iter(self.rows(headers, |text, _| printable(&text))).build();
        table.with(Style::sharp()).to_string().lines().map(str::to_owned).collect()
    }

    pub fn csv(&self, headers: bool) -> Vec<String> {
        let quote = |text: String, is_number: bool| {
            // Spreadsheets run such cells as formulas, quoted or not.
            let formula = !is_number && text.starts_with(['=', '+', '-', '@']);
            format!(
                "\"{}{}\"",
                if formula { "'" } else { "" },
                printable(&text).replace('"', "\"\"")
            )
        };
        self.rows(headers, quote).map(|row| row.join(",")).collect()
    }

    /// One object a line, as `rabbitmqctl` lays them out.
    pub fn json(&self) -> Vec<String> {
        let objects = self.objects.iter().enumerate().map(|(index, object)| {
            let fields = self.columns.iter().map(|it| (it.name.to_owned(), it.json(object)));
            format!("{}{}", if index == 0 { "" } else { "," }, Value::from(Map::from_iter(fields)))
        });
        once("[".into()).chain(objects).chain(once("]".into())).collect()
    }

    /// `finish` is given each cell's text, and whether that is a number. No rows, no header.
    fn rows(
        &self,
        headers: bool,
        finish: fn(String, bool) -> String,
    ) -> impl Iterator<Item = Vec<String>> {
        let header = (headers && !self.objects.is_empty())
            .then(|| self.columns.iter().map(|it| finish(it.name.into(), false)).collect());
        header.into_iter().chain(self.objects.iter().map(move |object| {
            let cell = |it: &Column| finish(it.text(object), it.value(object).is_number());
            self.columns.iter().map(cell).collect()
        }))
    }
}

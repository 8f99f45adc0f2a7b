//! Writes objects field by field, straight into the response. A field that `columns` leaves out
//! costs only a look-up, and no row is ever built as a tree.

use serde::Serialize;

use super::{Columns, Json, write_value};

const LONGEST_LIKELY_ROW: usize = 2048;

pub struct Object<'a> {
    text: &'a mut Vec<u8>,
    columns: &'a Columns,
}

impl<'a> Object<'a> {
    #[inline]
    pub(super) fn write(text: &mut Vec<u8>, columns: &Columns, fill: impl FnOnce(&mut Object)) {
        text.push(b'{');
        fill(&mut Object { text, columns });
        close(text, b'}');
    }

    #[inline]
    pub fn put(&mut self, name: &'static str, value: impl Serialize) -> &mut Self {
        self.field(name, |text, columns| match columns.is_all() {
            true => write_value(text, value),
            false => write_pruned(text, columns, value),
        })
    }

    /// Most rates are zero, and need no formatting.
    #[inline]
    pub fn put_float(&mut self, name: &'static str, value: f64) -> &mut Self {
        self.field(name, |text, _| match value == 0.0 {
            true => text.extend_from_slice(b"0.0"),
            false => write_value(text, value),
        })
    }

    /// Leaves the field out when it has no value.
    pub fn put_some(&mut self, name: &'static str, value: Option<impl Serialize>) -> &mut Self {
        match value {
            Some(value) => self.put(name, value),
            None => self,
        }
    }

    /// For a name or key from the wire, which need not be UTF-8.
    #[inline]
    pub fn text(&mut self, name: &'static str, bytes: &[u8]) -> &mut Self {
        self.put(name, Json(bytes))
    }

    #[inline]
    pub fn object(&mut self, name: &'static str, fill: impl FnOnce(&mut Object)) -> &mut Self {
        self.field(name, |text, columns| Object::write(text, columns, fill))
    }

    pub fn array<T>(
        &mut self,
        name: &'static str,
        items: impl IntoIterator<Item = T>,
        fill: impl FnMut(&mut Object, T),
    ) -> &mut Self {
        self.field(name, |text, columns| write_array(text, columns, items, fill))
    }

    /// An array whose members have columns of their own.
    pub fn rows<T>(
        &mut self,
        name: &'static str,
        columns: &Columns,
        items: impl IntoIterator<Item = T>,
        fill: impl FnMut(&mut Object, T),
    ) -> &mut Self {
        self.field(name, |text, _| write_array(text, columns, items, fill))
    }

    /// Names are the program's own, so they need no escaping.
    #[inline]
    fn field(
        &mut self,
        name: &'static str,
        write: impl FnOnce(&mut Vec<u8>, &'a Columns),
    ) -> &mut Self {
        if let Some(columns) = self.columns.get(name) {
            self.text.push(b'"');
            self.text.extend_from_slice(name.as_bytes());
            self.text.extend_from_slice(b"\":");
            write(self.text, columns);
            self.text.push(b',');
        }
        self
    }
}

pub(super) fn write_array<T>(
    text: &mut Vec<u8>,
    columns: &Columns,
    items: impl IntoIterator<Item = T>,
    mut fill: impl FnMut(&mut Object, T),
) {
    text.push(b'[');
    let (items, start) = (items.into_iter(), text.len());
    let mut unsized_rows = items.size_hint().0;
    for item in items {
        Object::write(text, columns, |object| fill(object, item));
        text.push(b',');
        // Rows are much alike, so the first tells enough to spare most of the regrowing.
        let row_len = (text.len() - start).min(LONGEST_LIKELY_ROW);
        text.reserve(std::mem::take(&mut unsized_rows) * row_len * 9 / 8);
    }
    close(text, b']');
}

#[cold]
fn write_pruned(text: &mut Vec<u8>, columns: &Columns, value: impl Serialize) {
    let mut tree = serde_json::to_value(value).expect("every key is a string");
    columns.prune(&mut tree);
    write_value(text, tree);
}

#[inline]
fn close(text: &mut Vec<u8>, bracket: u8) {
    text.pop_if(|last| *last == b',');
    text.push(bracket);
}

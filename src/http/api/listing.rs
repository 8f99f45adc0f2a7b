//! Filters, sorts and pages a list. Only the rows that are sent are written in full.

use std::cmp::Ordering;

use fancy_regex::{Regex, RegexBuilder};
use http::StatusCode;
use serde_json::Value;

use super::{
    Error, Result,
    json::{self, Columns, Document, Object},
    query::Query,
};

const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 500;
/// Per name, so that a filter cannot hold up the thread that serves everyone.
const BACKTRACK_LIMIT: usize = 10_000;

/// `name` is what the filter looks at, unless the query names fields for that. Rows that the sort
/// does not tell apart keep their order.
pub fn list<T>(
    query: &Query,
    mut rows: Vec<T>,
    name: impl Fn(&T) -> &[u8],
    write: impl Fn(&mut Object, &T),
) -> Result<Document> {
    let total_count = rows.len();
    if let Some(filter) = query.text("name") {
        let filter = Filter::new(filter, query.flag("use_regex")?)?;
        rows = match query.text("name_fields").map(Columns::parse) {
            Some(fields) => {
                filtered(rows, |row| filter.matches_within(&tree(&fields, row, &write)))
            }
            None => filtered(rows, |row| filter.matches(&String::from_utf8_lossy(name(row)))),
        }?;
    }
    if let Some(path) = query.text("sort") {
        rows = sorted(rows, path, &write);
    }
    if query.flag("sort_reverse")? {
        rows.reverse();
    }
    let Some(page) = Page::of(query)? else {
        return Ok(json::array(&query.columns(), &rows, write));
    };
    let items = page.cut(&rows)?;
    Ok(json::object(Columns::ALL, |out| {
        out.put("filtered_count", rows.len())
            .put("item_count", items.len())
            .rows("items", &query.columns(), items, write)
            .put("page", page.number)
            .put("page_count", rows.len().div_ceil(page.size))
            .put("page_size", page.size)
            .put("total_count", total_count);
    }))
}

struct Filter(Regex);

impl Filter {
    fn new(text: &str, is_regex: bool) -> Result<Self> {
        let pattern = if is_regex { text.into() } else { fancy_regex::escape(text) };
        let mut builder = RegexBuilder::new(&pattern);
        let regex = builder.case_insensitive(true).backtrack_limit(BACKTRACK_LIMIT).build();
        regex.map(Self).map_err(Self::invalid)
    }

    fn matches(&self, text: &str) -> Result<bool> {
        self.0.is_match(text).map_err(Self::invalid)
    }

    /// Whether any string in nested objects does.
    fn matches_within(&self, tree: &Value) -> Result<bool> {
        match tree {
            Value::String(text) => self.matches(text),
            Value::Object(fields) => {
                fields.values().try_fold(false, |found, it| Ok(found || self.matches_within(it)?))
            }
            _ => Ok(false),
        }
    }

    fn invalid(error: fancy_regex::Error) -> Error {
        Error::bad_request(format_args!("invalid name filter: {error}"))
    }
}

fn filtered<T>(rows: Vec<T>, is_kept: impl Fn(&T) -> Result<bool>) -> Result<Vec<T>> {
    rows.into_iter()
        .filter_map(|row| is_kept(&row).map(|it| it.then_some(row)).transpose())
        .collect()
}

fn tree<T>(columns: &Columns, row: &T, write: impl Fn(&mut Object, &T)) -> Value {
    let Document(text) = json::object(columns, |out| write(out, row));
    serde_json::from_slice(&text).unwrap_or(Value::Null)
}

/// Writes just the one field of each row to learn its value, so any field can be sorted by.
fn sorted<T>(rows: Vec<T>, path: &str, write: impl Fn(&mut Object, &T)) -> Vec<T> {
    let columns = Columns::parse(path);
    let key = |row: &T| {
        let tree = tree(&columns, row, &write);
        path.split('.').try_fold(&tree, |tree, name| tree.get(name)).cloned().unwrap_or_default()
    };
    let mut keyed: Vec<_> = rows.into_iter().map(|row| (key(&row), row)).collect();
    keyed.sort_by(|(a, _), (b, _)| compare(a, b));
    keyed.into_iter().map(|(_, row)| row).collect()
}

/// What is missing comes first, then booleans, numbers and strings.
fn compare(a: &Value, b: &Value) -> Ordering {
    let [a, b] = [a, b].map(|it| (it.as_str(), it.as_f64(), it.as_bool()));
    a.partial_cmp(&b).expect("JSON has no NaN")
}

struct Page {
    /// From 1.
    number: usize,
    size: usize,
}

impl Page {
    fn of(query: &Query) -> Result<Option<Self>> {
        let Some(number) = query.get("page")? else { return Ok(None) };
        let size = query.get("page_size")?.unwrap_or(DEFAULT_PAGE_SIZE);
        if number == 0 || !(1..=MAX_PAGE_SIZE).contains(&size) {
            let reason =
                format!("Invalid pagination parameters: page number {number}, page size {size}");
            return Err(Error::new(
                StatusCode::BAD_REQUEST,
                "invalid_pagination_parameters",
                reason,
            ));
        }
        Ok(Some(Self { number, size }))
    }

    /// The first page exists even when there are no rows.
    fn cut<'a, T>(&self, rows: &'a [T]) -> Result<&'a [T]> {
        let (Self { number, size }, len) = (self, rows.len());
        rows.chunks(*size).nth(number - 1).or((*number == 1).then_some(rows)).ok_or_else(|| {
            let reason = format!("Page out of range, page: {number} page size: {size}, len: {len}");
            Error::new(StatusCode::BAD_REQUEST, "page_out_of_range", reason)
        })
    }
}

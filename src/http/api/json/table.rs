//! Field tables to and from JSON.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value as Tree};

use super::{Fields, Short, bytes};
use crate::wire::{ArrayBuf, MAX_NESTING, Table, TableBuf, Value};

/// Shows something from the wire as JSON.
pub struct Json<T>(pub T);

impl Serialize for Json<Table<'_>> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(name, value)| (Json(name), Json(value))))
    }
}

impl Serialize for Json<Value<'_>> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Bool(flag) => flag.serialize(out),
            Value::F32(number) => number.serialize(out),
            Value::F64(number) => number.serialize(out),
            Value::Decimal { scale, digits } => {
                (f64::from(digits) / 10f64.powi(scale.into())).serialize(out)
            }
            Value::Str(bytes) | Value::Bytes(bytes) => Json(bytes).serialize(out),
            Value::Timestamp(seconds) => seconds.serialize(out),
            Value::Array(array) => out.collect_seq(array.iter().map(Json)),
            Value::Table(table) => Json(table).serialize(out),
            integer_or_void => integer_or_void.as_integer().serialize(out),
        }
    }
}

/// A table read from JSON.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Tree")]
pub struct Arguments(pub TableBuf);

impl Arguments {
    pub fn as_table(&self) -> Table<'_> {
        self.0.as_table()
    }
}

impl TryFrom<Tree> for Arguments {
    type Error = String;

    fn try_from(tree: Tree) -> Result<Self, String> {
        table(&Fields::try_from(tree)?.0, 1).map(Self)
    }
}

fn table(fields: &Map<String, Tree>, depth: usize) -> Result<TableBuf, String> {
    let mut table = TableBuf::default();
    for (name, tree) in fields {
        let name = Short::try_from(name.clone())?;
        table.extend([(&*name, Converted::new(tree, depth)?.as_value())]);
    }
    Ok(table)
}

/// A value, with the encoding that a nested one borrows from.
enum Converted<'a> {
    Scalar(Value<'a>),
    Binary(Vec<u8>),
    Array(ArrayBuf),
    Table(TableBuf),
}

impl<'a> Converted<'a> {
    fn new(tree: &'a Tree, depth: usize) -> Result<Self, String> {
        Ok(match tree {
            Tree::Null => Self::Scalar(Value::Void),
            Tree::Bool(flag) => Self::Scalar(Value::Bool(*flag)),
            Tree::String(text) => {
                bytes::decode(text).map_or(Self::Scalar(text.as_str().into()), Self::Binary)
            }
            Tree::Number(number) => Self::Scalar(match (number.as_i64(), number.as_f64()) {
                (Some(integer), _) => Value::I64(integer),
                (None, Some(float)) if number.is_f64() => Value::F64(float),
                _ => return Err(format!("{number} does not fit a signed 64-bit integer")),
            }),
            _ if depth == MAX_NESTING => return Err(format!("nested more than {depth} deep")),
            Tree::Array(members) => {
                let members = members.iter().map(|member| Self::new(member, depth + 1));
                let members = members.collect::<Result<Vec<_>, _>>()?;
                Self::Array(members.iter().map(Self::as_value).collect())
            }
            Tree::Object(fields) => Self::Table(table(fields, depth + 1)?),
        })
    }

    fn as_value(&self) -> Value<'_> {
        match self {
            Self::Scalar(value) => *value,
            Self::Binary(bytes) => Value::Str(bytes),
            Self::Array(array) => array.as_value(),
            Self::Table(table) => Value::Table(table.as_table()),
        }
    }
}

//! Field tables, with the type letters that RabbitMQ uses. A table is checked once when it is
//! read and then stays encoded; looking into it allocates nothing.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    LongStr, ReplyCode, Result, Text,
    codec::{Field, Reader, Writer},
};

/// How deep tables and arrays may nest, the outermost table included.
pub const MAX_NESTING: usize = 64;
/// Entries of up to this size in all can be added to a copy without moving it.
const ROOM_TO_ADD: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Bool(bool),
    I8(i8),
    U8(u8),
    I16(i16),
    U16(u16),
    I32(i32),
    U32(u32),
    I64(i64),
    F32(f32),
    F64(f64),
    Decimal { scale: u8, digits: u32 },
    Str(&'a [u8]),
    Bytes(&'a [u8]),
    Timestamp(u64),
    Array(Array<'a>),
    Table(Table<'a>),
    Void,
}

impl<'a> Value<'a> {
    /// The value of an integer of any width.
    #[inline]
    pub fn as_integer(&self) -> Option<i64> {
        Some(match *self {
            Self::I8(n) => n.into(),
            Self::U8(n) => n.into(),
            Self::I16(n) => n.into(),
            Self::U16(n) => n.into(),
            Self::I32(n) => n.into(),
            Self::U32(n) => n.into(),
            Self::I64(n) => n,
            _ => return None,
        })
    }

    pub fn as_str(&self) -> Option<&'a [u8]> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    /// The type's name in RabbitMQ's error texts.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Bool(_) => "bool",
            Self::I8(_) => "byte",
            Self::U8(_) => "unsignedbyte",
            Self::I16(_) => "short",
            Self::U16(_) => "unsignedshort",
            Self::I32(_) => "signedint",
            Self::U32(_) => "unsignedint",
            Self::I64(_) => "long",
            Self::F32(_) => "float",
            Self::F64(_) => "double",
            Self::Decimal { .. } => "decimal",
            Self::Str(_) => "longstr",
            Self::Bytes(_) => "binary",
            Self::Timestamp(_) => "timestamp",
            Self::Array(_) => "array",
            Self::Table(_) => "table",
            Self::Void => "void",
        }
    }

    /// Reads one value without looking inside a nested table or array.
    #[inline(always)]
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        Ok(match reader.read::<u8>()? {
            b'S' => Self::Str(reader.read::<LongStr>()?.0),
            b't' => Self::Bool(reader.read::<u8>()? != 0),
            b'b' => Self::I8(reader.read()?),
            b'B' => Self::U8(reader.read()?),
            b's' => Self::I16(reader.read()?),
            b'u' => Self::U16(reader.read()?),
            b'I' => Self::I32(reader.read()?),
            b'i' => Self::U32(reader.read()?),
            b'l' | b'L' => Self::I64(reader.read()?),
            b'f' => Self::F32(reader.read()?),
            b'd' => Self::F64(reader.read()?),
            b'D' => Self::Decimal { scale: reader.read()?, digits: reader.read()? },
            b'x' => Self::Bytes(reader.read::<LongStr>()?.0),
            b'T' => Self::Timestamp(reader.read()?),
            b'A' => Self::Array(Array(reader.read::<LongStr>()?.0)),
            b'F' => Self::Table(Table(reader.read::<LongStr>()?.0)),
            b'V' => Self::Void,
            letter => return Err(unknown_type(letter)),
        })
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let writer = &mut Writer::new(out);
        match self {
            Self::Bool(flag) => writer.put(b"t").write(&u8::from(*flag)),
            Self::I8(n) => writer.put(b"b").write(n),
            Self::U8(n) => writer.put(b"B").write(n),
            Self::I16(n) => writer.put(b"s").write(n),
            Self::U16(n) => writer.put(b"u").write(n),
            Self::I32(n) => writer.put(b"I").write(n),
            Self::U32(n) => writer.put(b"i").write(n),
            Self::I64(n) => writer.put(b"l").write(n),
            Self::F32(n) => writer.put(b"f").write(n),
            Self::F64(n) => writer.put(b"d").write(n),
            Self::Decimal { scale, digits } => writer.put(b"D").write(scale).write(digits),
            Self::Str(bytes) => writer.put(b"S").write(&LongStr(bytes)),
            Self::Bytes(bytes) => writer.put(b"x").write(&LongStr(bytes)),
            Self::Timestamp(seconds) => writer.put(b"T").write(seconds),
            Self::Array(array) => writer.put(b"A").write(&LongStr(array.0)),
            Self::Table(table) => writer.put(b"F").write(table),
            Self::Void => writer.put(b"V"),
        };
    }
}

#[cold]
fn unknown_type(letter: u8) -> super::Error {
    ReplyCode::SyntaxError.because(format_args!("unknown field type {letter:#04x}"))
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Str(text.as_bytes())
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, self.as_integer()) {
            (_, Some(n)) => n.fmt(f),
            (Self::Bool(flag), _) => flag.fmt(f),
            (Self::F32(n), _) => n.fmt(f),
            (Self::F64(n), _) => n.fmt(f),
            (Self::Timestamp(seconds), _) => seconds.fmt(f),
            (Self::Str(bytes) | Self::Bytes(bytes), _) => Text(bytes).fmt(f),
            _ => write!(f, "{self:?}"),
        }
    }
}

/// The size of the value that starts `encoded`, if it is one of the commonest kind.
#[inline(always)]
fn string_size(encoded: &[u8]) -> Option<usize> {
    let &[b'S', l0, l1, l2, l3] = encoded.first_chunk()? else { return None };
    Some(5 + u32::from_be_bytes([l0, l1, l2, l3]) as usize)
}

/// Checks encoded values: a table's if they are `named`, else an array's.
#[inline(always)]
fn check(encoded: &[u8], named: bool, depth: usize) -> Result<()> {
    let mut reader = Reader::new(encoded);
    while !reader.is_empty() {
        if named {
            reader.read::<&[u8]>()?;
        }
        let size = match string_size(reader.rest()) {
            Some(size) => size,
            None => check_value(reader.rest(), depth)?,
        };
        reader.take(size)?;
    }
    Ok(())
}

/// Checks the value that starts `encoded`, and returns its size.
#[inline(never)]
fn check_value(encoded: &[u8], depth: usize) -> Result<usize> {
    let mut reader = Reader::new(encoded);
    match Value::read(&mut reader)? {
        Value::Table(_) | Value::Array(_) if depth == MAX_NESTING => {
            let reason = format_args!("field table nested more than {MAX_NESTING} deep");
            return Err(ReplyCode::SyntaxError.because(reason));
        }
        Value::Table(table) => check(table.0, true, depth + 1)?,
        Value::Array(array) => check(array.0, false, depth + 1)?,
        _ => {}
    }
    Ok(encoded.len() - reader.rest().len())
}

/// One name and value of a well-formed table, still encoded.
#[derive(Clone, Copy)]
pub struct Entry<'a>(&'a [u8]);

impl<'a> Entry<'a> {
    #[inline(always)]
    pub fn encoded(self) -> &'a [u8] {
        self.0
    }

    #[inline(always)]
    pub fn name(self) -> &'a [u8] {
        &self.0[1..=self.0[0].into()]
    }

    pub fn value(self) -> Value<'a> {
        Value::read(&mut Reader::new(self.encoded_value())).expect("the table was checked")
    }

    #[inline(always)]
    pub fn is_string(self) -> bool {
        string_size(self.encoded_value()).is_some()
    }

    /// Appends an entry.
    pub fn encode(name: &[u8], value: Value<'_>, out: &mut Vec<u8>) {
        Writer::new(out).write(&name);
        value.encode(out);
    }

    #[inline(always)]
    fn encoded_value(self) -> &'a [u8] {
        &self.0[usize::from(self.0[0]) + 1..]
    }
}

struct Entries<'a>(&'a [u8]);

impl<'a> Iterator for Entries<'a> {
    type Item = Entry<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Entry<'a>> {
        let value_at = usize::from(*self.0.first()?) + 1;
        let value = &self.0[value_at..];
        let size = string_size(value).or_else(|| value_size(value))?;
        self.0.split_off(..value_at + size).map(Entry)
    }
}

#[inline(never)]
fn value_size(encoded: &[u8]) -> Option<usize> {
    let mut reader = Reader::new(encoded);
    Value::read(&mut reader).ok().map(|_| encoded.len() - reader.rest().len())
}

/// A well-formed table, borrowed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Table<'a>(&'a [u8]);

impl<'a> Table<'a> {
    /// Checks a table's entries, which come without the length that precedes them in a frame.
    #[inline]
    pub fn parse(entries: &'a [u8]) -> Result<Self> {
        check(entries, true, 1).map(|()| Self(entries))
    }

    #[inline(always)]
    pub fn entries(self) -> impl Iterator<Item = Entry<'a>> {
        Entries(self.0)
    }

    pub fn iter(self) -> impl Iterator<Item = (&'a [u8], Value<'a>)> {
        self.entries().map(|entry| (entry.name(), entry.value()))
    }

    pub fn get(self, key: &str) -> Option<Value<'a>> {
        self.entries().find(|entry| entry.name() == key.as_bytes()).map(Entry::value)
    }

    /// Whether a name may have this byte. It is much faster than a look at the entries.
    #[inline(always)]
    pub fn may_name(self, byte: u8) -> bool {
        memchr::memchr(byte, self.0).is_some()
    }

    /// The members of an array; none if the key is missing or of another type.
    pub fn members(self, key: &str) -> impl Iterator<Item = Value<'a>> + use<'a> {
        match self.get(key) {
            Some(Value::Array(array)) => array.iter(),
            _ => Array(&[]).iter(),
        }
    }

    /// An owned copy that lacks some names.
    pub fn without(self, is_unwanted: impl Fn(&[u8]) -> bool) -> TableBuf {
        let mut kept = Vec::with_capacity(self.0.len() + ROOM_TO_ADD);
        let wanted = self.entries().filter(|entry| !is_unwanted(entry.name()));
        wanted.for_each(|entry| kept.extend_from_slice(entry.encoded()));
        TableBuf(kept)
    }

    /// An owned copy with its entries in key order, so that equal tables have equal bytes.
    pub fn to_sorted(self) -> TableBuf {
        let mut entries: Vec<_> = self.iter().collect();
        entries.sort_by_key(|&(name, _)| name);
        entries.into_iter().collect()
    }
}

impl<'a> Field<'a> for Table<'a> {
    #[inline]
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        Self::parse(reader.read::<LongStr>()?.0)
    }

    fn write(&self, writer: &mut Writer<'_>) {
        writer.write(&LongStr(self.0));
    }
}

impl fmt::Debug for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.iter().map(|(name, value)| (String::from_utf8_lossy(name), value));
        f.debug_map().entries(entries).finish()
    }
}

/// A well-formed array, borrowed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Array<'a>(&'a [u8]);

impl<'a> Array<'a> {
    pub fn iter(self) -> impl Iterator<Item = Value<'a>> {
        let mut reader = Reader::new(self.0);
        std::iter::from_fn(move || (!reader.is_empty()).then(|| Value::read(&mut reader).ok())?)
    }
}

impl fmt::Debug for Array<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// An owned table.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "Vec<u8>")]
pub struct TableBuf(Vec<u8>);

impl TryFrom<Vec<u8>> for TableBuf {
    type Error = super::Error;

    fn try_from(entries: Vec<u8>) -> Result<Self> {
        Table::parse(&entries)?;
        Ok(Self(entries))
    }
}

impl TableBuf {
    pub fn as_table(&self) -> Table<'_> {
        Table(&self.0)
    }
}

impl<'a, K: AsRef<[u8]>> Extend<(K, Value<'a>)> for TableBuf {
    fn extend<I: IntoIterator<Item = (K, Value<'a>)>>(&mut self, entries: I) {
        for (name, value) in entries {
            Entry::encode(name.as_ref(), value, &mut self.0);
        }
    }
}

impl<'a, K: AsRef<[u8]>> FromIterator<(K, Value<'a>)> for TableBuf {
    fn from_iter<I: IntoIterator<Item = (K, Value<'a>)>>(entries: I) -> Self {
        let mut table = Self::default();
        table.extend(entries);
        table
    }
}

/// An owned array.
pub struct ArrayBuf(Vec<u8>);

impl ArrayBuf {
    pub fn as_value(&self) -> Value<'_> {
        Value::Array(Array(&self.0))
    }
}

impl<'a> FromIterator<Value<'a>> for ArrayBuf {
    fn from_iter<I: IntoIterator<Item = Value<'a>>>(values: I) -> Self {
        let mut encoded = Vec::with_capacity(ROOM_TO_ADD);
        values.into_iter().for_each(|value| value.encode(&mut encoded));
        Self(encoded)
    }
}

//! Values in the types of `amq-protocol`, an independent codec, and their comparison with ours.

use amq_protocol::{
    frame::{AMQPFrame, WriteContext, gen_frame},
    types::{AMQPValue, DecimalValue, FieldTable, LongString, ShortString, generation},
};
use leveret::wire::{LongStr, Table, TableBuf, Value};
use proptest::{collection, prelude::*};

pub fn encode(frame: &AMQPFrame) -> Vec<u8> {
    gen_frame(frame)(WriteContext::from(Vec::new())).expect("the oracle takes the frame").write
}

/// A table without the length that precedes it.
pub fn encode_entries(table: &FieldTable) -> Vec<u8> {
    let written = generation::gen_field_table(table)(WriteContext::from(Vec::new()));
    written.expect("the oracle takes the table").write.split_off(size_of::<u32>())
}

fn short_string() -> impl Strategy<Value = ShortString> + Clone {
    let text = |len| collection::vec(proptest::char::range(' ', '~'), len);
    prop_oneof![9 => text(0..12), 1 => text(254..256)].prop_map(|it| String::from_iter(it).into())
}

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![9 => collection::vec(any::<u8>(), 0..12), 1 => collection::vec(any::<u8>(), 300)]
}

fn table_of(value: impl Strategy<Value = AMQPValue>) -> impl Strategy<Value = FieldTable> {
    collection::btree_map(short_string(), value, 0..6).prop_map(FieldTable::from)
}

pub fn table() -> impl Strategy<Value = FieldTable> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(AMQPValue::Boolean),
        any::<i8>().prop_map(AMQPValue::ShortShortInt),
        any::<u8>().prop_map(AMQPValue::ShortShortUInt),
        any::<i16>().prop_map(AMQPValue::ShortInt),
        any::<u16>().prop_map(AMQPValue::ShortUInt),
        any::<i32>().prop_map(AMQPValue::LongInt),
        any::<u32>().prop_map(AMQPValue::LongUInt),
        any::<i64>().prop_map(AMQPValue::LongLongInt),
        proptest::num::f32::ANY.prop_map(AMQPValue::Float),
        proptest::num::f64::ANY.prop_map(AMQPValue::Double),
        any::<(u8, u32)>()
            .prop_map(|(scale, value)| AMQPValue::DecimalValue(DecimalValue { scale, value })),
        bytes().prop_map(|it| AMQPValue::LongString(it.into())),
        bytes().prop_map(|it| AMQPValue::ByteArray(it.into())),
        any::<u64>().prop_map(AMQPValue::Timestamp),
        Just(AMQPValue::Void),
    ];
    table_of(leaf.prop_recursive(3, 12, 3, |value| {
        prop_oneof![
            collection::vec(value.clone(), 0..4).prop_map(|it| AMQPValue::FieldArray(it.into())),
            table_of(value).prop_map(AMQPValue::FieldTable),
        ]
    }))
}

/// Generated values to fill the fields of any method or header with, each draw taking the next.
#[derive(Clone, Debug)]
pub struct Pool {
    draws: usize,
    numbers: [u64; 11],
    strings: [ShortString; 11],
    table: FieldTable,
}

pub fn pool() -> impl Strategy<Value = Pool> {
    (any::<[u64; 11]>(), proptest::array::uniform(short_string()), table())
        .prop_map(|(numbers, strings, table)| Pool { draws: 0, numbers, strings, table })
}

impl Pool {
    pub fn draw<T: Drawn>(&mut self) -> T {
        self.draws += 1;
        T::from_pool(self, self.draws % self.numbers.len())
    }
}

pub trait Drawn {
    fn from_pool(pool: &Pool, at: usize) -> Self;
}

/// Whether one of our decoded values means the same as the oracle's.
pub trait Agrees<Theirs> {
    fn agrees(&self, theirs: &Theirs) -> bool;
}

macro_rules! field_types {
    ($(
        $ours:ty, $theirs:ty: |$pool:ident, $at:pat_param| $draw:expr,
        |$a:ident, $b:ident| $agrees:expr;
    )*) => {$(
        impl Drawn for $theirs {
            fn from_pool($pool: &Pool, $at: usize) -> Self {
                $draw
            }
        }

        impl Agrees<$theirs> for $ours {
            fn agrees(&self, $b: &$theirs) -> bool {
                let $a = self;
                $agrees
            }
        }
    )*};
}

field_types! {
    bool, bool: |pool, at| pool.numbers[at] % 2 == 1, |a, b| a == b;
    u8, u8: |pool, at| pool.numbers[at] as u8, |a, b| a == b;
    u16, u16: |pool, at| pool.numbers[at] as u16, |a, b| a == b;
    u32, u32: |pool, at| pool.numbers[at] as u32, |a, b| a == b;
    u64, u64: |pool, at| pool.numbers[at], |a, b| a == b;
    &[u8], ShortString: |pool, at| pool.strings[at].clone(), |a, b| *a == b.as_str().as_bytes();
    LongStr<'_>, LongString: |pool, at| pool.strings[at].as_str().repeat(2).into(),
        |a, b| a.0 == b.as_bytes();
    Table<'_>, FieldTable: |pool, _| pool.table.clone(), |a, b| tables_agree(*a, b);
}

impl<Theirs, Ours: Agrees<Theirs>> Agrees<Option<Theirs>> for Option<Ours> {
    fn agrees(&self, theirs: &Option<Theirs>) -> bool {
        match (self, theirs) {
            (Some(ours), Some(theirs)) => ours.agrees(theirs),
            _ => self.is_none() && theirs.is_none(),
        }
    }
}

/// Also encodes the values afresh, since a decoded table is otherwise written as it came.
fn tables_agree(ours: Table<'_>, theirs: &FieldTable) -> bool {
    ours.iter().count() == theirs.inner().len()
        && ours.iter().zip(theirs).all(|(a, b)| a.0.agrees(b.0) && values_agree(a.1, b.1))
        && ours.iter().collect::<TableBuf>().as_table() == ours
}

fn values_agree(ours: Value<'_>, theirs: &AMQPValue) -> bool {
    match (ours, theirs) {
        (Value::Bool(a), AMQPValue::Boolean(b)) => a == *b,
        (Value::I8(a), AMQPValue::ShortShortInt(b)) => a == *b,
        (Value::U8(a), AMQPValue::ShortShortUInt(b)) => a == *b,
        (Value::I16(a), AMQPValue::ShortInt(b)) => a == *b,
        (Value::U16(a), AMQPValue::ShortUInt(b)) => a == *b,
        (Value::I32(a), AMQPValue::LongInt(b)) => a == *b,
        (Value::U32(a), AMQPValue::LongUInt(b)) => a == *b,
        (Value::I64(a), AMQPValue::LongLongInt(b)) => a == *b,
        (Value::F32(a), AMQPValue::Float(b)) => a.to_bits() == b.to_bits(),
        (Value::F64(a), AMQPValue::Double(b)) => a.to_bits() == b.to_bits(),
        (Value::Decimal { scale, digits }, AMQPValue::DecimalValue(b)) => {
            (scale, digits) == (b.scale, b.value)
        }
        (Value::Str(a), AMQPValue::LongString(b)) => a == b.as_bytes(),
        (Value::Bytes(a), AMQPValue::ByteArray(b)) => a == b.as_slice(),
        (Value::Timestamp(a), AMQPValue::Timestamp(b)) => a == *b,
        (Value::Array(a), AMQPValue::FieldArray(b)) => {
            a.iter().count() == b.len() && a.iter().zip(b).all(|(a, b)| values_agree(a, b))
        }
        (Value::Table(a), AMQPValue::FieldTable(b)) => tables_agree(a, b),
        (Value::Void, AMQPValue::Void) => true,
        _ => false,
    }
}

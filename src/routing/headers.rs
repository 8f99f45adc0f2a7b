//! Headers exchanges. Each distinct condition gets a number. A binding that needs `all` of its
//! conditions is a path through a trie of ascending numbers, and one that needs `any` is a
//! one-step path for each. Routing looks up the conditions that a message meets and walks only
//! the paths made of those, so its cost does not depend on the bindings that fail.

use std::hash::{Hash, Hasher};

use hashbrown::HashTable;
use slab::Slab;

use super::{Destination, Destinations, HashMap};
use crate::wire::{ReplyCode, Result, Table, TableBuf, Text, Value};

type ConditionId = u32;
type NodeId = u32;
const ROOT: NodeId = 0;

/// The meaning of a binding's `x-match` argument.
pub(super) struct Mode {
    any: bool,
    with_x: bool,
}

impl Mode {
    pub fn of(arguments: Table<'_>) -> Result<Self> {
        let invalid = |reason| Err(ReplyCode::PreconditionFailed.because(reason));
        let (any, with_x) = match arguments.get("x-match") {
            None | Some(Value::Str(b"all")) => (false, false),
            Some(Value::Str(b"any")) => (true, false),
            Some(Value::Str(b"all-with-x")) => (false, true),
            Some(Value::Str(b"any-with-x")) => (true, true),
            Some(Value::Str(other)) => {
                return invalid(format!(
                    "Invalid x-match field value <<\"{}\">>; \
                     expected all, any, all-with-x, or any-with-x",
                    Text(other)
                ));
            }
            Some(other) => {
                let kind = other.type_name();
                return invalid(format!(
                    "Invalid x-match field type {kind} (value {other}); expected longstr"
                ));
            }
        };
        Ok(Self { any, with_x })
    }

    fn tests(&self, name: &[u8]) -> bool {
        name != b"x-match" && (self.with_x || !name.starts_with(b"x-"))
    }
}

/// A header's name and value as they are compared: the width of a number does not matter, nor
/// whether bytes were sent as a string. In a binding, `Void` asks only that the header is there.
#[derive(Clone, Copy, PartialEq)]
struct Test<'a>(&'a [u8], Value<'a>);

impl<'a> Test<'a> {
    #[inline]
    fn new(name: &'a [u8], value: Value<'a>) -> Self {
        let value = match value {
            Value::Str(bytes) | Value::Bytes(bytes) => Value::Str(bytes),
            Value::F32(number) => Self::float(number.into()),
            Value::F64(number) => Self::float(number),
            _ => value.as_integer().map_or(value, Value::I64),
        };
        Self(name, value)
    }

    /// A NaN does not equal itself, so a binding to one could never be found again to remove it.
    fn float(number: f64) -> Value<'a> {
        if number.is_nan() { Value::F32(0.0) } else { Value::F64(number) }
    }
}

impl Hash for Test<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self.0);
        match self.1 {
            Value::Str(bytes) => state.write(bytes),
            Value::I64(number) => state.write_i64(number),
            Value::Bool(flag) => state.write_u8(flag.into()),
            Value::F64(number) => state.write_u64((number + 0.0).to_bits()),
            Value::Timestamp(seconds) => state.write_u64(seconds),
            Value::Decimal { digits, .. } => state.write_u32(digits),
            Value::Table(table) => table.hash(state),
            Value::Array(array) => array.hash(state),
            _ => {}
        }
    }
}

struct Condition {
    /// A table of one entry.
    test: TableBuf,
    hash: u64,
    uses: u32,
}

impl Condition {
    #[inline]
    fn test(&self) -> Test<'_> {
        let (name, value) = self.test.as_table().iter().next().expect("one entry");
        Test(name, value)
    }
}

#[derive(Default)]
struct Node {
    children: HashMap<ConditionId, NodeId>,
    destinations: Destinations,
}

pub(super) struct Index {
    conditions: Slab<Condition>,
    by_test: HashTable<ConditionId>,
    hasher: ahash::RandomState,
    /// How many conditions ask for presence alone. Without any, routing skips that look-up.
    presence_tests: usize,
    nodes: Slab<Node>,
}

impl Default for Index {
    fn default() -> Self {
        Self {
            conditions: Slab::new(),
            by_test: HashTable::new(),
            hasher: ahash::RandomState::new(),
            presence_tests: 0,
            nodes: Slab::from_iter([(ROOT as usize, Node::default())]),
        }
    }
}

#[derive(Default)]
pub(super) struct Scratch {
    met: Vec<ConditionId>,
    /// Nodes still to visit, each with the index in `met` of the first condition that may follow.
    pending: Vec<(NodeId, usize)>,
}

impl Index {
    pub fn bind(&mut self, arguments: Table<'_>, to: Destination) {
        let (any, ids) = Self::numbered(arguments, |test| self.retain(test));
        for path in paths(any, &ids) {
            let mut at = ROOT as usize;
            for &id in &path {
                let vacant = self.nodes.vacant_key();
                at = *self.nodes[at].children.entry(id).or_insert(vacant as NodeId) as usize;
                if at == vacant {
                    self.nodes.insert(Node::default());
                }
            }
            self.nodes[at].destinations.add(to);
        }
    }

    pub fn unbind(&mut self, arguments: Table<'_>, to: Destination) {
        let (any, ids) = Self::numbered(arguments, |test| self.find(test).expect("it was bound"));
        for path in paths(any, &ids) {
            let (mut at, mut parents) = (ROOT as usize, Vec::new());
            for id in path {
                parents.push((at, id));
                at = self.nodes[at].children[&id] as usize;
            }
            self.nodes[at].destinations.remove(to);
            while let Some((parent, id)) = parents.pop()
                && self.nodes[at].destinations.is_empty()
                && self.nodes[at].children.is_empty()
            {
                self.nodes.remove(at);
                self.nodes[parent].children.remove(&id);
                at = parent;
            }
        }
        ids.into_iter().for_each(|id| self.release(id));
    }

    #[inline]
    pub fn route(
        &self,
        headers: Table<'_>,
        scratch: &mut Scratch,
        found: &mut impl FnMut(Destination),
    ) {
        let Scratch { met, pending } = scratch;
        met.clear();
        for (name, value) in headers.iter() {
            met.extend(self.find(Test::new(name, value)));
            if self.presence_tests > 0 {
                met.extend(self.find(Test(name, Value::Void)));
            }
        }
        met.sort_unstable();
        met.dedup();
        pending.push((ROOT, 0));
        while let Some((id, from)) = pending.pop() {
            let node = &self.nodes[id as usize];
            node.destinations.report(found);
            // Going through the smaller side keeps a message with thousands of headers cheap.
            if node.children.len() < met.len() - from {
                let step = |(id, &child)| Some((child, met.binary_search(id).ok()? + 1));
                pending.extend(node.children.iter().filter_map(step));
            } else {
                let step = |at: usize| Some((*node.children.get(&met[at])?, at + 1));
                pending.extend((from..met.len()).filter_map(step));
            }
        }
    }

    /// Whether a binding needs any of its conditions, and their numbers.
    fn numbered(
        arguments: Table<'_>,
        number: impl FnMut(Test<'_>) -> ConditionId,
    ) -> (bool, Vec<ConditionId>) {
        let mode = Mode::of(arguments).expect("the binding was checked");
        let tests = arguments.iter().filter(|(name, _)| mode.tests(name));
        (mode.any, tests.map(|(name, value)| Test::new(name, value)).map(number).collect())
    }

    #[inline]
    fn find(&self, test: Test<'_>) -> Option<ConditionId> {
        let is_same = |&id: &ConditionId| self.conditions[id as usize].test() == test;
        self.by_test.find(self.hasher.hash_one(test), is_same).copied()
    }

    fn retain(&mut self, test: Test<'_>) -> ConditionId {
        let id = self.find(test).unwrap_or_else(|| {
            let hash = self.hasher.hash_one(test);
            let condition =
                Condition { test: [(test.0, test.1)].into_iter().collect(), hash, uses: 0 };
            let id = self.conditions.insert(condition) as ConditionId;
            self.by_test.insert_unique(hash, id, |&id| self.conditions[id as usize].hash);
            self.presence_tests += usize::from(test.1 == Value::Void);
            id
        });
        self.conditions[id as usize].uses += 1;
        id
    }

    fn release(&mut self, id: ConditionId) {
        let condition = &mut self.conditions[id as usize];
        condition.uses -= 1;
        if condition.uses == 0 {
            self.presence_tests -= usize::from(condition.test().1 == Value::Void);
            self.by_test
                .find_entry(condition.hash, |&other| other == id)
                .expect("indexed")
                .remove();
            self.conditions.remove(id as usize);
        }
    }
}

/// The paths through the trie that satisfy a binding.
fn paths(any: bool, conditions: &[ConditionId]) -> Vec<Vec<ConditionId>> {
    let mut ids = conditions.to_vec();
    ids.sort_unstable();
    ids.dedup();
    if any { ids.into_iter().map(|id| vec![id]).collect() } else { vec![ids] }
}

//! Headers exchanges. Each distinct condition gets a number. A binding that needs `all` of its
//! conditions is a path through a trie of ascending numbers, and one that needs `any` is a
//! one-step path for each. Routing looks up the conditions that a message meets and walks only
//! the paths made of those, so its cost does not depend on the bindings that fail.

use slab::Slab;

use super::{Destination, Destinations, HashMap, KeyMap};
use crate::wire::{Entry, ReplyCode, Result, Table, Text, Value};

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

/// An entry encoded so that equal bytes mean a match: the width of a number does not matter, nor
/// whether bytes were sent as a string. In a binding, `Void` asks only that the header is there.
#[inline(always)]
fn canonical<'a>(entry: Entry<'a>, buffer: &'a mut Vec<u8>) -> &'a [u8] {
    if entry.is_string() {
        entry.encoded()
    } else {
        normalised(entry.name(), entry.value(), buffer)
    }
}

fn normalised<'a>(name: &[u8], value: Value<'_>, buffer: &'a mut Vec<u8>) -> &'a [u8] {
    // Adding zero turns -0 into 0.
    let value = match value {
        Value::Bytes(bytes) => Value::Str(bytes),
        Value::F32(number) => Value::F64(f64::from(number) + 0.0),
        Value::F64(number) => Value::F64(number + 0.0),
        _ => value.as_integer().map_or(value, Value::I64),
    };
    buffer.clear();
    Entry::encode(name, value, buffer);
    buffer
}

#[derive(Clone, Default)]
struct Node {
    children: HashMap<ConditionId, NodeId>,
    destinations: Destinations,
}

#[derive(Clone)]
pub(super) struct Index {
    conditions: KeyMap<ConditionId>,
    /// For each condition, how often bindings name it.
    uses: Slab<u32>,
    /// How often they ask for presence alone. If never, routing skips that look-up.
    presence_tests: usize,
    nodes: Slab<Node>,
}

impl Default for Index {
    fn default() -> Self {
        let nodes = Slab::from_iter([(ROOT as usize, Node::default())]);
        Self { conditions: KeyMap::default(), uses: Slab::new(), presence_tests: 0, nodes }
    }
}

#[derive(Default)]
pub(super) struct Scratch {
    encoded: Vec<u8>,
    met: Vec<ConditionId>,
    /// Nodes still to visit, each with the index in `met` of the first condition that may follow.
    pending: Vec<(NodeId, usize)>,
}

impl Index {
    pub fn bind(&mut self, arguments: Table<'_>, to: Destination) {
        let (any, ids) = Self::numbered(arguments, |entry| self.retain(entry));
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
        let (any, ids) = Self::numbered(arguments, |entry| self.release(entry));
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
    }

    #[inline(never)]
    pub fn route(
        &self,
        headers: Table<'_>,
        scratch: &mut Scratch,
        found: &mut impl FnMut(Destination),
    ) {
        let Scratch { encoded, met, pending } = scratch;
        met.clear();
        for entry in headers.entries() {
            if let Some(&id) = self.conditions.get(canonical(entry, encoded)) {
                met.push(id);
            }
            if self.presence_tests > 0 {
                met.extend(self.conditions.get(normalised(entry.name(), Value::Void, encoded)));
            }
        }
        met.sort_unstable();
        met.dedup();
        let mut next = Some((ROOT, 0));
        while let Some((id, from)) = next {
            let node = &self.nodes[id as usize];
            node.destinations.report(found);
            // Going through the smaller side keeps a message with thousands of headers cheap.
            if node.children.len() < met.len() - from {
                let step = |(id, &child)| Some((child, met.binary_search(id).ok()? + 1));
                pending.extend(node.children.iter().filter_map(step));
            } else {
                for (at, id) in met.iter().enumerate().skip(from) {
                    if let Some(&child) = node.children.get(id) {
                        pending.push((child, at + 1));
                    }
                }
            }
            next = pending.pop();
        }
    }

    /// Whether a binding needs any of its conditions, and their numbers.
    fn numbered(
        arguments: Table<'_>,
        number: impl FnMut(Entry<'_>) -> ConditionId,
    ) -> (bool, Vec<ConditionId>) {
        let mode = Mode::of(arguments).expect("the binding was checked");
        (mode.any, arguments.entries().filter(|it| mode.tests(it.name())).map(number).collect())
    }

    fn retain(&mut self, entry: Entry<'_>) -> ConditionId {
        self.presence_tests += usize::from(entry.value() == Value::Void);
        let new_id = || self.uses.insert(0) as ConditionId;
        let id = *self.conditions.get_or_insert_with(canonical(entry, &mut Vec::new()), new_id);
        self.uses[id as usize] += 1;
        id
    }

    fn release(&mut self, entry: Entry<'_>) -> ConditionId {
        self.presence_tests -= usize::from(entry.value() == Value::Void);
        let mut buffer = Vec::new();
        let condition = canonical(entry, &mut buffer);
        let id = *self.conditions.get(condition).expect("it was bound");
        self.uses[id as usize] -= 1;
        if self.uses[id as usize] == 0 {
            self.uses.remove(id as usize);
            self.conditions.remove(condition);
        }
        id
    }
}

/// The paths through the trie that satisfy a binding.
fn paths(any: bool, conditions: &[ConditionId]) -> Vec<Vec<ConditionId>> {
    let mut ids = conditions.to_vec();
    ids.sort_unstable();
    ids.dedup();
    if any { ids.into_iter().map(|id| vec![id]).collect() } else { vec![ids] }
}

//! The indexes route as a scan of the bindings would, whatever was bound and unbound before.

use std::collections::{BTreeMap, BTreeSet};

use leveret::{
    routing::{Destination, ExchangeKind, Router, Scratch},
    wire::{TableBuf, Value},
};
use proptest::{
    collection,
    prelude::*,
    sample::{Index, select},
};

use crate::config;

/// Header values, in groups that count as equal.
const EQUAL_VALUES: [&[Value]; 7] = [
    &[Value::Void],
    &[Value::I8(1), Value::U16(1), Value::I32(1), Value::I64(1)],
    &[Value::I8(-1), Value::I64(-1)],
    &[Value::Str(b"1"), Value::Bytes(b"1")],
    &[Value::F32(0.0), Value::F64(0.0), Value::F64(-0.0)],
    &[Value::Bool(true)],
    &[Value::Timestamp(1)],
];
const VOID_GROUP: usize = 0;
/// Pairs that differ in one byte, since short and long keys are stored and compared differently.
const LONG_WORDS: [&str; 6] = [
    "aaaaaaaaaaaa",
    "aaaaaaaaaaab",
    "aaaaaaaaaaaaaaaaaaaaaaa",
    "aaaaaaaaaaabaaaaaaaaaaa",
    "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
    "aaaaaaaaaaaaaaaaaaaabaaaaaaaaaaaaaaaaaaa",
];

/// What a binding and a message both have. A header is a group of values and one of its members.
#[derive(Clone, Debug, Default)]
struct Terms {
    words: Vec<&'static str>,
    headers: BTreeMap<&'static str, (usize, Index)>,
    x_match: Option<&'static str>,
}

impl Terms {
    fn key(&self) -> String {
        self.words.join(".")
    }

    fn table(&self) -> TableBuf {
        let value = |&(group, member): &(usize, Index)| *member.get(EQUAL_VALUES[group]);
        let headers = self.headers.iter().map(|(&name, header)| (name, value(header)));
        headers.chain(self.x_match.map(|mode| ("x-match", mode.into()))).collect()
    }
}

fn key_terms() -> impl Strategy<Value = Terms> + Clone {
    let short = select(&["a", "a", "b", "", "*", "#", "#", "a*"][..]);
    collection::vec(prop_oneof![4 => short, 1 => select(&LONG_WORDS[..])], 0..6)
        .prop_filter("one empty word is the same key as none", |words| words != &[""])
        .prop_map(|words| Terms { words, ..Terms::default() })
}

fn header_terms() -> impl Strategy<Value = Terms> + Clone {
    let group = prop_oneof![0..2usize, 0..EQUAL_VALUES.len()];
    let name = prop_oneof![4 => select(&["a", "b", "c", "x-d"][..]), 1 => select(&LONG_WORDS[..])];
    let headers = collection::btree_map(name, (group, any::<Index>()), 0..4);
    let x_match = proptest::option::of(select(&["all", "any", "all-with-x", "any-with-x"][..]));
    (headers, x_match).prop_map(|(headers, x_match)| Terms { headers, x_match, words: Vec::new() })
}

fn topic_matches(pattern: &[&str], key: &[&str]) -> bool {
    match (pattern, key) {
        (["#", rest @ ..], _) => (0..=key.len()).any(|taken| topic_matches(rest, &key[taken..])),
        ([expected, rest @ ..], [word, later @ ..]) => {
            (*expected == "*" || expected == word) && topic_matches(rest, later)
        }
        _ => pattern.is_empty() && key.is_empty(),
    }
}

fn headers_match(binding: &Terms, message: &Terms) -> bool {
    let mode = binding.x_match.unwrap_or("all");
    let is_tested = |name: &str| mode.ends_with("-with-x") || !name.starts_with("x-");
    let mut results =
        binding.headers.iter().filter(|(name, _)| is_tested(name)).map(|(name, &(wanted, _))| {
            message.headers.get(name).is_some_and(|it| wanted == VOID_GROUP || wanted == it.0)
        });
    if mode.starts_with("any") { results.any(|met| met) } else { results.all(|met| met) }
}

#[derive(Clone, Debug)]
enum Step {
    Bind(Terms, Destination),
    Unbind(Index),
    Route(Terms),
}

fn steps(terms: impl Strategy<Value = Terms> + Clone) -> impl Strategy<Value = Vec<Step>> {
    let destination = (0..12u32).prop_map(Destination::Exchange);
    let step = prop_oneof![
        3 => (terms.clone(), destination).prop_map(|(terms, to)| Step::Bind(terms, to)),
        2 => any::<Index>().prop_map(Step::Unbind),
        4 => terms.prop_map(Step::Route),
    ];
    collection::vec(step, 0..80)
}

fn check(kind: ExchangeKind, steps: Vec<Step>, matches: impl Fn(&Terms, &Terms) -> bool) {
    let (mut router, mut scratch) = (Router::new(kind), Scratch::default());
    let mut bindings: Vec<(Terms, Destination)> = Vec::new();
    for step in steps {
        match step {
            Step::Bind(terms, to) => {
                router.bind(terms.key().as_bytes(), terms.table().as_table(), to, b"");
                bindings.push((terms, to));
            }
            Step::Unbind(_) if bindings.is_empty() => {}
            Step::Unbind(at) => {
                let (terms, to) = bindings.swap_remove(at.index(bindings.len()));
                router.unbind(terms.key().as_bytes(), terms.table().as_table(), to);
            }
            Step::Route(message) => {
                let (key, headers, mut found) = (message.key(), message.table(), BTreeSet::new());
                router.route(key.as_bytes(), headers.as_table(), &mut scratch, |to| {
                    found.insert(to);
                });
                let matching = bindings.iter().filter(|(terms, _)| matches(terms, &message));
                assert_eq!(found, matching.map(|&(_, to)| to).collect(), "{message:?}");
            }
        }
    }
}

proptest! {
    #![proptest_config(config(256))]

    #[test]
    fn topic(steps in steps(key_terms())) {
        check(ExchangeKind::Topic, steps, |pattern, key| topic_matches(&pattern.words, &key.words));
    }

    #[test]
    fn headers(steps in steps(header_terms())) {
        check(ExchangeKind::Headers, steps, headers_match);
    }

    #[test]
    fn direct(steps in steps(key_terms())) {
        check(ExchangeKind::Direct, steps, |binding, message| binding.words == message.words);
    }
}

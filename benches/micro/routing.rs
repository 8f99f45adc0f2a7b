//! Routing one message, by exchange type and number of bindings. It matches one binding, or in
//! a fanout all of them, and successive messages are spread over the bindings.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion};
use leveret::{
    routing::{Destination, ExchangeKind, Router, Scratch},
    wire::{TableBuf, Value},
};

const BINDING_COUNTS: [u32; 3] = [10, 1_000, 100_000];
/// A prime, so that stepping by it visits every binding, far from the order they were made in.
const STRIDE: u32 = 7919;

type Terms = (String, TableBuf);

pub fn bench(criterion: &mut Criterion) {
    for kind in ExchangeKind::STANDARD {
        let mut group = criterion.benchmark_group(format!("routing/{}", kind.name()));
        for count in BINDING_COUNTS {
            let (mut fixture, mut scratch) = (None, Scratch::default());
            group.bench_function(BenchmarkId::from_parameter(count), |bencher| {
                // Built here, so that running another group does not pay for it.
                let (router, messages) = fixture.get_or_insert_with(|| build(kind, count));
                let expected = if kind == ExchangeKind::Fanout { count } else { 1 };
                let mut messages = messages.iter().cycle();
                bencher.iter(|| {
                    let ((key, headers), mut found) = (messages.next().expect("a cycle"), 0);
                    router.route(key.as_bytes(), headers.as_table(), &mut scratch, |to| {
                        black_box(to);
                        found += 1;
                    });
                    assert_eq!(found, expected);
                });
            });
        }
    }
}

fn build(kind: ExchangeKind, count: u32) -> (Router, Vec<Terms>) {
    let mut router = Router::new(kind);
    for number in 0..count {
        let (key, arguments) = binding(kind, number);
        router.bind(key.as_bytes(), arguments.as_table(), Destination::Exchange(number), b"");
    }
    (router, (0..count).map(|step| message(step * STRIDE % count)).collect())
}

fn message(number: u32) -> Terms {
    let headers = [("region", Value::U32(number % 10)), ("account", Value::U32(number))];
    (format!("region{}.account{number}.order.created", number % 10), headers.into_iter().collect())
}

fn binding(kind: ExchangeKind, number: u32) -> Terms {
    let (key, headers) = message(number);
    match (kind, number % 3) {
        (ExchangeKind::Headers, _) => (String::new(), headers),
        (ExchangeKind::Topic, 0) => (format!("*.account{number}.*.created"), TableBuf::default()),
        (ExchangeKind::Topic, 1) => (key.replace("order.created", "#"), TableBuf::default()),
        _ => (key, TableBuf::default()),
    }
}

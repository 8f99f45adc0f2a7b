//! Shows that the checker finds each kind of fault, by planting one in a history that it passed.

use super::checker::{Event, Publish, SHARED_QUEUE, Violation, check};

fn assert_found(history: &[Event], plant: impl FnOnce(&mut Vec<Event>), expected: Violation) {
    let mut history = history.to_vec();
    plant(&mut history);
    assert!(check(&history).contains(&expected), "the checker overlooked {expected:?}");
}

/// The first two confirmed publishes of one connection that a consumer got as new and in a row,
/// with the places of those deliveries.
fn neighbours(history: &[Event]) -> [(usize, Publish); 2] {
    let sent_in = |publish| {
        history.iter().find_map(|event| match *event {
            Event::Sent { publish: it, session, .. } if it == publish => Some(session),
            _ => None,
        })
    };
    let is_confirmed =
        |publish| history.iter().any(|it| matches!(*it, Event::Confirmed(it) if it == publish));
    let deliveries = history.iter().enumerate().filter_map(|(at, event)| match *event {
        Event::Delivered { queue: SHARED_QUEUE, .. } => None,
        Event::Delivered { publish, session, redelivered: false, .. } => {
            Some((session, at, publish?))
        }
        _ => None,
    });
    let deliveries: Vec<_> = deliveries.collect();
    let pair = deliveries.windows(2).find(|pair| {
        let [(consumer, _, first), (next_consumer, _, second)] = [pair[0], pair[1]];
        consumer == next_consumer && sent_in(first) == sent_in(second) && is_confirmed(first)
    });
    [0, 1]
        .map(|at| pair.expect("the history has traffic")[at])
        .map(|(_, at, publish)| (at, publish))
}

pub fn assert_each_fault_is_found(history: &[Event]) {
    let [(first_at, first), (second_at, second)] = neighbours(history);
    let lose = |all: &mut Vec<_>| {
        all.retain(|event| match *event {
            Event::Delivered { publish, .. } => publish != Some(first),
            Event::Acked(publish) => publish != first,
            _ => true,
        });
    };
    assert_found(history, lose, Violation::Lost(first));
    assert_found(history, |all| all.push(all[first_at].clone()), Violation::Duplicated(first));
    let swap = |all: &mut Vec<Event>| {
        let delivery = all.remove(first_at);
        all.insert(second_at, delivery);
    };
    assert_found(history, swap, Violation::Overtaken(first, second));

    for publish in [None, Some(Publish { serial: u64::MAX, ..first })] {
        let invented = Event::Delivered { publish, queue: 0, session: 0, redelivered: true };
        assert_found(history, |all| all.push(invented), Violation::Invented(publish));
    }

    let declare = |all: &mut Vec<_>| all.push(Event::Declared("forgotten".into()));
    assert_found(history, declare, Violation::Undeclared("forgotten".into()));
    let unbind = |all: &mut Vec<_>| {
        let Some(Event::Exported(definitions)) = all.last_mut() else { panic!("they come last") };
        definitions["bindings"].as_array_mut().unwrap().pop();
    };
    assert_found(history, unbind, Violation::DefinitionsDiffer);
}

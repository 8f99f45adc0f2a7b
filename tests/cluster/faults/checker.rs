//! Reads what the clients saw, and finds the promises that were broken.

use std::collections::{BTreeSet, HashMap, HashSet};

/// Its consumers compete, so it promises no order: what is on its way to one that hangs up goes
/// back unmarked, after the other has had later messages. The other queues have one consumer.
pub const SHARED_QUEUE: usize = 0;

/// One connection of one client.
pub type Session = u64;

/// One publish. A message that is published again gets a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Publish {
    pub publisher: usize,
    pub serial: u64,
}

#[derive(Clone, Debug)]
pub enum Event {
    Sent {
        publish: Publish,
        queue: usize,
        session: Session,
    },
    Confirmed(Publish),
    /// `None` is a body that no publisher makes.
    Delivered {
        publish: Option<Publish>,
        queue: usize,
        session: Session,
        redelivered: bool,
    },
    /// Noted before the ack is sent, so from here on the message may be gone.
    Acked(Publish),
    /// The broker said that it has this exchange or queue.
    Declared(String),
    /// One node's definitions at the end.
    Exported(serde_json::Value),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Violation {
    Lost(Publish),
    Invented(Option<Publish>),
    /// The first was delivered as new after the second.
    Overtaken(Publish, Publish),
    /// It was delivered twice without `redelivered`.
    Duplicated(Publish),
    Undeclared(String),
    DefinitionsDiffer,
}

/// The times are places in the history.
struct Fate {
    queue: usize,
    session: Session,
    sent_at: usize,
    confirmed_at: Option<usize>,
}

pub fn check(history: &[Event]) -> Vec<Violation> {
    let mut violations: Vec<_> = unacked(history).into_iter().map(Violation::Lost).collect();
    violations.extend(check_deliveries(history));
    violations.extend(check_definitions(history));
    violations
}

pub fn summary(history: &[Event]) -> String {
    let count = |is_it: fn(&&Event) -> bool| history.iter().filter(is_it).count();
    format!(
        "{} sent, {} confirmed, {} delivered as new, {} redelivered, {} declared",
        count(|it| matches!(it, Event::Sent { .. })),
        count(|it| matches!(it, Event::Confirmed(_))),
        count(|it| matches!(it, Event::Delivered { redelivered: false, .. })),
        count(|it| matches!(it, Event::Delivered { redelivered: true, .. })),
        count(|it| matches!(it, Event::Declared(_))),
    )
}

/// The confirmed publishes that no consumer has acknowledged.
fn unacked(history: &[Event]) -> BTreeSet<Publish> {
    let (mut confirmed, mut acked) = (BTreeSet::new(), BTreeSet::new());
    for event in history {
        match *event {
            Event::Confirmed(publish) => _ = confirmed.insert(publish),
            Event::Acked(publish) => _ = acked.insert(publish),
            _ => {}
        }
    }
    &confirmed - &acked
}

/// Order is judged within one consumer's connection, and for publishes of one connection or of
/// which the earlier was confirmed first: a node that wakes up may still pass on what it held.
fn check_deliveries(history: &[Event]) -> Vec<Violation> {
    let (mut fates, mut violations) = (HashMap::<Publish, Fate>::new(), Vec::new());
    let mut delivered_as_new = HashSet::new();
    // The latest that a consumer has seen from each connection of a publisher.
    let mut latest = HashMap::<(Session, usize), HashMap<Session, Publish>>::new();
    for (now, event) in history.iter().enumerate() {
        match *event {
            Event::Sent { publish, queue, session } => {
                fates.insert(publish, Fate { queue, session, sent_at: now, confirmed_at: None });
            }
            Event::Confirmed(publish) => fates.get_mut(&publish).unwrap().confirmed_at = Some(now),
            Event::Delivered { publish, queue, session, redelivered } => {
                let sent = publish.and_then(|it| Some((it, fates.get(&it)?)));
                let Some((publish, fate)) = sent.filter(|(_, fate)| fate.queue == queue) else {
                    violations.push(Violation::Invented(publish));
                    continue;
                };
                let latest = latest.entry((session, publish.publisher)).or_default();
                if !redelivered {
                    let is_later = |other: &&Publish| {
                        let Fate { session, sent_at, .. } = fates[other];
                        session == fate.session && **other >= publish
                            || fate.confirmed_at.is_some_and(|it| it < sent_at)
                    };
                    if !delivered_as_new.insert(publish) {
                        violations.push(Violation::Duplicated(publish));
                    } else if queue != SHARED_QUEUE
                        && let Some(&later) = latest.values().find(is_later)
                    {
                        violations.push(Violation::Overtaken(publish, later));
                    }
                }
                let last = latest.entry(fate.session).or_insert(publish);
                *last = publish.max(*last);
            }
            _ => {}
        }
    }
    violations
}

fn check_definitions(history: &[Event]) -> Vec<Violation> {
    let (mut declared, mut exports) = (Vec::new(), Vec::new());
    for event in history {
        match event {
            Event::Declared(name) => declared.push(name),
            Event::Exported(definitions) => exports.push(definitions),
            _ => {}
        }
    }
    let objects = ["exchanges", "queues"].map(|kind| exports[0][kind].as_array().unwrap());
    let names: HashSet<_> = objects.into_iter().flatten().map(|it| it["name"].as_str()).collect();
    declared.retain(|name| !names.contains(&Some(name)));
    let differ = exports.iter().any(|it| *it != exports[0]).then_some(Violation::DefinitionsDiffer);
    declared.into_iter().cloned().map(Violation::Undeclared).chain(differ).collect()
}

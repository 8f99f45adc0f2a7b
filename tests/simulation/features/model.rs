//! A classic queue with any mix of priorities, deadlines and limits, against a list.

use std::cmp::Reverse;

use leveret::{queue::MILLISECOND, wire::Method};
use rand::prelude::*;

use super::stage::{Id, Letter, Stage, dead_letters_to, deaths, id_of, number, stage};
use crate::{
    in_process::methods,
    seeded::{Dice, magnitude, pick},
};

const OVERFLOWS: [&str; 3] = ["drop-head", "reject-publish", "reject-publish-dlx"];
/// Time passes in multiples of this, and deadlines lie between them.
const TICK_MILLIS: u64 = 10;

#[derive(Clone, Copy, Debug)]
struct Entry {
    letter: Letter,
    expires_at_millis: u64,
}

#[derive(Debug, Default)]
struct Model {
    max_priority: Option<u64>,
    ttl_millis: Option<u64>,
    max_length: Option<u64>,
    max_bytes: Option<u64>,
    overflow: &'static str,
    has_expirations: bool,
    ready: Vec<Entry>,
    /// With their delivery tags.
    held: Vec<(Entry, u64)>,
    dead: Vec<(Letter, &'static str)>,
}

fn any_ttl(dice: &mut Dice) -> u64 {
    magnitude(dice, 100) as u64 * TICK_MILLIS + TICK_MILLIS / 2
}

impl Model {
    fn declare(stage: &mut Stage) -> Self {
        let dice = &mut stage.dice;
        let model = Self {
            max_priority: pick(dice, &[None, None, Some(3), Some(255)]),
            ttl_millis: dice.random_bool(0.4).then(|| any_ttl(dice)),
            max_length: dice.random_bool(0.4).then(|| dice.random_range(0..60)),
            max_bytes: dice.random_bool(0.4).then(|| dice.random_range(0..8000)),
            overflow: pick(dice, &OVERFLOWS),
            has_expirations: dice.random_bool(0.5),
            ..Self::default()
        };
        let numbers = [
            ("x-max-priority", model.max_priority),
            ("x-message-ttl", model.ttl_millis),
            ("x-max-length", model.max_length),
            ("x-max-length-bytes", model.max_bytes),
        ];
        let mut arguments = dead_letters_to("dead").to_vec();
        arguments.extend(numbers.into_iter().filter_map(|(name, it)| Some(number(name, it?))));
        arguments.push(("x-overflow", model.overflow.into()));
        stage.declare("jobs", &arguments);
        stage.declare("dead", &[]);
        model
    }

    fn is_over_limit(&self) -> bool {
        let bytes: usize = self.ready.iter().map(|it| it.letter.len).sum();
        self.max_length.is_some_and(|most| self.ready.len() as u64 > most)
            || self.max_bytes.is_some_and(|most| bytes as u64 > most)
    }

    fn cull(&mut self, stage: &Stage) {
        let rank = |it: &Letter| self.max_priority.min(Some(it.priority.unwrap_or(0).into()));
        self.ready.sort_by_key(|it| (Reverse(rank(&it.letter)), it.letter.id));
        while let Some(first) = self.ready.first() {
            let reason = if first.expires_at_millis <= stage.world.now / MILLISECOND {
                "expired"
            } else if self.overflow == "drop-head" && self.is_over_limit() {
                "maxlen"
            } else {
                break;
            };
            self.dead.push((self.ready.remove(0).letter, reason));
        }
    }

    fn publish(&mut self, stage: &mut Stage) {
        let (letter, dice) = (stage.letter(), &mut stage.dice);
        let letter = Letter {
            is_persistent: dice.random_bool(0.7),
            priority: pick(dice, &[None, Some(0), Some(1), Some(2), Some(9), Some(255)]),
            expiration_millis: (self.has_expirations && dice.random()).then(|| any_ttl(dice)),
            ..letter
        };
        stage.publish("", "jobs", letter);
        let ttl = letter.expiration_millis.into_iter().chain(self.ttl_millis).min();
        let expires_at_millis = ttl.map_or(u64::MAX, |ttl| stage.world.now / MILLISECOND + ttl);
        self.ready.push(Entry { letter, expires_at_millis });
        if self.overflow == "drop-head" && self.max_priority.is_some() {
            // Which is the head depends on how many have arrived together.
            stage.world.settle();
        } else if self.overflow != "drop-head" && self.is_over_limit() {
            self.ready.pop();
            self.dead.extend(self.overflow.ends_with("dlx").then_some((letter, "maxlen")));
        }
        self.cull(stage);
    }

    fn get(&mut self, stage: &mut Stage) {
        let got = stage.get("jobs");
        let expected = self.ready.first().map(|it| it.letter.id);
        assert_eq!(got.as_ref().map(|(message, _)| id_of(message)), expected);
        self.held.extend(got.map(|(_, tag)| (self.ready.remove(0), tag)));
        self.cull(stage);
    }

    fn settle_one(&mut self, stage: &mut Stage) {
        let (entry, delivery_tag) = self.held.remove(stage.dice.random_range(0..self.held.len()));
        let (is_acked, requeue) = (stage.dice.random_ratio(1, 3), stage.dice.random());
        if is_acked {
            return stage.send(Method::BasicAck { delivery_tag, multiple: false });
        }
        stage.send(Method::BasicReject { delivery_tag, requeue });
        stage.world.settle();
        if requeue {
            self.ready.push(entry);
        } else {
            self.dead.push((entry.letter, "rejected"));
        }
        self.cull(stage);
    }

    fn restart(&mut self, stage: &mut Stage, pause_millis: u64) {
        while !self.held.is_empty() {
            self.settle_one(stage);
        }
        stage.world.settle();
        stage.restart(pause_millis);
        self.ready.retain(|it| it.letter.is_persistent);
        self.dead.retain(|(letter, _)| letter.is_persistent);
    }

    fn check_dead(&mut self, stage: &mut Stage) {
        let found: Vec<(Id, _)> =
            stage.drain("dead").iter().map(|it| (id_of(it), deaths(it))).collect();
        let expected = self.dead.drain(..).map(|(it, why)| (it.id, vec![format!("jobs {why} 1")]));
        assert_eq!(found, expected.collect::<Vec<_>>());
    }
}

#[test]
fn classic_queue_follows_the_model() {
    stage(60, |stage| {
        let mut model = Model::declare(stage);
        for _ in 0..40 {
            let count = magnitude(&mut stage.dice, 30);
            match stage.dice.random_range(0..20) {
                0 => model.restart(stage, count as u64 * TICK_MILLIS),
                1 => model.check_dead(stage),
                2 if count == 1 => {
                    stage.call(methods::purge("jobs"));
                    model.ready.clear();
                }
                2..6 => stage.pass_millis(count as u64 * TICK_MILLIS),
                6..10 => (0..count).for_each(|_| model.get(stage)),
                10..13 => (0..count.min(model.held.len())).for_each(|_| model.settle_one(stage)),
                _ => (0..count).for_each(|_| model.publish(stage)),
            }
            model.cull(stage);
            assert_eq!(stage.ready("jobs"), model.ready.len(), "{model:?}");
        }
        while !model.ready.is_empty() {
            model.get(stage);
        }
        model.check_dead(stage);
    });
}

//! The delaying exchange against a list of what is due when.

use std::collections::BTreeMap;

use leveret::queue::MILLISECOND;
use rand::prelude::*;

use super::stage::{Id, Letter, Stage, header, id_of, stage};
use crate::seeded::{magnitude, pick};

const HALF_YEAR_MILLIS: usize = 183 * 24 * 3600 * 1000;

#[derive(Default)]
struct Model {
    /// The millisecond at which each is due, and its delay.
    waiting: BTreeMap<Id, (u64, u64)>,
    /// For each delay, the last to have arrived.
    last: BTreeMap<u64, Id>,
}

impl Model {
    fn new(stage: &mut Stage) -> Self {
        stage.declare("due", &[]);
        stage.declare_delaying("later", "due");
        Self::default()
    }

    fn publish(&mut self, stage: &mut Stage, delay: u64, is_persistent: bool) {
        let letter = Letter { delay_millis: Some(delay), is_persistent, ..stage.letter() };
        stage.publish("later", "", letter);
        self.waiting.insert(letter.id, (stage.world.now / MILLISECOND + delay, delay));
    }

    fn check(&mut self, stage: &mut Stage) {
        let now = stage.world.now / MILLISECOND;
        for message in stage.drain("due") {
            let id = id_of(&message);
            let (due, delay) = self.waiting.remove(&id).expect("it arrives once");
            assert!(due <= now, "{id} is {} ms early", due - now);
            assert_eq!(header(&message, "x-delay").unwrap().as_integer(), Some(-(delay as i64)));
            let before = self.last.insert(delay, id);
            assert!(before < Some(id), "{before:?} has overtaken {id}");
        }
        assert_eq!(self.waiting.iter().find(|(_, (due, _))| *due <= now), None, "one is late");
    }

    /// Goes to the millisecond before each is due, and then to that one.
    fn finish(mut self, stage: &mut Stage) {
        self.check(stage);
        while let Some(&(due, _)) = self.waiting.values().min() {
            stage.pass_millis((due - stage.world.now / MILLISECOND - 1).max(1));
            self.check(stage);
        }
    }
}

#[test]
fn messages_arrive_when_due_and_in_order() {
    stage(30, |stage| {
        let mut model = Model::new(stage);
        let longest = pick(&mut stage.dice, &[200, 10_000, HALF_YEAR_MILLIS]);
        let any_time = |stage: &mut Stage| magnitude(&mut stage.dice, longest) as u64;
        let delays: Vec<_> = (0..magnitude(&mut stage.dice, 16)).map(|_| any_time(stage)).collect();
        let has_restarts = stage.dice.random();
        for _ in 0..25 {
            for _ in 0..magnitude(&mut stage.dice, 30) {
                let (delay, is_persistent) = (pick(&mut stage.dice, &delays), stage.dice.random());
                model.publish(stage, delay, is_persistent || has_restarts);
            }
            stage.world.settle();
            let time = any_time(stage);
            match stage.dice.random_range(0..8) {
                0 if has_restarts => stage.restart(time),
                1 | 2 => stage.world.now += time * MILLISECOND,
                _ => stage.pass_millis(time),
            }
            // Otherwise the next publishes find the wheel behind its time.
            if stage.dice.random() {
                model.check(stage);
            }
        }
        model.finish(stage);
    });
}

/// The messages of one millisecond straddle the moment at which their slot begins to be dealt out.
#[test]
fn order_holds_while_the_wheel_catches_up() {
    stage(20, |stage| {
        let mut model = Model::new(stage);
        for delay in (0..100).map(|at| 9000 - at % 2) {
            model.publish(stage, delay, true);
        }
        stage.world.settle();
        stage.world.now += stage.dice.random_range(8000..9000) * MILLISECOND;
        for _ in 0..40 {
            model.publish(stage, 70, true);
            stage.linger(20);
        }
        model.finish(stage);
    });
}

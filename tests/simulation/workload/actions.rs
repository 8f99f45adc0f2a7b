//! What a client does on a channel. It never waits for an answer before it goes on.

use std::mem::take;

use leveret::{connection::limits::INPUT_CREDIT_BYTES, wire::Method};
use rand::prelude::*;

use super::{
    FLEETING_QUEUES, LASTING_QUEUES, Stage,
    channel::{Channel, Consumer, Mode, Source, State},
    churn::{self, FLEETING_EXCHANGES},
    ledger::{Effect, Ledger, Route},
    session::Habits,
};
use crate::{
    in_process::{client, methods},
    seeded::{Dice, Simulation, magnitude, pick},
};

/// Roughly what a message takes on the wire beyond its body.
const FRAMING_BYTES: usize = 50;

/// How many messages of what size. Where the schedule moves enough at a time, a few bursts are
/// floods that use up the connection's credit.
fn any_burst(world: &Simulation, dice: &mut Dice) -> (usize, usize) {
    let room = INPUT_CREDIT_BYTES.min(4 * world.schedule.most_bytes);
    if room >= INPUT_CREDIT_BYTES / 4 && dice.random_ratio(1, 25) {
        return (100, INPUT_CREDIT_BYTES / dice.random_range(50..100));
    }
    let (body_len, most) =
        (world.any_body_len(dice), if dice.random_ratio(1, 8) { 300 } else { 4 });
    (magnitude(dice, most).min(1 + room / (body_len + FRAMING_BYTES)), body_len)
}

impl Channel {
    pub fn act(&mut self, habits: Habits, stage: &mut Stage) {
        match self.state {
            State::Closed => return self.open(stage.dice),
            State::Closing => return,
            State::Open => {}
        }
        let is_transactional = self.mode == Mode::Transaction;
        match stage.dice.random_range(0..100) {
            0..12 if self.is_daring => churn::change_topology(self, stage.dice),
            0..30 => self.publish(habits, stage),
            30..40 => self.consume(habits, stage.dice),
            40..44 => self.cancel(stage.dice),
            44..50 => self.get(habits, stage.dice),
            50..52 => self.set_prefetch(stage.dice),
            52..54 => self.recover(),
            54..56 => self.close(),
            56..66 if is_transactional => self.commit(&mut stage.ledger),
            66..69 if is_transactional => self.roll_back(),
            _ => self.settle_some(stage),
        }
    }

    fn open(&mut self, dice: &mut Dice) {
        self.state = State::Open;
        self.serial = dice.random::<u64>() as usize;
        self.is_daring = dice.random_ratio(1, 3);
        self.mode = pick(dice, &[Mode::Plain, Mode::Confirm, Mode::Confirm, Mode::Transaction]);
        self.ask(Method::ChannelOpen);
        match self.mode {
            Mode::Plain => {}
            Mode::Confirm => self.ask(methods::SELECT_CONFIRMS),
            Mode::Transaction => self.ask(Method::TxSelect),
        }
        for _ in 0..dice.random_range(0..=2) {
            self.set_prefetch(dice);
        }
    }

    fn close(&mut self) {
        self.ask(methods::CLOSE_CHANNEL);
        self.state = State::Closing;
    }

    fn publish(&mut self, habits: Habits, Stage { world, dice, ledger }: &mut Stage) {
        let (lasting, fleeting) = (pick(dice, &LASTING_QUEUES), pick(dice, &FLEETING_QUEUES));
        let (route, exchange, key) = match dice.random_range(0..10) {
            0..2 if self.is_daring => (Route::Fleeting, pick(dice, &FLEETING_EXCHANGES), "key"),
            0..3 => (Route::Fleeting, "", fleeting),
            3 => (Route::Nowhere, "amq.direct", "unbound"),
            4..6 => (Route::AllLasting, "amq.fanout", ""),
            _ => (Route::Lasting(lasting), "", lasting),
        };
        let (count, body_len) = any_burst(world, dice);
        for _ in 0..count {
            let id = ledger.compose(self.serial, route, body_len);
            let ((properties, body), method) =
                (ledger.content(id), methods::publish(exchange, key));
            let message = client::message(self.number, method, properties, &body, habits.frame_max);
            self.outbox.extend(client::frames(&message).map(Vec::from));
            self.request(Effect::Publish(id), ledger);
            if self.mode == Mode::Confirm {
                self.unconfirmed.push_back(id);
            }
        }
    }

    fn any_source(&self, habits: Habits, dice: &mut Dice) -> Source {
        let is_fleeting = self.is_daring && dice.random();
        let queue = pick(dice, if is_fleeting { &FLEETING_QUEUES } else { &LASTING_QUEUES });
        // What is sent without acknowledgement to a client that vanishes is rightly lost.
        let no_ack = (is_fleeting || !habits.may_vanish) && dice.random_ratio(1, 4);
        Source { queue, no_ack }
    }

    fn consume(&mut self, habits: Habits, dice: &mut Dice) {
        let (source, tag) = (self.any_source(habits, dice), self.consumers_ever);
        churn::usually_declare(self, source.queue, dice);
        self.consumers_ever += 1;
        let prefetch = self.next_consumer_prefetch;
        self.consumers.insert(tag, Consumer { source, prefetch, has_started: false });
        self.ask(methods::consume(source.queue, &tag.to_string(), source.no_ack));
    }

    fn cancel(&mut self, dice: &mut Dice) {
        if let Some(tag) = self.consumers.keys().choose(dice) {
            self.ask(methods::cancel(&tag.to_string()));
        }
    }

    fn get(&mut self, habits: Habits, dice: &mut Dice) {
        let source = self.any_source(habits, dice);
        churn::usually_declare(self, source.queue, dice);
        self.gets.push_back(source);
        self.ask(methods::get(source.queue, source.no_ack));
    }

    fn set_prefetch(&mut self, dice: &mut Dice) {
        let (count, global) = (pick(dice, &[0, 1, 1, 2, 5, 70]), dice.random());
        self.ask(methods::qos(count, global));
        if !global {
            self.next_consumer_prefetch = count;
        }
        // Setting the consumers' limit lifts the channel's.
        self.channel_prefetch = if global { count } else { 0 };
        self.loosest_channel_prefetch = match (self.loosest_channel_prefetch, self.channel_prefetch)
        {
            (_, new) if self.consumers_ever == 0 => new,
            (0, _) | (_, 0) => 0,
            (old, new) => old.max(new),
        };
    }

    fn recover(&mut self) {
        self.held.clear();
        self.ask(Method::BasicRecover { requeue: true });
    }

    /// Settles neighbouring tags the same way, starting at the oldest or anywhere.
    fn settle_some(&mut self, Stage { dice, ledger, .. }: &mut Stage) {
        let skipped = if dice.random() { 0 } else { dice.random_range(0..=self.held.len()) };
        let tags = self.held.keys().copied().skip(skipped).take(magnitude(dice, 100));
        let (kind, multiple, requeue) =
            (dice.random_range(0..4), dice.random_ratio(1, 5), dice.random_ratio(3, 4));
        for delivery_tag in tags.collect::<Vec<_>>() {
            let (method, multiple, requeue) = match kind {
                0 => (Method::BasicReject { delivery_tag, requeue }, false, requeue),
                1 => (Method::BasicNack { delivery_tag, multiple, requeue }, multiple, requeue),
                _ => (Method::BasicAck { delivery_tag, multiple }, multiple, false),
            };
            self.tell(method);
            let covered = if multiple { 0 } else { delivery_tag }..=delivery_tag;
            for (tag, held) in self.held.extract_if(covered, |_, _| true).collect::<Vec<_>>() {
                if !requeue {
                    self.request(Effect::Remove(held.stored), ledger);
                }
                if self.mode == Mode::Transaction {
                    self.settled_uncommitted.insert(tag, held);
                }
            }
        }
    }

    fn commit(&mut self, ledger: &mut Ledger) {
        self.settled_uncommitted.clear();
        self.unvouched = take(&mut self.uncommitted);
        self.unvouched.iter().for_each(|&effect| ledger.request(effect));
        self.ask(Method::TxCommit);
    }

    fn roll_back(&mut self) {
        self.uncommitted.clear();
        self.held.append(&mut self.settled_uncommitted);
        self.ask(Method::TxRollback);
    }

    fn request(&mut self, effect: Effect, ledger: &mut Ledger) {
        if self.mode == Mode::Transaction {
            self.uncommitted.push(effect);
        } else {
            ledger.request(effect);
            self.unvouched.push(effect);
        }
    }
}

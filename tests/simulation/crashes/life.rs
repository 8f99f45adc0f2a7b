//! One run of the broker, in which clients do random things and note what they are promised.

use std::collections::{BTreeSet, VecDeque};

use leveret::wire::{Method, Properties, Table};
use rand::prelude::*;

use super::promises::{Id, Promises, body, id_of};
use crate::{
    in_process::{
        client::{self, Incoming},
        methods::{self, Declare},
        world::ClientId,
    },
    seeded::{Dice, Simulation, magnitude},
};

pub const QUEUES: [&str; 3] = ["first", "second", "third"];
pub const EXCHANGE: &str = "durable";
/// Every queue is bound by this key too.
const ALL: &str = "all";

/// The disk has reached its crash point, so nothing that happens from now on counts.
pub struct Crashed;
type Result<T = ()> = std::result::Result<T, Crashed>;

#[derive(Default)]
pub struct History {
    pub queues: [Promises; QUEUES.len()],
    next_id: Id,
}

pub struct Life<'a> {
    pub world: Simulation,
    history: &'a mut History,
    dice: &'a mut Dice,
    publisher: ClientId,
    /// Declares, deletes and consumes, in transactions.
    worker: ClientId,
    /// Each unconfirmed message, with the queues that it was published to.
    unconfirmed: VecDeque<(Id, Vec<usize>)>,
    confirmed: u64,
}

impl<'a> Life<'a> {
    pub fn new(mut world: Simulation, history: &'a mut History, dice: &'a mut Dice) -> Self {
        let (publisher, worker) = (world.connect_anywhere(dice), world.connect_anywhere(dice));
        world.call(publisher, methods::SELECT_CONFIRMS);
        world.call(worker, Method::TxSelect);
        Self { world, history, dice, publisher, worker, unconfirmed: VecDeque::new(), confirmed: 0 }
    }

    pub fn live(&mut self, actions: usize) -> Result {
        self.call(Method::ExchangeDeclare {
            exchange: EXCHANGE.as_bytes(),
            kind: b"direct",
            passive: false,
            durable: true,
            auto_delete: false,
            internal: false,
            no_wait: false,
            arguments: Table::default(),
        })?;
        for queue in 0..QUEUES.len() {
            if self.history.queues[queue].exists != Some(true) {
                self.declare(queue)?;
            }
        }
        for _ in 0..actions {
            let queue = self.dice.random_range(0..QUEUES.len());
            match self.dice.random_range(0..40) {
                0 => self.empty(queue, true)?,
                1 => self.empty(queue, false)?,
                2 | 3 => self.world.tidy(),
                4 | 5 => self.world.disk.state().is_full = true,
                6..18 => self.consume(queue)?,
                _ => self.publish(queue)?,
            }
        }
        Ok(())
    }

    /// After this, every persistent message is owed, confirmed or not.
    pub fn stop(&mut self) -> Result {
        self.world.disk.state().is_full = false;
        self.run_until(|life| !life.world[life.publisher].has_unsent())?;
        while self.world.shards.iter().any(|shard| shard.has_work()) {
            self.step()?;
        }
        self.world.shards.iter_mut().for_each(|shard| shard.close_all("shutdown"));
        while self.step()? {}
        self.world.shards.iter_mut().for_each(|shard| shard.close_store());
        while self.step()? {}
        assert!(self.world.has_closed_store());
        self.owe(self.unconfirmed.len());
        Ok(())
    }

    fn declare(&mut self, queue: usize) -> Result {
        self.history.queues[queue].exists = None;
        self.call(methods::declare(QUEUES[queue], Declare::Shared))?;
        self.call(methods::bind(QUEUES[queue], EXCHANGE, ALL))?;
        self.call(methods::bind(QUEUES[queue], EXCHANGE, QUEUES[queue]))?;
        self.history.queues[queue].exists = Some(true);
        Ok(())
    }

    fn publish(&mut self, queue: usize) -> Result {
        let to_all = self.dice.random_ratio(1, 4);
        let (key, queues) =
            if to_all { (ALL, (0..QUEUES.len()).collect()) } else { (QUEUES[queue], vec![queue]) };
        for _ in 0..magnitude(self.dice, 16) {
            let (id, is_persistent) = (self.history.next_id, self.dice.random_ratio(7, 8));
            self.history.next_id += 1;
            let stored_in = if is_persistent { queues.clone() } else { Vec::new() };
            stored_in.iter().for_each(|&it| self.history.queues[it].may_have.extend([id]));
            self.unconfirmed.push_back((id, stored_in));
            let (publisher, body) =
                (&mut self.world[self.publisher], body(id, magnitude(self.dice, 3000)));
            let (publish, delivery_mode) =
                (methods::publish(EXCHANGE, key), is_persistent.then_some(2));
            let properties = Properties { delivery_mode, ..Properties::default() };
            publisher.send_bytes(&client::message(
                1,
                publish,
                properties,
                &body,
                publisher.frame_max,
            ));
        }
        self.linger(100)
    }

    /// Gets some messages, and acks most, requeues some and keeps the rest.
    fn consume(&mut self, queue: usize) -> Result {
        let mut acked = BTreeSet::new();
        for _ in 0..magnitude(self.dice, 40) {
            let message = self.call(methods::get(QUEUES[queue], false))?;
            let Method::BasicGetOk { delivery_tag, .. } = message.method() else { break };
            self.history.queues[queue].delivered.insert(id_of(&message));
            match self.dice.random_range(0..20) {
                0 => {}
                1 => self.world[self.worker]
                    .send(1, Method::BasicReject { delivery_tag, requeue: true }),
                _ => {
                    self.world[self.worker]
                        .send(1, Method::BasicAck { delivery_tag, multiple: false });
                    acked.insert(id_of(&message));
                }
            }
        }
        self.remove(queue, &acked, Method::TxCommit)
    }

    fn empty(&mut self, queue: usize, deletes: bool) -> Result {
        self.run_until(|life| life.unconfirmed.is_empty())?;
        self.call(Method::BasicRecover { requeue: true })?;
        let all = self.history.queues[queue].may_have.clone();
        if !deletes {
            return self.remove(queue, &all, methods::purge(QUEUES[queue]));
        }
        self.history.queues[queue].exists = None;
        self.remove(queue, &all, methods::delete(QUEUES[queue]))?;
        self.history.queues[queue].exists = Some(false);
        self.linger(20)?;
        self.declare(queue)
    }

    fn linger(&mut self, most_steps: usize) -> Result {
        (0..magnitude(self.dice, most_steps)).try_for_each(|_| self.step().map(drop))
    }

    /// From sending `method` the messages may be gone, and from its answer they must be.
    fn remove(&mut self, queue: usize, ids: &BTreeSet<Id>, method: Method<'_>) -> Result {
        self.history.queues[queue].must_have.retain(|id| !ids.contains(id));
        for (_, queues) in self.unconfirmed.iter_mut().filter(|(id, _)| ids.contains(id)) {
            queues.retain(|&other| other != queue);
        }
        self.call(method)?;
        self.history.queues[queue].may_have.retain(|id| !ids.contains(id));
        Ok(())
    }

    fn call(&mut self, method: Method<'_>) -> Result<Incoming> {
        self.world[self.worker].send(1, method);
        self.run_until(|life| !life.world[life.worker].inbox.is_empty())?;
        let reply = self.world[self.worker].inbox.pop_front().unwrap();
        assert!(methods::answers(&reply.method(), &method.to_string()), "{method} got {reply:?}");
        Ok(reply)
    }

    /// A full disk gets its space back once everything has come to wait for it.
    fn run_until(&mut self, is_done: impl Fn(&Self) -> bool) -> Result {
        while !is_done(self) {
            if !self.step()? {
                assert!(
                    std::mem::take(&mut self.world.disk.state().is_full),
                    "a client waits in vain"
                );
            }
        }
        Ok(())
    }

    fn step(&mut self) -> Result<bool> {
        let has_moved = self.world.step();
        if self.world.disk.has_crashed() {
            return Err(Crashed);
        }
        while let Some(incoming) = self.world[self.publisher].inbox.pop_front() {
            match incoming.method() {
                Method::BasicAck { delivery_tag, .. } => {
                    self.owe((delivery_tag - self.confirmed) as usize)
                }
                Method::ConnectionClose { reply_code: 320, .. } => {}
                _ => panic!("a binding is lost, or worse: {incoming:?}"),
            }
        }
        Ok(has_moved)
    }

    fn owe(&mut self, count: usize) {
        self.confirmed += count as u64;
        for (id, queues) in self.unconfirmed.drain(..count) {
            queues.into_iter().for_each(|it| self.history.queues[it].must_have.extend([id]));
        }
    }
}

//! A broker and its clients on one thread. Nothing happens but by a [`Schedule`]'s choice.

use std::{
    net::{Ipv4Addr, SocketAddr},
    ops::{Index, IndexMut},
    sync::Arc,
    time::Duration,
};

use leveret::{
    connection::limits::FRAME_MAX,
    queue::Nanos,
    shard::Doorbell,
    store::{self, Failure, Settings, Status, Worker},
    topology::records::first_records,
    wire::{LongStr, Method, PROTOCOL_HEADER, TableBuf, Value},
};
use slab::Slab;

use super::{
    Shard,
    client::{Client, Incoming},
    disk::MemoryDisk,
    methods::{self, Declare},
    socket::Remote,
};

/// A world that takes this many steps without coming to a result is going in circles.
const MAX_STEPS: usize = 2_000_000;

pub type ClientId = usize;

/// Something that can happen next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Move {
    Turn(usize),
    /// One of the store's workers does a round.
    Work(usize),
    Transmit(ClientId),
    Collect(ClientId),
}

pub trait Schedule {
    /// One of the `possible` moves, or none for now.
    fn choose(&mut self, possible: &[Move]) -> Option<Move>;

    /// The most bytes that the next read or write may move.
    fn byte_limit(&mut self) -> usize;
}

/// Takes the moves in rotation, and limits nothing.
#[derive(Default)]
pub struct Prompt(usize);

impl Schedule for Prompt {
    fn choose(&mut self, possible: &[Move]) -> Option<Move> {
        self.0 += 1;
        Some(possible[self.0 % possible.len()])
    }

    fn byte_limit(&mut self) -> usize {
        usize::MAX
    }
}

#[derive(Clone, Copy)]
pub struct Login {
    pub from: SocketAddr,
    pub frame_max: usize,
    pub heartbeat_seconds: u16,
}

impl Default for Login {
    fn default() -> Self {
        Self { from: (Ipv4Addr::LOCALHOST, 1).into(), frame_max: FRAME_MAX, heartbeat_seconds: 0 }
    }
}

pub struct World<S = Prompt> {
    pub shards: Vec<Shard>,
    pub clients: Slab<Client>,
    pub schedule: S,
    pub disk: MemoryDisk,
    /// Those that have not finished, each with whether it has work left over.
    workers: Slab<(Box<dyn Worker>, bool)>,
    /// What would have stopped the broker. Only a disk whose syncs fail may cause it.
    pub failure: Option<Failure>,
    /// It starts at 0, and may be set before the first move.
    pub now: Nanos,
}

impl World {
    pub fn new(shard_count: usize) -> Self {
        Self::open(shard_count, Prompt::default(), MemoryDisk::new(0), Settings::default())
    }
}

impl<S: Schedule> World<S> {
    pub fn open(shard_count: usize, schedule: S, disk: MemoryDisk, settings: Settings) -> Self {
        let doorbells: Vec<_> = (0..shard_count).map(|_| Arc::new(Doorbell::new(|| {}))).collect();
        let wakers = (0..shard_count).map(|_| Arc::new(|| {}) as _).collect();
        let (opened, workers) = store::open(
            Arc::new(disk.clone()),
            settings,
            wakers,
            &first_records("/", "guest", "guest"),
        )
        .unwrap();
        let workers = workers.into_iter().map(|worker| (worker, false)).enumerate().collect();
        let (shards, clients) = (Shard::set_of(&doorbells, opened), Slab::new());
        Self { shards, clients, schedule, disk, workers, failure: None, now: 0 }
    }

    /// What the store does when it has been idle for a while.
    pub fn tidy(&mut self) {
        for at in self.workers.iter().map(|(at, _)| at).collect::<Vec<_>>() {
            self.work(at, |worker| worker.tidy().map(|_| Status::Running));
        }
    }

    pub fn has_closed_store(&self) -> bool {
        self.workers.is_empty()
    }

    fn work(&mut self, at: usize, job: fn(&mut dyn Worker) -> Result<Status, Failure>) {
        let (worker, has_leftovers) = &mut self.workers[at];
        match job(&mut **worker) {
            Ok(Status::Running) => {}
            Ok(Status::Lingering) | Err(Failure::Shortage(_)) => *has_leftovers = true,
            result => {
                self.workers.remove(at);
                self.failure = result.err();
                assert!(
                    self.failure.is_none() || self.disk.state().fails_syncs,
                    "{:?}",
                    self.failure
                );
            }
        }
    }

    /// Lets the schedule make one move. Returns false if none is possible.
    pub fn step(&mut self) -> bool {
        let possible = self.possible_moves();
        if possible.is_empty() {
            return false;
        }
        match self.schedule.choose(&possible) {
            Some(Move::Turn(shard)) => _ = self.shards[shard].turn(&|| self.now),
            Some(Move::Work(at)) => {
                self.workers[at].1 = false;
                self.work(at, |worker| worker.work());
            }
            Some(Move::Transmit(id)) => {
                let client = &mut self.clients[id];
                client.transmit(&mut self.shards[client.shard], self.schedule.byte_limit());
            }
            Some(Move::Collect(id)) => {
                let client = &mut self.clients[id];
                client.collect(&mut self.shards[client.shard], self.schedule.byte_limit());
            }
            None => {}
        }
        true
    }

    /// Runs until nothing more can happen without a client or the clock doing something.
    pub fn settle(&mut self) {
        self.run_until(|_| false);
    }

    /// Moves the clock on, and settles at each timer on the way.
    pub fn pass(&mut self, duration: Nanos) {
        let end = self.now + duration;
        self.settle();
        while self.now < end {
            self.now = self.shards.iter().filter_map(Shard::next_timer).fold(end, Nanos::min);
            self.settle();
        }
    }

    /// A client that has sent nothing yet.
    pub fn dial(&mut self, shard: usize, login: Login) -> ClientId {
        let remote = Remote::connect(&mut self.shards[shard], login.from, self.now);
        self.clients.insert(Client::new(shard, remote, login.frame_max))
    }

    /// A client that has sent its whole side of the handshake, and read nothing.
    pub fn begin_login(&mut self, shard: usize, login: Login) -> ClientId {
        let capabilities: TableBuf = ["consumer_cancel_notify", "authentication_failure_close"]
            .map(|name| (name, Value::Bool(true)))
            .into_iter()
            .collect();
        let properties =
            TableBuf::from_iter([("capabilities", Value::Table(capabilities.as_table()))]);
        let start_ok = Method::ConnectionStartOk {
            client_properties: properties.as_table(),
            mechanism: b"PLAIN",
            response: LongStr(b"\0guest\0guest"),
            locale: b"en_US",
        };
        let (frame_max, heartbeat) = (login.frame_max as u32, login.heartbeat_seconds);
        let id = self.dial(shard, login);
        self[id].send_bytes(PROTOCOL_HEADER);
        self[id].send(0, start_ok);
        self[id].send(0, Method::ConnectionTuneOk { channel_max: 16, frame_max, heartbeat });
        self[id].send(0, Method::ConnectionOpen { vhost: b"/" });
        id
    }

    /// A client with an open connection, and channel 1 open.
    pub fn connect_with(&mut self, shard: usize, login: Login) -> ClientId {
        let id = self.begin_login(shard, login);
        for name in ["connection.start", "connection.tune", "connection.open_ok"] {
            self.expect(id, name);
        }
        self.call(id, Method::ChannelOpen);
        id
    }

    pub fn connect(&mut self, shard: usize) -> ClientId {
        self.connect_with(shard, Login::default())
    }

    /// Drops a client, with whatever it has not yet transmitted or collected.
    pub fn hang_up(&mut self, id: ClientId) {
        let client = self.clients.remove(id);
        client.remote.hang_up(&mut self.shards[client.shard]);
    }

    /// Runs no further than it takes for the client to receive something.
    #[track_caller]
    pub fn receive(&mut self, id: ClientId) -> Incoming {
        self.run_until(|world| !world[id].inbox.is_empty());
        self[id].inbox.pop_front().expect("the broker is idle, and the client still waits")
    }

    #[track_caller]
    pub fn expect(&mut self, id: ClientId, method_name: &str) -> Incoming {
        let incoming = self.receive(id);
        assert_eq!(incoming.method().to_string(), method_name, "{incoming:?}");
        incoming
    }

    /// Sends a method on channel 1, and returns its answer, which must be the next to arrive.
    #[track_caller]
    pub fn call(&mut self, id: ClientId, method: Method<'_>) -> Incoming {
        self[id].send(1, method);
        let reply = self.receive(id);
        assert!(methods::answers(&reply.method(), &method.to_string()), "{method} got {reply:?}");
        reply
    }

    /// How many ready messages and how many consumers a queue has.
    pub fn counts(&mut self, id: ClientId, queue: &str) -> (usize, usize) {
        match self.call(id, methods::declare(queue, Declare::Passive)).method() {
            Method::QueueDeclareOk { message_count, consumer_count, .. } => {
                (message_count as usize, consumer_count as usize)
            }
            _ => unreachable!("the call has checked the answer"),
        }
    }

    /// Takes every message out of a queue that nobody else is using.
    pub fn drain(&mut self, id: ClientId, queue: &str) -> Vec<Incoming> {
        let (count, _) = self.counts(id, queue);
        self.call(id, methods::consume(queue, "drain", true));
        let messages = (0..count).map(|_| self.expect(id, "basic.deliver")).collect();
        self.call(id, methods::cancel("drain"));
        messages
    }

    pub fn connection_count(&self) -> usize {
        self.shards.iter().map(Shard::connection_count).sum()
    }

    pub fn run_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        assert!((0..MAX_STEPS).any(|_| is_done(self) || !self.step()), "the broker never rests");
    }

    /// A shard turns only when its event loop would wake, so work that it fails to list stalls.
    fn possible_moves(&self) -> Vec<Move> {
        let mut moves = Vec::new();
        for (index, shard) in self.shards.iter().enumerate() {
            if shard.has_work() || shard.next_timer().is_some_and(|due| due <= self.now) {
                moves.push(Move::Turn(index));
            }
        }
        for (at, (worker, has_leftovers)) in &self.workers {
            if worker.wait(Duration::ZERO) || (*has_leftovers && !self.disk.state().is_full) {
                moves.push(Move::Work(at));
            }
        }
        for (id, client) in &self.clients {
            if client.has_unsent() {
                moves.push(Move::Transmit(id));
            }
            if client.remote.is_worth_reading() {
                moves.push(Move::Collect(id));
            }
        }
        moves
    }
}

impl<S> Index<ClientId> for World<S> {
    type Output = Client;

    fn index(&self, id: ClientId) -> &Client {
        &self.clients[id]
    }
}

impl<S> IndexMut<ClientId> for World<S> {
    fn index_mut(&mut self, id: ClientId) -> &mut Client {
        &mut self.clients[id]
    }
}

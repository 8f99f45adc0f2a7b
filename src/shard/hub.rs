//! The broker as one shard's connections see it.

use super::{
    brake::Brake, cluster::Hosting, forwarding::Waiter, holding::Holding, mail::Mail,
    queues::Queues,
};
use crate::{
    connection::{
        Access, Broker, Change, Client, Credential, Event, Fence, Origin, Outcome, Pass, Patience,
        Receipt, Route, Tunables,
    },
    metrics::Metrics,
    queue::{ChannelId, Host, Lane, Loaded, Notice, Queue, Request, Settings},
    routing::{Envelope, QueueId, ShardId, VhostId},
    store::Report,
    topology::{Command, Made, Replica, Walk},
    wire::{Name, Result},
};

/// An idle shard is woken to catch up once per this many edits, so that old ones can be freed.
const MAX_EDITS_BEHIND: u64 = 256;

pub(super) struct Hub {
    pub replica: Replica,
    pub tunables: Tunables,
    walk: Walk,
    pub queues: Queues,
    brake: Brake,
    holding: Holding,
    pub hosting: Hosting,
    /// The version at which this shard last woke the others.
    announced_version: u64,
}

impl Hub {
    pub fn new(replica: Replica, mut queues: Queues) -> Self {
        replica.topology().cluster().iter().for_each(|it| queues.enter_cluster(it.standing.me));
        replica.introduce_queues(&mut queues);
        Self {
            replica,
            tunables: Tunables::default(),
            walk: Walk::default(),
            queues,
            brake: Brake::default(),
            holding: Holding::default(),
            hosting: Hosting::default(),
            announced_version: 0,
        }
    }

    /// To be called between reading a socket or a ring and acting on what was read.
    #[inline]
    pub fn catch_up(&mut self) {
        self.replica.catch_up(&mut self.queues);
    }

    #[inline]
    pub fn answer_fence(&mut self, from: ChannelId, serial: u32, patience: Patience) {
        let fence = (from, serial, patience);
        if !self.queues.is_clustered || !self.queues.stand_ins.hold(fence) {
            self.answer_own_fence(fence);
        }
    }

    /// Takes a fence that waits for no other node.
    #[inline]
    pub fn answer_own_fence(&mut self, fence: Fence) {
        if !matches!(fence.2, Patience::Room { .. })
            || !self.brake.holds(fence, self.queues.overdrawn())
        {
            self.pass_on(fence);
        }
    }

    /// Takes a fence that is past the brake.
    #[inline]
    fn pass_on(&mut self, (from, serial, patience): Fence) {
        let (version, outbox) = (self.replica.durable_version(), &mut self.queues.outbox);
        if outbox.forwarding.is_congested()
            && matches!(patience, Patience::Room { .. })
            // Two forwarders must never wait for each other.
            && !from.connection.is_own()
        {
            return outbox.forwarding.line.push_back(Waiter::Fence((from, serial, patience)));
        }
        self.holding.fence(from, serial, patience, version, outbox);
    }

    pub fn answer_when_stored(&mut self, to: ChannelId, result: Result<Outcome>, version: u64) {
        self.holding.after_definitions(
            to,
            Event::Changed(result),
            version,
            &mut self.queues.outbox,
        );
    }

    /// Goes on with what waited for forwarded messages to arrive.
    pub fn take_receipt(&mut self, receipt: Receipt) {
        self.queues.outbox.forwarding.bytes -= receipt.bytes;
        for (to, reply) in receipt.replies {
            self.queues.outbox.notify(to, Notice::Reply(reply));
        }
        while let Some(waiter) = self.queues.outbox.forwarding.next_in_line() {
            match waiter {
                Waiter::Fence(fence) => self.pass_on(fence),
                Waiter::Queue(queue) => {
                    self.queues.change(queue, Queue::end_hold);
                    self.queues.dispatch();
                }
            }
        }
    }

    /// Lets the queues act on what has changed, and forgets those whose lease has run out.
    #[inline]
    pub fn dispatch(&mut self) {
        self.queues.dispatch();
        if self.queues.is_clustered {
            self.tend_cluster();
        }
        while let Some(queue) = self.queues.expired.pop() {
            if self.queues.is_clustered {
                self.forget_in_cluster(queue);
                continue;
            }
            self.execute(&Client::own(0, Name::default()), Change::ForgetQueue(queue))
                .expect("a queue can always be forgotten");
        }
        while let Some(fence) = self.brake.release(self.queues.overdrawn()) {
            self.pass_on(fence);
        }
    }

    /// Acts on what the store has done.
    #[inline]
    pub fn hear_from_store(&mut self, metrics: &mut Metrics) {
        while let Some(report) = self.queues.outbox.disk.receive() {
            let outbox = &mut self.queues.outbox;
            match report {
                Report::Reached { is_durable, mark } => {
                    self.holding.log_reached(is_durable, mark, outbox)
                }
                Report::Defined(version) => self.holding.definitions_reached(version, outbox),
                Report::Loaded(queue, lane, loaded) => {
                    if let Some(loaded) = self.seed(queue, lane, loaded) {
                        self.page_in(queue, lane, loaded);
                    }
                }
                Report::Weighed(queue, bytes) => self.queues.change(queue, |it| it.weighed(bytes)),
                Report::Synced { took, messages } => {
                    metrics.sync.record(took, 1);
                    metrics.sync_batch.record(messages, 1);
                }
            }
        }
    }

    pub fn page_in(&mut self, queue: QueueId, lane: Lane, loaded: Loaded) {
        let repaid = &mut self.brake.repaid_bytes;
        self.queues.change(queue, |queue| *repaid += queue.page_in(lane, loaded));
    }

    /// Also returns whether the answer has to wait for the definitions to be stored.
    fn execute(&mut self, client: &Client, change: Change<'_>) -> Result<(Outcome, bool)> {
        let command = Command::new(change, client)?;
        let done = self.replica.execute(&command, client, &mut self.queues)?;
        if self.replica.version() >= self.announced_version + MAX_EDITS_BEHIND {
            self.announced_version = self.replica.version();
            self.queues.outbox.ask_all_to_catch_up();
        }
        // A queue with a lease is on no timer until its own shard has heard of it.
        if let (Outcome::Queue { id, created: true, .. }, _) = done
            && self.settings(id).is_some_and(|it| it.expires.is_some())
        {
            self.queues.outbox.batch(id.shard).push(Mail::CatchUp);
        }
        Ok(match done {
            (outcome, Made::Nothing) => (outcome, command.concerns_durable_things()),
            (outcome, Made::Transient) => (outcome, false),
            (outcome, Made::Durable(changes)) => {
                self.queues.outbox.disk.define(self.replica.durable_version(), changes);
                (outcome, true)
            }
        })
    }
}

impl Broker for Hub {
    fn authenticate(
        &self,
        user: &[u8],
        credential: Credential<'_>,
        origin: &Origin,
    ) -> Result<(), &'static str> {
        let topology = self.replica.topology();
        topology.authenticate(user, credential, origin.is_loopback(), &self.tunables).map(drop)
    }

    fn enter(&self, client: &mut Client, vhost: &[u8]) -> Result<Pass> {
        self.replica.topology().enter(client, vhost, &self.tunables)
    }

    #[inline]
    fn rights_version(&self) -> u64 {
        self.replica.topology().records_version()
    }

    fn review(&self, client: &mut Client, pass: &Pass) -> Result<()> {
        self.replica.topology().review(client, pass, &self.tunables)
    }

    #[inline]
    fn tunables(&self) -> &Tunables {
        &self.tunables
    }

    fn find_queue(&self, client: &Client, name: &[u8], access: Access) -> Result<Option<QueueId>> {
        let found = self.replica.topology().find_queue(client, name, access)?;
        if found.is_some() && access == Access::Configure {
            self.check_majority()?;
        }
        Ok(found)
    }

    fn queue_name(&self, queue: QueueId) -> Option<&Name> {
        self.replica.topology().queue(queue).map(|it| &it.definition.name)
    }

    fn settings(&self, queue: QueueId) -> Option<&Settings> {
        self.replica.topology().queue(queue).map(|it| &*it.settings)
    }

    #[inline]
    fn route(&mut self, client: &Client, envelope: &Envelope<'_>, route: &mut Route) -> Result<()> {
        self.replica.topology().route(client, envelope, &mut self.walk, route)
    }

    fn route_onward(&mut self, vhost: VhostId, envelope: &Envelope<'_>, route: &mut Route) {
        self.replica.topology().route_onward(vhost, envelope, &mut self.walk, route);
    }

    fn may_refuse(&self, queues: &[QueueId]) -> bool {
        self.replica.topology().may_refuse(queues)
    }

    fn queue_named(&self, vhost: VhostId, name: &[u8]) -> Option<QueueId> {
        self.replica.topology().queue_named(vhost, name)
    }

    #[inline(always)]
    fn send(&mut self, queue: QueueId, request: Request) {
        self.queues.outbox.request(queue, request);
    }

    fn fence(&mut self, shard: ShardId, from: ChannelId, serial: u32, patience: Patience) {
        self.queues.outbox.batch(shard).push(Mail::Fence(from, serial, patience));
    }

    fn change(&mut self, client: &Client, number: u16, change: Change<'_>) {
        let to = ChannelId { connection: client.connection, number };
        if self.queues.is_clustered {
            return self.propose(client, to, change);
        }
        let result = self.execute(client, change);
        let version =
            if matches!(result, Ok((_, true))) { self.replica.durable_version() } else { 0 };
        self.answer_when_stored(to, result.map(|(outcome, _)| outcome), version);
    }
}

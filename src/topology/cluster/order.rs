//! Changes as they go through the metadata's log. The node that is asked judges a command with
//! the client's rights; every node then plans it again against the state that it has come to.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Cluster, Home, Roster, Stage, Standing};
use crate::{
    connection::{Client, Outcome},
    queue::ConnectionId,
    routing::NodeId,
    topology::{
        Command, Effects, Made, QueueDefinition, Replica, Topology,
        edit::Edit,
        plan::Plan,
        records::{Record, RecordKey},
        stored::{self, Change},
    },
    wire::{Error, Frame, Method, ReplyCode, Result, Text},
};

/// A cluster numbers its queues from here on, plus a random multiple of [`SERIALS`], so that they
/// are taken neither for a single node's nor for those of another cluster.
const FIRST_SERIAL: u64 = 1 << 62;
const SERIALS: u64 = 1 << 40;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    /// A declare, bind or unbind, or the delete of an exchange.
    Method {
        vhost: Vec<u8>,
        frame: Vec<u8>,
        caller: Caller,
        is_exclusive: bool,
        is_hidden: bool,
    },
    /// A record, in JSON.
    Put(Vec<u8>),
    Remove(RecordKey),
    /// Removes the queues with these serials.
    Forget(Vec<u64>),
    /// Removes the connection's exclusive queues.
    Disown(Caller),
    Advance {
        serial: u64,
        to: Stage,
    },
    /// The group has these members and no others.
    Settle {
        serial: u64,
        members: BTreeSet<NodeId>,
    },
    SetMember {
        serial: u64,
        node: NodeId,
        is_member: bool,
    },
    /// Fails unless the record with this key is still the one, in JSON, that was `seen`.
    IfUnchanged {
        key: RecordKey,
        seen: Option<Vec<u8>>,
        order: Box<Order>,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Caller {
    node: NodeId,
    run: u64,
    connection: ConnectionId,
}

pub enum Proposed {
    /// There is nothing to change.
    Answer(Outcome),
    Order(Order),
}

impl Order {
    pub fn if_unchanged(self, key: RecordKey, seen: Option<&Record>) -> Self {
        Self::IfUnchanged { key, seen: seen.map(stored::record_value), order: Box::new(self) }
    }

    /// Whether it clears up after something that has already ended, and so has to take effect
    /// however long that takes.
    pub fn is_owed(&self) -> bool {
        matches!(self, Self::Forget(_) | Self::Disown(_) | Self::Advance { .. })
    }
}

fn parse_record(json: &[u8]) -> Result<Record> {
    serde_json::from_slice(json).map_err(|error| ReplyCode::PreconditionFailed.because(error))
}

pub fn no_majority() -> Error {
    ReplyCode::InternalError.because(
        "this node cannot reach a majority of the cluster, so it cannot change definitions",
    )
}

impl Topology {
    /// For a topology of a cluster. `method` is the one that the command was made from, if any.
    pub fn propose(
        &self,
        command: &Command,
        method: Option<&Method<'_>>,
        client: &Client,
    ) -> Result<Proposed> {
        Ok(match (command, self.plan(command, client)?) {
            // A declare that has timed out may yet make an exclusive queue.
            (Command::DeleteExclusiveQueues, _) | (_, (_, Some(_))) => {
                Proposed::Order(self.order_for(command, method, client))
            }
            (_, (outcome, None)) => Proposed::Answer(outcome),
        })
    }

    /// The same for a command that has been judged already, and changes something.
    pub fn order_for(
        &self,
        command: &Command,
        method: Option<&Method<'_>>,
        client: &Client,
    ) -> Order {
        let Cluster { standing, run, .. } = self.cluster().expect("it is in a cluster");
        let caller = Caller { node: standing.me, run: *run, connection: client.connection };
        let of_method = |method: &Method<'_>, is_exclusive, is_hidden| {
            let (vhost, frame) = (client.vhost_name.to_vec(), stored::encode(method, Vec::new()));
            Order::Method { vhost, frame, caller, is_exclusive, is_hidden }
        };
        match command {
            Command::DeleteExclusiveQueues => Order::Disown(caller),
            Command::DeclareQueue(it) => of_method(&it.declare(), it.owner.is_some(), it.is_hidden),
            Command::ForgetQueue(queue) => Order::Forget(vec![queue.serial]),
            Command::Put(record) => Order::Put(stored::record_value(record)),
            Command::Remove(key) => Order::Remove(key.clone()),
            _ => of_method(method.expect("any other command comes of one"), false, false),
        }
    }

    fn plan_order(&self, order: &Order) -> Result<Plan> {
        let cluster = self.cluster().expect("it is in a cluster");
        let own = Client::own(0, Default::default());
        let edit = match order {
            &Order::Method { ref vhost, ref frame, caller, is_exclusive, is_hidden } => {
                let missing = || format!("no vhost '{}'", Text(vhost));
                let id =
                    self.find_vhost(vhost).ok_or_else(|| ReplyCode::NotFound.because(missing()))?;
                let connection = cluster.connection(caller.run, caller.connection);
                let client = Client { connection, ..Client::own(id, vhost[..].into()) };
                let Caller { node, run, connection } = caller;
                let owner = is_exclusive.then_some(connection);
                let home = Home { node, run, owner, is_hidden, replicas: None };
                return self.plan_method(frame, &client, home);
            }
            Order::Put(json) => return self.plan(&Command::Put(parse_record(json)?), &own),
            Order::IfUnchanged { key, seen, order } => {
                // Parsed, since another version may write the same record differently.
                let seen = seen.as_deref().map(parse_record).transpose()?;
                return self
                    .check_unchanged(key, seen.as_ref())
                    .and_then(|()| self.plan_order(order));
            }
            Order::Remove(key) => return self.plan(&Command::Remove(key.clone()), &own),
            Order::Disown(caller) => {
                let connection = cluster.connection(caller.run, caller.connection);
                return self.plan(&Command::DeleteExclusiveQueues, &Client { connection, ..own });
            }
            Order::Forget(serials) => {
                let queues = BTreeSet::from_iter(serials).into_iter();
                let ids =
                    Vec::from_iter(queues.filter_map(|&it| Some(self.queue_by_serial(it)?.id)));
                (!ids.is_empty()).then_some(Edit::RemoveQueues(ids))
            }
            &Order::Advance { serial, to } => self.plan_advance(serial, to),
            Order::Settle { serial, members } => self.plan_settle(*serial, members),
            &Order::SetMember { serial, node, is_member } => {
                self.plan_member(serial, node, is_member)?
            }
        };
        Ok((Outcome::Done, edit))
    }

    /// `home` is for a queue that it makes.
    fn plan_method(&self, frame: &[u8], client: &Client, home: Home) -> Result<Plan> {
        let cut_short = || ReplyCode::FrameError.because("a peer's frame is cut short");
        let frame = Frame::parse(frame, usize::MAX)?.ok_or_else(cut_short)?;
        let command = match Command::of_method(&Method::decode(frame.payload)?, client)? {
            Command::DeclareQueue(it) => Command::DeclareQueue(self.with_home(it, &home)),
            command => command,
        };
        Ok(match self.plan(&command, client)? {
            (outcome, Some(Edit::AddQueue(id, definition, _))) => {
                let home = Arc::new(self.first_home(&definition, home));
                (outcome, Some(Edit::AddQueue(id, definition, Some(home))))
            }
            plan => plan,
        })
    }

    /// Adds what the method that declares a queue does not say.
    pub(in crate::topology) fn with_home(
        &self,
        definition: Arc<QueueDefinition>,
        home: &Home,
    ) -> Arc<QueueDefinition> {
        let owner = self.cluster().and_then(|it| it.owner(home));
        let definition = Arc::into_inner(definition).expect("it was just made");
        Arc::new(QueueDefinition { owner, is_hidden: home.is_hidden, ..definition })
    }
}

/// Changes to a cluster's topology that are stored all together or not at all. While one exists,
/// no other copy makes an edit.
pub struct Batch<'a, E> {
    pub(super) replica: &'a mut Replica,
    effects: &'a mut E,
    stored_version: u64,
    changes: Vec<Change>,
}

impl<'a, E: Effects> Batch<'a, E> {
    pub fn new(replica: &'a mut Replica, effects: &'a mut E) -> Self {
        replica.catch_up(effects);
        Self { stored_version: replica.durable_version(), replica, effects, changes: Vec::new() }
    }

    pub fn topology(&self) -> &Topology {
        self.replica.topology()
    }

    /// Makes a single node's topology that of a cluster: of itself alone, unless it `is_joining`.
    pub fn found(&mut self, me: NodeId, is_joining: bool) {
        let roster = Roster::from_iter((!is_joining).then(|| (me, (String::new(), true))));
        let next_serial = FIRST_SERIAL + rand::random_range(0..1 << 20) * SERIALS;
        let (absent, bookmark) = Default::default();
        self.edit(Edit::Stand(Arc::new(Standing { me, roster, absent, next_serial, bookmark })));
        let home = Home { node: me, run: 0, owner: None, is_hidden: false, replicas: None };
        let home = Arc::new(home);
        for slot in Vec::from_iter(self.topology().queues().map(|it| it.id.slot)) {
            self.edit(Edit::Rehome(slot, home.clone()));
        }
        self.place_all(&Roster::new());
    }

    /// Also returns whether anything has changed.
    pub fn carry_out(&mut self, order: &Order) -> Result<(Outcome, bool)> {
        let (outcome, edit) = self.topology().plan_order(order)?;
        let moves_replicas = edit.as_ref().is_some_and(Edit::concerns_policy);
        let has_changed = edit.map(|edit| self.edit(edit)).is_some();
        if moves_replicas {
            self.place_all(&Roster::new());
        }
        Ok((outcome, has_changed))
    }

    pub fn set_absent(&mut self, absent: BTreeSet<NodeId>) {
        if self.topology().cluster().is_some_and(|it| it.standing.absent != absent) {
            self.edit(Edit::Stand(Arc::new(Standing { absent, ..self.standing() })));
        }
    }

    pub fn set_roster(&mut self, roster: Roster) {
        let old = self.standing();
        self.edit(Edit::Stand(Arc::new(Standing { roster, ..old.clone() })));
        self.place_all(&old.roster);
    }

    /// Returns the numbered edits that have to be stored, and the last of their numbers.
    pub fn finish(mut self, bookmark: Vec<u8>) -> (Vec<(u64, Vec<Change>)>, u64) {
        self.edit(Edit::Stand(Arc::new(Standing { bookmark, ..self.standing() })));
        let version = self.replica.durable_version();
        let numbers = self.stored_version + 1..=version;
        (numbers.map(|number| (number, std::mem::take(&mut self.changes))).collect(), version)
    }

    pub(super) fn standing(&self) -> Standing {
        let topology = self.topology();
        let standing = &topology.cluster().expect("it is in a cluster").standing;
        Standing { next_serial: topology.queue_serial, ..Standing::clone(standing) }
    }

    pub(super) fn edit(&mut self, edit: Edit) {
        let made = self.replica.append(edit, self.effects).expect("no other copy makes edits");
        if let Made::Durable(changes) = made {
            self.changes.extend(changes);
        }
    }

    fn place_all(&mut self, old_roster: &Roster) {
        for slot in Vec::from_iter(self.topology().homes().map(|(queue, _)| queue.id.slot)) {
            if let Some(edit) = self.topology().plan_place(slot, old_roster) {
                self.edit(edit);
            }
        }
    }
}

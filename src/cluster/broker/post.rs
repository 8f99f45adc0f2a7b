//! Carries what the shards have for other nodes and for their groups, and what comes back.

use std::{collections::BTreeMap, sync::Arc};

use tokio::sync::mpsc;

use super::{Broker, lock};
use crate::{
    cluster::link::{self, Service},
    remote::{Incoming, Letter, Outgoing, Uplink},
    routing::NodeId,
};

/// Letters are sent in parcels of about this size, so that Raft's frames get in between.
const PARCEL_BYTES: usize = 256 << 10;

impl Broker {
    pub(super) fn start_post(&self) {
        let (sender, mut outgoing) = mpsc::unbounded_channel();
        let uplink: Uplink = Arc::new(move |it| drop(sender.send(it)));
        self.on_every_shard(|shard| shard.set_uplink(uplink));
        let (mesh, broker) = (self.groups().mesh(), self.clone());
        mesh.spawn(async move {
            while let Some(next) = outgoing.recv().await {
                broker.send(next);
            }
        });
        let broker = self.clone();
        mesh.listen(Service::Queues, move |from, incoming| match incoming {
            link::Incoming::Message(parcel) => broker.unpack(from, &parcel),
            change => {
                let is_up = matches!(change, link::Incoming::Up);
                broker.on_every_shard(move |shard| shard.hear(Incoming::Peer(from, is_up)));
            }
        });
        let (broker, mut status) = (self.clone(), self.metadata().status());
        mesh.spawn(async move {
            loop {
                let has_majority = status.borrow_and_update().has_majority;
                broker.on_every_shard(move |shard| shard.hear(Incoming::Majority(has_majority)));
                if status.changed().await.is_err() {
                    return;
                }
            }
        });
    }

    fn send(&self, outgoing: Outgoing) {
        let mesh = self.groups().mesh();
        match outgoing {
            Outgoing::Letters(to, letters) if to == self.me() => self.deal(to, letters),
            Outgoing::Letters(to, letters) => {
                let mut rest = &letters[..];
                while !rest.is_empty() {
                    let mut bytes = 0;
                    let fits = |it: &&Letter| {
                        let has_room = bytes < PARCEL_BYTES;
                        bytes += if has_room { it.weight() } else { 0 };
                        has_room
                    };
                    let parcel = rest.split_off(..rest.iter().take_while(fits).count());
                    let (parcel, room) =
                        (parcel.expect("it is within them"), Vec::with_capacity(bytes));
                    let body = postcard::to_extend(parcel, room).expect("letters are plain data");
                    mesh.send(to, Service::Queues, body.into());
                }
            }
            Outgoing::Work(serial, work) => self.submit(serial, work),
            Outgoing::Propose(order, asker) => mesh.spawn(self.clone().propose_for(order, asker)),
        }
    }

    fn unpack(&self, from: NodeId, parcel: &[u8]) {
        match postcard::from_bytes(parcel) {
            Ok(letters) => self.deal(from, letters),
            Err(error) => {
                // Going on would leave a gap in its sessions.
                tracing::error!(
                    "dropping the link to a peer whose letters cannot be read: {error}"
                );
                self.groups().mesh().link(from).inspect(|link| link.close());
            }
        }
    }

    /// Those for a queue that this node does not know are dropped.
    fn deal(&self, from: NodeId, letters: Vec<Letter>) {
        let (queue_shards, mut piles) = (lock(&self.0.queue_shards), BTreeMap::<_, Vec<_>>::new());
        for letter in letters {
            if let Some(&shard) = queue_shards.get(&letter.serial) {
                piles.entry(shard).or_default().push(letter);
            }
        }
        piles.into_iter().for_each(|(shard, it)| self.tell(shard, Incoming::Letters(from, it)));
    }
}

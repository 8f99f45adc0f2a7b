//! Carries what the shards have for other nodes and for their groups, and what comes back.

use std::{collections::BTreeMap, sync::Arc};

use tokio::sync::mpsc;

use super::{Broker, lock};
use crate::{
    cluster::link::{self, Service},
    remote::{Incoming, Letter, Outgoing, Uplink},
    routing::NodeId,
};

/// Letters are sent in parcels of up to this size, so that a short one is acted on before a long
/// one behind it is decrypted, and Raft's frames get in between.
const PARCEL_BYTES: usize = 64 << 10;
/// Room for what a letter's weight leaves out.
const PARCEL_SLACK: usize = 256;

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
                    let (mut count, mut bytes) = (1, rest[0].weight());
                    while let Some(next) = rest.get(count).map(Letter::weight)
                        && bytes + next <= PARCEL_BYTES
                    {
                        (count, bytes) = (count + 1, bytes + next);
                    }
                    let parcel = rest.split_off(..count).expect("it is within them");
                    let body = postcard::to_io(parcel, Vec::with_capacity(bytes + PARCEL_SLACK))
                        .expect("letters are plain data");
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

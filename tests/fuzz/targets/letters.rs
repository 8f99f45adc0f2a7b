//! Another node's letters, to a real shard that serves the queues. A piece is a parcel.
//!
//! Letters to a stand-in get only as far as the use of their messages: a stand-in trusts the node
//! that serves its queue to answer in order.

use std::sync::Arc;

use leveret::{
    queue::{
        Browse, Call, ChannelPrefetch, Notice, Reply, RoundTrip, SECOND, Sender, Taken, Terms,
    },
    remote::{Body, Down, Incoming, Letter, Outgoing, Up},
    routing::NodeId,
    topology::{NoEffects, cluster::Batch},
};

use super::{joined, message, packed, pieces, script};
use crate::in_process::world::World;

pub const PEER: NodeId = 2;

/// Also gives the serials of its queues.
pub fn node() -> (World, Vec<u64>) {
    let mut world = World::new(1);
    script::play(&mut world, &[script::declarations(), script::publishes()].concat());
    let mut replica = world.shards[0].replica();
    world.shards[0].enter_cluster(1);
    world.shards[0].set_uplink(Arc::new(|outgoing| {
        if let Outgoing::Letters(_, letters) = outgoing {
            postcard::from_bytes::<Vec<Letter>>(&packed(letters)).unwrap();
        }
    }));
    Batch::new(&mut replica, &mut NoEffects).found(1, false);
    // Any traffic has the shard catch up.
    script::play(&mut world, &[]);
    world.shards[0].hear(Incoming::Peer(PEER, true));
    (world, replica.topology().queues().map(|queue| queue.id.serial).collect())
}

pub fn run(input: &[u8]) {
    let (mut world, _) = node();
    for letters in pieces(input).filter_map(|it| postcard::from_bytes::<Vec<Letter>>(it).ok()) {
        for letter in &letters {
            if let Body::Down(Down::Notice(_, notice)) = &letter.body
                && let Notice::Deliver { taken, .. } | Notice::Reply(Reply::Got { taken, .. }) =
                    notice
            {
                message::put_to_use(taken.run.clone());
            }
        }
        world.shards[0].hear(Incoming::Letters(PEER, letters));
        world.shards[0].turn(&|| world.now);
        world.pass(SECOND);
    }
    world.shards[0].hear(Incoming::Peer(PEER, false));
    script::QUEUES.iter().for_each(|it| script::play(&mut world, &script::consumption(it)));
}

pub fn seeds() -> Vec<Vec<u8>> {
    let conversation = |serial| {
        let browse = Browse { from: 1, count: 2, show: Browse::nowhere() };
        let ups = [
            Up::Offer { first: 0, run: Some(script::run(2)), sender: Some(Sender::Patient) },
            Up::Call(1, Call::Consume(terms(1))),
            Up::Lend(1, 2),
            Up::Credit(1, 1000),
            Up::Prefetch(1, 5),
            Up::Call(2, Call::Get { no_ack: false }),
            Up::Call(3, Call::Browse(Box::new(browse))),
            postcard::from_bytes(&packed((1_u8, 0..2_u64, 3_u8))).expect("it rejects two"),
            Up::Call(4, Call::Cancel(1)),
            Up::Call(5, Call::Purge),
        ];
        let taken = Taken { run: script::run(2), position: 0, redelivered: false };
        let down = Down::Notice(1, Notice::Deliver { subscription: 1, taken, charged: false });
        let bodies =
            [Body::Attach(7)].into_iter().chain(ups.map(Body::Up)).chain([Body::Down(down)]);
        joined(bodies.map(|body| packed(vec![Letter { serial, session: 1, body }])))
    };
    node().1.into_iter().map(conversation).collect()
}

pub fn terms(subscription: u32) -> Terms {
    Terms {
        subscription,
        no_ack: false,
        exclusive: false,
        priority: 0,
        prefetch: 3,
        channel_prefetch: Some(Arc::new(ChannelPrefetch::without_room())),
        credit_bytes: 100,
        round_trip: RoundTrip::default(),
    }
}

//! An alarm on one node blocks the publishers of all, since any of them may feed it.

use std::collections::BTreeMap;

use super::{Broker, lock};
use crate::{
    cluster::link::{Incoming, Service, encode},
    connection::Alarm,
    routing::NodeId,
};

#[derive(Default)]
pub(super) struct Alarms {
    own: Option<Alarm>,
    /// Of the peers that are up.
    of_peers: BTreeMap<NodeId, Option<Alarm>>,
}

impl Broker {
    /// Tells the peers of this node's alarm, and gives one of theirs.
    pub fn exchange_alarms(&self, own: Option<Alarm>) -> Option<Alarm> {
        let mut alarms = lock(&self.0.alarms);
        if std::mem::replace(&mut alarms.own, own) != own {
            alarms.of_peers.keys().for_each(|&peer| self.tell_of_alarm(peer, own));
        }
        alarms.of_peers.values().find_map(|&alarm| alarm)
    }

    pub fn has_peer_with_alarm(&self) -> bool {
        lock(&self.0.alarms).of_peers.values().any(Option::is_some)
    }

    pub(super) fn share_alarms(&self) {
        let broker = self.clone();
        self.groups().mesh().listen(Service::Alarms, move |peer, incoming| {
            let mut alarms = lock(&broker.0.alarms);
            match incoming {
                Incoming::Down => drop(alarms.of_peers.remove(&peer)),
                Incoming::Message(body) => {
                    alarms.of_peers.insert(peer, postcard::from_bytes(&body).unwrap_or_default());
                }
                Incoming::Up => {
                    alarms.of_peers.insert(peer, None);
                    broker.tell_of_alarm(peer, alarms.own);
                }
            }
        });
    }

    fn tell_of_alarm(&self, peer: NodeId, alarm: Option<Alarm>) {
        self.groups().mesh().send(peer, Service::Alarms, encode(&alarm));
    }
}

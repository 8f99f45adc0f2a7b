//! The way from the producers to the one queue of a case. Every route delivers a message once,
//! so that only the routing differs.

use anyhow::Result;
use clap::ValueEnum;
use leveret::wire::{TableBuf, Value};

use crate::{
    options::name_of,
    traffic::Traffic,
    workload::{Address, Queue, Workload, shuffled},
};

/// A producer keeps an encoded message for each address, up to this many bytes of bodies.
const ADDRESS_BYTES: usize = 4 << 20;
const MAX_ADDRESSES: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Kind {
    Default,
    Direct,
    Fanout,
    Topic,
    Headers,
}

#[derive(Clone, Copy)]
pub struct Route {
    pub kind: Kind,
    pub bindings: usize,
}

impl Route {
    /// Its queue and exchange have a new name each time, so they can be nobody else's.
    pub fn workload(self, traffic: &Traffic) -> Result<Workload> {
        let (base, name) = (traffic.workload()?, format!("perf-{:016x}", rand::random::<u64>()));
        let count =
            (ADDRESS_BYTES / base.publishing.size).clamp(1, MAX_ADDRESSES).min(self.bindings);
        let addresses =
            shuffled((0..count).map(|at| self.address(at * self.bindings / count, &name)), 0);
        let bindings = (0..self.bindings).filter_map(|number| self.binding(number)).collect();
        let producer = vec![addresses; traffic.producer_channel_count.into()];
        let consumer = vec![vec![0]; traffic.consumer_channel_count.into()];
        Ok(Workload {
            exchange: if self.kind == Kind::Default { String::new() } else { name.clone() },
            exchange_kind: name_of(&self.kind),
            queues: vec![Queue { name, bindings, group: 0 }],
            producers: vec![producer; traffic.producers.into()],
            consumers: vec![consumer; traffic.consumers.into()],
            ..base
        })
    }

    fn binding(self, number: usize) -> Option<(String, TableBuf)> {
        Some(match self.kind {
            Kind::Default => return None,
            Kind::Direct | Kind::Fanout => (key(number), TableBuf::default()),
            Kind::Topic => (format!("*.k{number}.#"), TableBuf::default()),
            Kind::Headers => (String::new(), headers(number, Some(("x-match", "all".into())))),
        })
    }

    /// Matches the binding with this number.
    fn address(self, number: usize, queue: &str) -> Address {
        match self.kind {
            Kind::Default => Address::new(queue.into(), 0),
            Kind::Direct | Kind::Fanout | Kind::Topic => Address::new(key(number), 0),
            Kind::Headers => {
                Address { headers: Some(headers(number, None)), ..Address::new(String::new(), 0) }
            }
        }
    }
}

fn key(number: usize) -> String {
    format!("orders.k{number}.created")
}

fn headers(number: usize, extra: Option<(&str, Value<'_>)>) -> TableBuf {
    let key = format!("k{number}");
    [("area", "orders".into()), ("key", key.as_str().into())].into_iter().chain(extra).collect()
}

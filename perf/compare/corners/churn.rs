//! The corners in which each client waits for one answer after another.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use leveret::wire::{Method, Table};

use super::{Trial, bystander::Mailbox};
use crate::{
    client::{self, Client},
    compare::measure::Speed,
};

const TOPIC: &[u8] = b"amq.topic";

pub fn connections(trial: &Trial<'_>) -> Result<Speed> {
    repeat(trial, vec![(); trial.size], |(), _| Client::open(trial.contender.uri(), 1)?.close())
}

pub fn channels(trial: &Trial<'_>) -> Result<Speed> {
    repeat(trial, clients(trial)?, |client, _| {
        client.call(2, &Method::ChannelOpen)?;
        client.call(2, &client::channel_goodbye()).map(drop)
    })
}

pub fn queues(trial: &Trial<'_>, durable: bool) -> Result<Speed> {
    repeat(trial, clients(trial)?, |client, _| {
        let name = client.declare_new(durable)?;
        let queue = name.as_bytes();
        client.call(1, &bind(queue, queue))?;
        client.consume(&name)?;
        client.call(1, &Method::BasicCancel { consumer_tag: queue, no_wait: false })?;
        client.delete_queue(&name)
    })
}

pub fn bindings(trial: &Trial<'_>) -> Result<Speed> {
    let mut client = Client::open(trial.contender.uri(), 1)?;
    let name = client.declare_new(false)?;
    let (queue, key) = (name.as_bytes(), |at: u64| format!("a{}.*.b{at}.#", at % 97).into_bytes());
    (0..trial.size as u64).try_for_each(|at| client.call(1, &bind(queue, &key(at))).map(drop))?;
    let speed = repeat(trial, vec![&mut client], |client, round| {
        let (routing_key, arguments) = (&*key(trial.size as u64 + round), Table::default());
        client.call(1, &bind(queue, routing_key))?;
        let unbind = Method::QueueUnbind { queue, exchange: TOPIC, routing_key, arguments };
        client.call(1, &unbind).map(drop)
    })?;
    client.delete_queue(&name).map(|()| speed)
}

/// Each client has a server of its own, on another connection.
pub fn requests(trial: &Trial<'_>) -> Result<Speed> {
    let open = || Mailbox::open(trial.contender.uri());
    let pairs = (0..trial.size).map(|_| Ok((open()?, open()?))).collect::<Result<_>>()?;
    repeat(trial, pairs, |(client, server), _| {
        client.send_to(&server.queue)?;
        server.receive()?;
        server.send_to(&client.queue)?;
        client.receive()
    })
}

fn clients(trial: &Trial<'_>) -> Result<Vec<Client>> {
    (0..trial.size).map(|_| Client::open(trial.contender.uri(), 1)).collect()
}

fn bind<'a>(queue: &'a [u8], routing_key: &'a [u8]) -> Method<'a> {
    let arguments = Table::default();
    Method::QueueBind { queue, exchange: TOPIC, routing_key, no_wait: false, arguments }
}

/// Has each actor go through `cycle` again and again, on a thread of its own.
fn repeat<T: Send>(
    trial: &Trial<'_>,
    mut actors: Vec<T>,
    cycle: impl Fn(&mut T, u64) -> Result<()> + Sync,
) -> Result<Speed> {
    let mut run_for = |duration: Duration| -> Result<u64> {
        let end = Instant::now() + duration;
        let act = |actor: &mut T| {
            let mut rounds = (0..).take_while(|&round| round == 0 || Instant::now() < end);
            rounds.try_fold(0, |_, round| cycle(actor, round).map(|()| round + 1))
        };
        thread::scope(|scope| {
            let threads: Vec<_> = actors.iter_mut().map(|it| scope.spawn(|| act(it))).collect();
            threads.into_iter().map(|it| it.join().expect("a panic ends the process")).sum()
        })
    };
    run_for(trial.rules.warm_up())?;
    trial.time(|| run_for(trial.rules.seconds))
}

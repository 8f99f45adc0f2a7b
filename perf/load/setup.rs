//! Declares a workload's topology and opens its connections.

use anyhow::Result;
use leveret::wire::{Method, MethodId, Table};

use super::{
    Target, consumer::Consumer, inbox::Inbox, ledger::Ledger, link::Link, producer::Producer,
};
use crate::{client::Client, workload::Workload};

pub fn declare(workload: &Workload, client: &mut Client) -> Result<()> {
    let (exchange, no_wait) = (workload.exchange.as_bytes(), false);
    let declare_exchange = |passive| Method::ExchangeDeclare {
        exchange,
        kind: workload.exchange_kind.as_bytes(),
        passive,
        durable: false,
        auto_delete: false,
        internal: false,
        no_wait,
        arguments: Table::default(),
    };
    let is_built_in = exchange.is_empty() || exchange.starts_with(b"amq.");
    if !(is_built_in || workload.predeclared && client.finds(&declare_exchange(true))?) {
        client.call(1, &declare_exchange(false))?;
    }
    for definition in &workload.queues {
        let queue = definition.name.as_bytes();
        let declare_queue = |passive| Method::QueueDeclare {
            queue,
            passive,
            durable: workload.publishing.persistent,
            exclusive: false,
            auto_delete: workload.auto_delete,
            no_wait,
            arguments: workload.queue_arguments.as_table(),
        };
        if !(workload.predeclared && client.finds(&declare_queue(true))?) {
            client.call(1, &declare_queue(false))?;
        }
        for (key, arguments) in &definition.bindings {
            let (routing_key, arguments) = (key.as_bytes(), arguments.as_table());
            client
                .call(1, &Method::QueueBind { queue, exchange, routing_key, no_wait, arguments })?;
        }
    }
    Ok(())
}

/// Opens the producers' connections, then the spacers, then the consumers'.
pub fn connect(workload: &Workload, target: &Target, ledger: &Ledger) -> Result<Vec<Link>> {
    let open = |channels: usize| match target {
        Target::Broker(uri) => Client::open(uri, channels as u16),
        Target::Relay(uri) => Client::connect(uri),
    };
    let is_broker = matches!(target, Target::Broker(_));
    let carrier = if is_broker { MethodId::BASIC_DELIVER } else { MethodId::BASIC_PUBLISH };
    let (mut links, mut id) = (Vec::new(), ledger.first_producer);
    let spacers = vec![Vec::new(); workload.spacers];
    for channels in workload.producers.iter().chain(&spacers) {
        let (mut client, mut producers) = (open(channels.len())?, Vec::new());
        for (number, addresses) in (1..).zip(channels) {
            if workload.publishing.transactional {
                client.call(number, &Method::TxSelect)?;
            } else if workload.publishing.max_unconfirmed.is_some() {
                client.call(number, &Method::ConfirmSelect { no_wait: false })?;
            }
            producers.push(Producer::new(id, number, addresses, workload, client.frame_max));
            id = id.wrapping_add(1);
        }
        let mut link = Link::new(client.socket, Inbox::new(producers, Vec::new(), carrier))?;
        link.pipe.is_frame_by_frame = workload.publishing.is_frame_by_frame;
        links.push(link);
    }
    let mut settings = workload.consuming;
    settings.auto_ack |= !is_broker;
    for channels in &workload.consumers {
        let (mut client, mut consumers) = (open(channels.len())?, Vec::new());
        let (mut requests, mut awaited) = (Vec::new(), 0);
        for (number, queues) in (1..).zip(channels) {
            let consumer = Consumer::new(number, queues, settings, ledger.producer_count);
            if is_broker {
                let limits = [(settings.prefetch, false), (settings.channel_prefetch, true)];
                for (prefetch_count, global) in limits.into_iter().filter(|limit| limit.0 > 0) {
                    let qos = Method::BasicQos { prefetch_size: 0, prefetch_count, global };
                    client.call(number, &qos)?;
                }
                awaited += consumer.subscribe(workload, &mut requests);
            }
            consumers.push(consumer);
        }
        let mut link = Link::new(client.socket, Inbox::new(Vec::new(), consumers, carrier))?;
        (link.pipe.output, link.inbox.awaited_subscriptions) = (requests, awaited);
        links.push(link);
    }
    Ok(links)
}

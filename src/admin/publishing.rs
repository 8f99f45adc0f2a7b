//! Publishing a message, under the same rules as over AMQP.

use std::collections::BTreeSet;

use super::{Actor, Admin};
use crate::{
    connection::{Event, Route, limits::FRAME_MAX},
    queue::{Label, Marks, Notice, Request, Run, Sender, Span},
    routing::{Envelope, QueueId},
    topology::Walk,
    wire::{ContentHeader, Frame, FrameKind, Message, Method, Properties, ReplyCode, Result},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Published {
    /// Every queue on its route has it, on stable storage if it stores it.
    Accepted,
    Unroutable,
    /// A queue was full, or could not be reached.
    Refused,
}

impl Admin {
    /// The queues that a message would reach now. A delayed one reaches its waiting room.
    pub fn route(
        &self,
        actor: &Actor,
        vhost: &str,
        (exchange, routing_key): (&[u8], &[u8]),
        properties: Properties<'_>,
    ) -> Result<Vec<QueueId>> {
        let frames = encode(exchange, routing_key, properties, &[])?;
        Ok(self.admit(actor, vhost, &Message::first(&frames))?.0)
    }

    /// Every short string among the `properties` must fit 255 bytes.
    pub async fn publish(
        &self,
        actor: &Actor,
        vhost: &str,
        (exchange, routing_key): (&[u8], &[u8]),
        properties: Properties<'_>,
        body: &[u8],
    ) -> Result<Published> {
        self.tunables.check_body_size(body.len() as u64)?;
        let frames = encode(exchange, routing_key, properties, body)?;
        let (queues, marks) = self.admit(actor, vhost, &Message::first(&frames))?;
        let label = Label {
            count: 1,
            body_bytes: body.len() as u32,
            persistent: properties.is_persistent(),
            marks,
            published_at: 0,
        };
        let run = label.on(Span::copy_of(&frames));
        let offer = |shard| {
            let (own, run) = (queues.iter().filter(|it| it.shard == shard), run.clone());
            let own: Vec<_> = own.copied().collect();
            self.ask(shard, move |desk, id| {
                let sender = Sender::Channel { id, first_number: 0 };
                let run = Run { published_at: desk.now(), ..run };
                own.into_iter()
                    .for_each(|queue| desk.send(queue, Request::Offer(run.clone(), sender)));
                desk.fence(id);
            })
        };
        let shards: BTreeSet<_> = queues.iter().map(|queue| queue.shard).collect();
        let mut outcome =
            if queues.is_empty() { Published::Unroutable } else { Published::Accepted };
        for mut events in shards.into_iter().map(offer).collect::<Vec<_>>() {
            while let Some(Event::Queue(Notice::Refused(_))) = events.recv().await {
                outcome = Published::Refused;
            }
        }
        Ok(outcome)
    }

    fn admit(
        &self,
        actor: &Actor,
        vhost: &str,
        message: &Message<'_>,
    ) -> Result<(Vec<QueueId>, Marks)> {
        self.as_client(actor, vhost, |topology, client| {
            let (publish, properties) = (message.publish()?, message.properties());
            client.check_claim(properties.user_id)?;
            let (marks, mut route) = (Marks::of(&properties)?, Route::default());
            let envelope =
                Envelope::of(message, &publish, &properties, marks.contains(Marks::COPIED));
            topology.route(client, &envelope, &mut Walk::default(), &mut route)?;
            Ok((route.queues, marks))
        })
    }
}

/// A message as a client would have sent it, but with its body in one frame.
fn encode(
    exchange: &[u8],
    routing_key: &[u8],
    properties: Properties<'_>,
    body: &[u8],
) -> Result<Vec<u8>> {
    let (mut frames, channel) = (Vec::new(), 1);
    ContentHeader { body_size: body.len() as u64, properties }.encode(channel, &mut frames);
    if exchange.len().max(routing_key.len()) > u8::MAX.into() || frames.len() > FRAME_MAX {
        let reason = "a name or key is longer than 255 bytes, or the properties do not fit a frame";
        return Err(ReplyCode::PreconditionFailed.because(reason));
    }
    let header = std::mem::take(&mut frames);
    Method::BasicPublish { exchange, routing_key, mandatory: false, immediate: false }
        .encode(channel, &mut frames);
    frames.extend(header);
    if !body.is_empty() {
        Frame { kind: FrameKind::Body, channel, payload: body }.encode(&mut frames);
    }
    // Tables that were built by hand have not been checked for their depth.
    ContentHeader::decode(Message::first(&frames).header_payload())?;
    Ok(frames)
}

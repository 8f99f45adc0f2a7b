//! Direct reply-to. Behind a consumer of the pseudo-queue stands an exclusive queue with a name
//! that nobody can guess, and requests carry that name.

use bytes::{Buf, Bytes, BytesMut};

use super::{Channel, queue_resource};
use crate::{
    connection::{Broker, Change, link::Cx},
    wire::{
        ContentHeader, Message, MethodId, Name, Properties, Publish, ReplyCode, Result, Scan, frame,
    },
};

pub(super) const PSEUDO_QUEUE: &[u8] = b"amq.rabbitmq.reply-to";
const ADDRESS_PREFIX: &str = "amq.rabbitmq.reply-to.";
/// About this much is given its address at a time.
const BATCH_BYTES: usize = 32 << 10;

#[inline(always)]
pub(super) fn is_asked_for(properties: &Properties<'_>) -> bool {
    properties.reply_to == Some(PSEUDO_QUEUE)
}

/// As in RabbitMQ, one whose requester has gone is dropped even if it is mandatory.
pub(super) fn is_reply(publish: &Publish<'_>) -> bool {
    publish.exchange.is_empty() && is_address(publish.routing_key)
}

fn is_address(name: &[u8]) -> bool {
    name.strip_prefix(ADDRESS_PREFIX.as_bytes()).is_some_and(|it| it.len() == Name::RANDOM_LEN)
}

/// Whether a declare of this name only asks if replies can be had, or if a requester is there.
pub(super) fn is_probe(name: &[u8], cx: &Cx<impl Broker>) -> Result<bool> {
    if is_address(name) && cx.env.broker.queue_named(cx.link.client.vhost, name).is_none() {
        return Err(queue_resource(name, cx).not_found());
    }
    Ok(name == PSEUDO_QUEUE || is_address(name))
}

impl Channel {
    pub(super) fn add_reply_queue(&self, no_ack: bool, cx: &mut Cx<impl Broker>) -> Result<()> {
        if self.subscriptions.reply_address.is_some() {
            return Err(ReplyCode::PreconditionFailed.because("reply consumer already set"));
        }
        if !no_ack {
            return Err(ReplyCode::PreconditionFailed.because("reply consumer cannot acknowledge"));
        }
        cx.link.has_exclusive_queues = true;
        let address = Name::random(ADDRESS_PREFIX);
        cx.env.broker.change(&cx.link.client, self.number, Change::AddReplyQueue(&address));
        Ok(())
    }

    /// Takes the messages at the front of `input` that ask for a direct reply.
    #[inline(never)]
    pub(super) fn publish_requests(
        &mut self,
        input: &mut BytesMut,
        cx: &mut Cx<impl Broker>,
    ) -> Result<()> {
        let (mut addressed, frame_max) = (Vec::new(), cx.link.output.frame_max);
        while addressed.len() < BATCH_BYTES
            && let Scan::Whole(message) = Message::scan(input, MethodId::BASIC_PUBLISH, frame_max)
            && frame::channel(input) == self.number
            && let Ok(ContentHeader { properties, .. }) =
                ContentHeader::decode(message.header_payload())
            && is_asked_for(&properties)
        {
            self.put_request(&message, properties, &mut addressed)?;
            input.advance(message.size());
        }
        self.publish_whole(&mut Bytes::from(addressed).into(), cx)
    }

    /// Appends the message with this channel's address in its `reply_to`.
    pub(super) fn put_request(
        &self,
        message: &Message<'_>,
        properties: Properties<'_>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let missing =
            || ReplyCode::PreconditionFailed.because("fast reply consumer does not exist");
        let (_, address) = self.subscriptions.reply_address.as_ref().ok_or_else(missing)?;
        message.put_with(Properties { reply_to: Some(address), ..properties }, out);
        Ok(())
    }
}

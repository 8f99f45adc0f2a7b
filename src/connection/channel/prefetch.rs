//! `basic.qos`.

use std::sync::Arc;

use super::Channel;
use crate::{
    connection::{Broker, link::Cx},
    queue::{ChannelPrefetch, Request},
    wire::{Method, ReplyCode, Result},
};

impl Channel {
    pub(super) fn qos(
        &mut self,
        size: u32,
        count: u16,
        global: bool,
        cx: &mut Cx<impl Broker>,
    ) -> Result<()> {
        if size != 0 {
            return Err(
                ReplyCode::NotImplemented.because(format_args!("prefetch_size!=0 ({size})"))
            );
        }
        if !global {
            self.subscriptions.prefetch = count;
        }
        // As in RabbitMQ, setting the consumers' limit lifts the channel's.
        let channel_limit = if global { count } else { 0 };
        let is_first_shared = self.subscriptions.shared.is_none() && channel_limit > 0;
        if is_first_shared {
            let used = self.unacked.held_by_consumers();
            self.subscriptions.shared = Some(Arc::new(ChannelPrefetch::new(used)));
        }
        self.subscriptions.shared.iter().for_each(|shared| shared.set_limit(channel_limit));
        let reaches_running = !global && cx.link.wants_prefetch_at_once;
        if !is_first_shared && !reaches_running {
            self.reply(&Method::BasicQosOk, cx);
            return Ok(());
        }
        for (_, subscription) in &mut self.subscriptions.all {
            let (queue, consumer) = (subscription.queue, subscription.consumer);
            let request = match &self.subscriptions.shared {
                Some(shared) if global => Request::Share { consumer, prefetch: shared.clone() },
                _ if subscription.no_ack => continue,
                _ => {
                    subscription.prefetch = count;
                    Request::Prefetch { consumer, limit: count }
                }
            };
            cx.env.send_in_order(queue, request);
            self.fences.touch(queue.shard);
        }
        self.reply_after_fence(Method::BasicQosOk, cx);
        Ok(())
    }
}

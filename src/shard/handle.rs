//! How other threads reach a running shard.

use std::sync::Arc;

use crossbeam_channel::Sender;
use mio::Waker;

use super::{Shard, Stream};
use crate::connection::{Alarm, Origin};

/// A shard on real sockets.
pub type LiveShard = Shard<Stream>;

pub(super) enum Order {
    Adopt(Stream, Origin),
    Run(Box<dyn FnOnce(&mut LiveShard) + Send>),
    ReleaseMemory,
    CloseAll { reason: &'static str, ended: Sender<()>, gone: Sender<()> },
    StopForwarding(Sender<()>),
}

#[derive(Clone)]
pub struct Handle {
    pub(super) orders: Sender<Order>,
    pub(super) waker: Arc<Waker>,
}

impl Handle {
    pub fn adopt(&self, socket: Stream, origin: Origin) {
        self.send(Order::Adopt(socket, origin));
    }

    /// Has the shard do a job between two turns. It must not block.
    pub fn run(&self, job: impl FnOnce(&mut LiveShard) + Send + 'static) {
        self.send(Order::Run(Box::new(job)));
    }

    pub fn set_alarm(&self, alarm: Option<Alarm>) {
        self.run(move |shard| shard.set_alarm(alarm));
    }

    pub fn release_memory(&self) {
        self.send(Order::ReleaseMemory);
    }

    /// Closes every connection with 320. The shard drops `ended` when they have given back what
    /// they held, and `gone` when their clients have answered.
    pub fn close_all(&self, reason: &'static str, ended: Sender<()>, gone: Sender<()>) {
        self.send(Order::CloseAll { reason, ended, gone });
    }

    /// The shard drops `done` when no message is between two queues.
    pub fn stop_forwarding(&self, done: Sender<()>) {
        self.send(Order::StopForwarding(done));
    }

    pub fn close_store(&self) {
        self.run(LiveShard::close_store);
    }

    pub(super) fn wake(&self) {
        self.waker.wake().expect("an event counter can be written");
    }

    fn send(&self, order: Order) {
        assert!(self.orders.send(order).is_ok(), "a shard runs as long as the process");
        self.wake();
    }
}

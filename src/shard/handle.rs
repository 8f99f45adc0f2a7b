//! How other threads reach a running shard.

use std::{net::SocketAddr, sync::Arc};

use crossbeam_channel::Sender;
use mio::{Waker, net::TcpStream};

use crate::{connection::Alarm, metrics::Metrics};

pub(super) enum Order {
    Adopt(TcpStream, SocketAddr),
    Report(Box<dyn FnOnce(Metrics) + Send>),
    SetAlarm(Option<Alarm>),
    ReleaseMemory,
    CloseAll { reason: &'static str, ended: Sender<()>, gone: Sender<()> },
    StopForwarding(Sender<()>),
    CloseStore,
}

#[derive(Clone)]
pub struct Handle {
    pub(super) orders: Sender<Order>,
    pub(super) waker: Arc<Waker>,
}

impl Handle {
    pub fn adopt(&self, socket: TcpStream, address: SocketAddr) {
        self.send(Order::Adopt(socket, address));
    }

    /// Has the shard call `report`, which must not block.
    pub fn metrics(&self, report: impl FnOnce(Metrics) + Send + 'static) {
        self.send(Order::Report(Box::new(report)));
    }

    pub fn set_alarm(&self, alarm: Option<Alarm>) {
        self.send(Order::SetAlarm(alarm));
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
        self.send(Order::CloseStore);
    }

    pub(super) fn wake(&self) {
        self.waker.wake().expect("an event counter can be written");
    }

    fn send(&self, order: Order) {
        assert!(self.orders.send(order).is_ok(), "a shard runs as long as the process");
        self.wake();
    }
}

//! The sending side of one link, for use from any thread.

use std::{
    collections::HashMap,
    fmt, mem,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use bytes::{Bytes, BytesMut};
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::{
    MAX_FRAME_BYTES, Service,
    frame::{HEADER_BYTES, Kind},
    lock,
};

/// A shorter part is copied next to its header; a longer one is sent from where it lies.
const COPY_BYTES: usize = 1024;
/// Bulk senders wait while more than this is unsent, so that others' frames do not wait long.
const ROOM_BYTES: usize = 2 << 20;
/// Senders have credits of their own. Should they still get this far ahead, the link is ended.
const MAX_UNSENT_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkDown;

impl fmt::Display for LinkDown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the node cannot be reached")
    }
}

impl std::error::Error for LinkDown {}

/// One connection to a peer. Once that has ended, whatever is sent here is dropped.
#[derive(Clone, Default)]
pub struct Link(Arc<Shared>);

#[derive(Default)]
struct Shared {
    waiting: Mutex<Waiting>,
    unsent_bytes: AtomicUsize,
    has_output: Notify,
    has_room: Notify,
    calls: Mutex<Calls>,
    closed: CancellationToken,
}

#[derive(Default)]
struct Waiting {
    chunks: Vec<Bytes>,
    /// Follows the chunks.
    tail: BytesMut,
}

#[derive(Default)]
struct Calls {
    last: u32,
    open: HashMap<u32, oneshot::Sender<Bytes>>,
}

impl Link {
    /// The parts arrive as one body.
    pub fn send(&self, service: Service, parts: &[Bytes]) {
        self.push(Kind::Message(service), parts);
    }

    pub async fn call(&self, service: Service, body: Bytes) -> Result<Bytes, LinkDown> {
        let (sender, reply) = oneshot::channel();
        let call = {
            let mut calls = lock(&self.0.calls);
            calls.last = calls.last.wrapping_add(1);
            let call = calls.last;
            calls.open.insert(call, sender);
            call
        };
        self.push(Kind::Call(service, call), &[body]);
        self.0.closed.run_until_cancelled(reply).await.and_then(Result::ok).ok_or(LinkDown)
    }

    /// Waits until little is unsent, or the link has ended.
    pub async fn room(&self) {
        loop {
            let drained = self.0.has_room.notified();
            if self.0.unsent_bytes.load(Relaxed) <= ROOM_BYTES || self.is_closed() {
                return;
            }
            drained.await;
        }
    }

    pub fn is_closed(&self) -> bool {
        self.0.closed.is_cancelled()
    }

    pub async fn closed(&self) {
        self.0.closed.cancelled().await;
    }

    pub fn close(&self) {
        self.0.closed.cancel();
        *lock(&self.0.waiting) = Waiting::default();
        self.0.has_room.notify_waiters();
    }

    pub(super) fn push(&self, kind: Kind, parts: &[Bytes]) {
        let length = parts.iter().map(Bytes::len).sum();
        if self.is_closed() {
            return;
        }
        let unsent = self.0.unsent_bytes.fetch_add(HEADER_BYTES + length, Relaxed);
        if length > MAX_FRAME_BYTES || unsent > MAX_UNSENT_BYTES {
            tracing::warn!(length, unsent, "ending a link that has too much to carry");
            return self.close();
        }
        let mut waiting = lock(&self.0.waiting);
        let Waiting { chunks, tail } = &mut *waiting;
        kind.put_header(length, tail);
        for part in parts {
            if part.len() < COPY_BYTES {
                tail.extend_from_slice(part);
            } else {
                chunks.extend([tail.split().freeze(), part.clone()]);
            }
        }
        drop(waiting);
        self.0.has_output.notify_one();
    }

    /// Waits for output, and gives all that there is.
    pub(super) async fn take(&self) -> Vec<Bytes> {
        self.0.has_output.notified().await;
        let mut waiting = lock(&self.0.waiting);
        let mut chunks = mem::take(&mut waiting.chunks);
        chunks.push(waiting.tail.split().freeze());
        chunks.retain(|chunk| !chunk.is_empty());
        chunks
    }

    pub(super) fn count_sent(&self, bytes: usize) {
        let before = self.0.unsent_bytes.fetch_sub(bytes, Relaxed);
        if before > ROOM_BYTES && before - bytes <= ROOM_BYTES {
            self.0.has_room.notify_waiters();
        }
    }

    pub(super) fn end_call(&self, call: u32, reply: Option<Bytes>) {
        if let Some((caller, reply)) = lock(&self.0.calls).open.remove(&call).zip(reply) {
            drop(caller.send(reply));
        }
    }
}

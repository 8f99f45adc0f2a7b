//! Light traffic beside a corner, which shows how long the broker is deaf to everyone else.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use leveret::{
    connection::limits::FRAME_MIN,
    wire::{Method, Properties},
};

use crate::{
    client::{Client, Uri},
    load::encode_message,
};

const PAUSE: Duration = Duration::from_millis(1);
const BODY_BYTES: usize = 100;

/// A connection that consumes an exclusive queue.
pub struct Mailbox {
    client: Client,
    pub queue: String,
}

impl Mailbox {
    pub fn open(uri: &Uri) -> Result<Self> {
        let mut client = Client::open(uri, 1)?;
        let queue = client.declare_new(false)?;
        client.consume(&queue)?;
        Ok(Self { client, queue })
    }

    pub fn send_to(&mut self, queue: &str) -> Result<()> {
        let (routing_key, mut frames) = (queue.as_bytes(), Vec::new());
        let publish =
            Method::BasicPublish { exchange: b"", routing_key, mandatory: false, immediate: false };
        encode_message(1, &publish, Properties::default(), BODY_BYTES, FRAME_MIN, &mut frames);
        Ok(self.client.socket.write_all(&frames)?)
    }

    pub fn receive(&mut self) -> Result<()> {
        let method = self.client.receive()?;
        ensure!(matches!(method, Method::BasicDeliver { .. }), "{method} came for a delivery");
        Ok(())
    }
}

/// Its thread runs for as long as this exists.
pub struct Bystander {
    longest_nanos: Arc<AtomicU64>,
    thread: JoinHandle<Result<Duration>>,
}

impl Bystander {
    pub fn start(uri: &Uri) -> Result<Self> {
        let (mut mailbox, longest_nanos) = (Mailbox::open(uri)?, Arc::new(AtomicU64::new(0)));
        let (queue, longest) = (mailbox.queue.clone(), longest_nanos.clone());
        let thread = thread::spawn(move || {
            while Arc::strong_count(&longest) > 1 {
                let sent_at = Instant::now();
                mailbox.send_to(&queue)?;
                mailbox.receive()?;
                longest.fetch_max(sent_at.elapsed().as_nanos() as u64, Relaxed);
                thread::sleep(PAUSE);
            }
            Ok(Duration::from_nanos(longest.load(Relaxed)))
        });
        Ok(Self { longest_nanos, thread })
    }

    /// Leaves out the waits so far.
    pub fn forget(&self) {
        self.longest_nanos.store(0, Relaxed);
    }

    /// Returns the longest wait.
    pub fn finish(self) -> Result<Duration> {
        drop(self.longest_nanos);
        self.thread.join().expect("a panic ends the process")
    }
}

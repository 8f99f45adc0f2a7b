//! One connection under load: its producers' and consumers' turns at the socket.

use anyhow::Result;
use leveret::queue::Nanos;

use super::{Books, consumer::Consumer, inbox::Inbox, producer::Producer, stamp::Clock};
use crate::{
    pipe::{BATCH_BYTES, Pipe},
    transport::Transport,
};

/// A slow consumer's socket is not read while it has this many deliveries waiting.
const MAX_BACKLOG: usize = 1 << 16;

pub struct Link {
    pub pipe: Pipe,
    pub inbox: Inbox,
    next_producer: usize,
}

impl Link {
    pub fn new(socket: Transport, inbox: Inbox) -> Result<Self> {
        Ok(Self { pipe: Pipe::new(socket)?, inbox, next_producer: 0 })
    }

    /// Reads once, and lets the consumers answer.
    pub fn receive(&mut self, clock: &Clock, books: &mut Books) -> Result<()> {
        if self.can_read() {
            self.pipe.read(|input, out| self.inbox.receive(input, clock.now(), out, books))?;
        }
        let consumers = &mut self.inbox.consumers;
        if consumers.iter().any(|consumer| consumer.next_due().is_some()) {
            let now = clock.now();
            consumers.iter_mut().try_for_each(|it| it.work(now, &mut self.pipe.output, books))?;
        }
        self.pipe.write()
    }

    /// Gives each producer a turn, unless the last batch is still being written.
    pub fn publish(&mut self, clock: &Clock, books: &mut Books) -> Result<()> {
        let producers = &mut self.inbox.producers;
        if producers.is_empty() || !self.pipe.output.is_empty() {
            return Ok(());
        }
        let (now, count) = (clock.now(), producers.len());
        for _ in 0..count {
            if !books.has_room() {
                break;
            }
            producers[self.next_producer].fill(
                &mut self.pipe.output,
                BATCH_BYTES / count,
                now,
                books,
            );
            self.next_producer = (self.next_producer + 1) % count;
        }
        self.pipe.write()
    }

    /// When it will have something to do, even if the socket stays as it is.
    pub fn next_due(&self, books: &Books) -> Option<Nanos> {
        if self.can_read() || self.pipe.can_write() {
            return Some(0);
        }
        let can_publish = self.pipe.output.is_empty() && books.has_room();
        let producers = self.inbox.producers.iter().filter(|_| can_publish);
        let consumers = self.inbox.consumers.iter().filter_map(Consumer::next_due);
        producers.filter_map(Producer::next_due).chain(consumers).min()
    }

    fn can_read(&self) -> bool {
        self.pipe.readable
            && !self.inbox.is_closed
            && self.inbox.consumers.iter().all(|consumer| consumer.backlog.len() < MAX_BACKLOG)
    }
}

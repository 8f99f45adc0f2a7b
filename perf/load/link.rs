//! One connection under load: its socket and its buffers.

use std::io::{ErrorKind, Read, Write};

use anyhow::{Context, Result, bail};
use leveret::{connection::limits::READ_BUFFER_BYTES, queue::Nanos};
use mio::net::TcpStream;

use super::{Books, consumer::Consumer, inbox::Inbox, producer::Producer, stamp::Clock};

/// The most that producers put in one write, unless one message is larger.
const BATCH_BYTES: usize = 256 << 10;
/// A slow consumer's socket is not read while it has this many deliveries waiting.
const MAX_BACKLOG: usize = 1 << 16;

pub struct Link {
    pub socket: TcpStream,
    pub inbox: Inbox,
    pub readable: bool,
    pub writable: bool,
    pub hung_up: bool,
    input: Box<[u8]>,
    filled: usize,
    pub output: Vec<u8>,
    written: usize,
    next_producer: usize,
}

impl Link {
    pub fn new(socket: std::net::TcpStream, inbox: Inbox) -> Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket: TcpStream::from_std(socket),
            inbox,
            readable: true,
            writable: true,
            hung_up: false,
            input: vec![0; READ_BUFFER_BYTES].into(),
            filled: 0,
            output: Vec::new(),
            written: 0,
            next_producer: 0,
        })
    }

    /// Reads once, and lets the consumers answer.
    pub fn receive(&mut self, clock: &Clock, books: &mut Books) -> Result<()> {
        if self.can_read() {
            self.read(clock, books)?;
        }
        let consumers = &mut self.inbox.consumers;
        if consumers.iter().any(|consumer| !consumer.backlog.is_empty()) {
            let now = clock.now();
            consumers.iter_mut().try_for_each(|it| it.work(now, &mut self.output, books))?;
        }
        self.write()
    }

    /// Gives each producer a turn, unless the last batch is still being written.
    pub fn publish(&mut self, clock: &Clock, books: &mut Books) -> Result<()> {
        let producers = &mut self.inbox.producers;
        if producers.is_empty() || !self.output.is_empty() {
            return Ok(());
        }
        let (now, count) = (clock.now(), producers.len());
        for _ in 0..count {
            if !books.has_room() {
                break;
            }
            producers[self.next_producer].fill(&mut self.output, BATCH_BYTES / count, now, books);
            self.next_producer = (self.next_producer + 1) % count;
        }
        self.write()
    }

    /// When it will have something to do, even if the socket stays as it is.
    pub fn next_due(&self, books: &Books) -> Option<Nanos> {
        if self.can_read() || (self.writable && !self.output.is_empty()) {
            return Some(0);
        }
        let can_publish = self.output.is_empty() && books.has_room();
        let producers = self.inbox.producers.iter().filter(|_| can_publish);
        let consumers = self.inbox.consumers.iter().filter_map(Consumer::next_due);
        producers.filter_map(Producer::next_due).chain(consumers).min()
    }

    fn can_read(&self) -> bool {
        self.readable
            && !self.inbox.is_closed
            && self.inbox.consumers.iter().all(|consumer| consumer.backlog.len() < MAX_BACKLOG)
    }

    fn read(&mut self, clock: &Clock, books: &mut Books) -> Result<()> {
        let room = &mut self.input[self.filled..];
        match self.socket.read(room) {
            Ok(0) => bail!("the broker closed a connection"),
            Ok(len) => {
                self.readable = len == room.len() || self.hung_up;
                self.filled += len;
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.readable = false,
            Err(error) => return Err(error).context("cannot read from the broker"),
        }
        let input = &self.input[..self.filled];
        let taken = self.inbox.receive(input, clock.now(), &mut self.output, books)?;
        self.input.copy_within(taken..self.filled, 0);
        self.filled -= taken;
        Ok(())
    }

    fn write(&mut self) -> Result<()> {
        if !self.writable || self.output.is_empty() {
            return Ok(());
        }
        match self.socket.write(&self.output[self.written..]) {
            Ok(len) => self.written += len,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error).context("cannot write to the broker"),
        }
        self.writable = self.written == self.output.len();
        if self.writable {
            self.output.clear();
            self.written = 0;
        }
        Ok(())
    }
}

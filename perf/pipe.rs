//! A socket under load, with its buffers.

use std::{
    io::{ErrorKind, IoSlice},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use bytes::BytesMut;
use leveret::{
    connection::limits::READ_BUFFER_BYTES,
    shard::{Socket, Stream, TlsStream},
    wire::frame,
};
use mio::{Events, Interest, Poll, Token, event::Event, net::TcpStream};

use crate::transport::Transport;

/// The most that producers put in one write, unless one message is larger.
pub const BATCH_BYTES: usize = 256 << 10;

pub struct Pipe {
    socket: Stream,
    pub readable: bool,
    writable: bool,
    hung_up: bool,
    input: BytesMut,
    pub output: Vec<u8>,
    written: usize,
    pub is_frame_by_frame: bool,
    /// Where the write that is under way ends.
    write_end: usize,
}

impl Pipe {
    pub fn new(Transport { socket, session }: Transport) -> Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket: Stream::new(TcpStream::from_std(socket), session.map(Into::into)),
            readable: true,
            writable: true,
            hung_up: false,
            input: BytesMut::with_capacity(READ_BUFFER_BYTES),
            output: Vec::new(),
            written: 0,
            is_frame_by_frame: false,
            write_end: 0,
        })
    }

    pub fn register(&mut self, poll: &Poll, token: Token) -> Result<()> {
        let interest = Interest::READABLE | Interest::WRITABLE;
        Ok(poll.registry().register(self.socket.socket(), token, interest)?)
    }

    pub fn note(&mut self, event: &Event) {
        self.hung_up |= event.is_read_closed() || event.is_error();
        self.readable |= event.is_readable() || self.hung_up;
        self.writable |= event.is_writable();
    }

    pub fn can_write(&self) -> bool {
        self.writable && !self.output.is_empty()
    }

    /// Reads once. `take` gets the input and the output, and says how much of the input it used.
    pub fn read(&mut self, take: impl FnOnce(&[u8], &mut Vec<u8>) -> Result<usize>) -> Result<()> {
        self.input.reserve(TlsStream::LEAST_READ_BYTES);
        let room = self.input.capacity() - self.input.len();
        match self.socket.receive(&mut self.input, room) {
            Ok(0) => bail!("the broker closed a connection"),
            Ok(len) => self.readable = len == room || self.hung_up || self.socket.stopped_early(),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.readable = false,
            Err(error) => return Err(error).context("cannot read from the broker"),
        }
        let taken = take(&self.input, &mut self.output)?;
        self.input.copy_within(taken.., 0);
        self.input.truncate(self.input.len() - taken);
        Ok(())
    }

    pub fn write(&mut self) -> Result<()> {
        if !self.can_write() {
            return Ok(());
        }
        if !self.is_frame_by_frame {
            self.write_end = self.output.len();
        } else if self.written == self.write_end {
            self.write_end += frame::payload_len(&self.output[self.written..]) + frame::OVERHEAD;
        }
        let unwritten = IoSlice::new(&self.output[self.written..self.write_end]);
        self.writable = match self.socket.send(&[unwritten]) {
            Ok(len) => {
                self.written += len;
                self.written == self.write_end || self.socket.stopped_early()
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => false,
            Err(error) => return Err(error).context("cannot write to the broker"),
        };
        if self.written == self.output.len() {
            self.output.clear();
            (self.written, self.write_end) = (0, 0);
        }
        Ok(())
    }
}

/// Polls. A signal ends the wait with no events.
pub fn wait(poll: &mut Poll, events: &mut Events, timeout: Duration) -> Result<()> {
    match poll.poll(events, Some(timeout)) {
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
        result => Ok(result?),
    }
}

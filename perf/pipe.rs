//! A socket under load, with its buffers.

use std::{
    io::{ErrorKind, Read, Write},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use leveret::connection::limits::READ_BUFFER_BYTES;
use mio::{Events, Interest, Poll, Token, event::Event, net::TcpStream};

/// The most that producers put in one write, unless one message is larger.
pub const BATCH_BYTES: usize = 256 << 10;

pub struct Pipe {
    socket: TcpStream,
    pub readable: bool,
    writable: bool,
    hung_up: bool,
    input: Box<[u8]>,
    filled: usize,
    pub output: Vec<u8>,
    written: usize,
}

impl Pipe {
    pub fn new(socket: std::net::TcpStream) -> Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket: TcpStream::from_std(socket),
            readable: true,
            writable: true,
            hung_up: false,
            input: vec![0; READ_BUFFER_BYTES].into(),
            filled: 0,
            output: Vec::new(),
            written: 0,
        })
    }

    pub fn register(&mut self, poll: &Poll, token: Token) -> Result<()> {
        let interest = Interest::READABLE | Interest::WRITABLE;
        Ok(poll.registry().register(&mut self.socket, token, interest)?)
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
        let taken = take(&self.input[..self.filled], &mut self.output)?;
        self.input.copy_within(taken..self.filled, 0);
        self.filled -= taken;
        Ok(())
    }

    pub fn write(&mut self) -> Result<()> {
        if !self.can_write() {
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

/// Polls. A signal ends the wait with no events.
pub fn wait(poll: &mut Poll, events: &mut Events, timeout: Duration) -> Result<()> {
    match poll.poll(events, Some(timeout)) {
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
        result => Ok(result?),
    }
}

//! A connection with its socket: moves bytes between the two.

use std::io::{ErrorKind, IoSlice};

use super::{Readiness, Socket, buffers::Buffers, hub::Hub, rapport::Rapport};
use crate::{
    connection::{Connection, Env, limits::REFILL_BELOW_BYTES},
    queue::Nanos,
};

/// How many slices one write takes.
const MAX_SLICES: usize = 128;

pub(super) struct Peer<S> {
    pub socket: S,
    pub connection: Connection,
    /// What was read and not yet taken: part of a frame or, after a pause, more.
    unread: Vec<u8>,
    /// Whether the connection stopped taking input before it had seen all of `unread`.
    was_paused: bool,
    readiness: Readiness,
    output: OutputState,
    /// Under a flush delay: since when there has been output, and until when it waits for more.
    pending_since: Option<Nanos>,
    pub held_until: Option<Nanos>,
    /// Whether it is on the shard's list of those to read, and of those to write.
    pub is_listed_to_read: bool,
    pub is_listed_to_write: bool,
    /// The time under which it is in the shard's timers.
    pub timer: Option<Nanos>,
    /// Deliveries since the last write.
    pub unwritten_deliveries: u64,
    pub rapport: Rapport,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum OutputState {
    Open,
    /// Finished or broken. Reading goes on, since what the peer sent before it left still counts.
    Closed,
}

impl<S: Socket> Peer<S> {
    pub fn new(socket: S, connection: Connection) -> Self {
        Self {
            socket,
            connection,
            unread: Vec::new(),
            was_paused: false,
            readiness: Readiness { readable: true, writable: true, hung_up: false },
            output: OutputState::Open,
            pending_since: None,
            held_until: None,
            is_listed_to_read: false,
            is_listed_to_write: false,
            timer: None,
            unwritten_deliveries: 0,
            rapport: Rapport::default(),
        }
    }

    #[inline]
    pub fn note(&mut self, readiness: Readiness) {
        self.readiness.readable |= readiness.readable | readiness.hung_up;
        self.readiness.writable |= readiness.writable | readiness.hung_up;
        self.readiness.hung_up |= readiness.hung_up;
    }

    #[inline]
    pub fn can_read(&self) -> bool {
        (self.readiness.readable || self.was_paused) && self.connection.wants_input()
    }

    #[inline]
    pub fn can_write(&mut self) -> bool {
        (self.readiness.writable || self.connection.is_abandoned())
            && !self.connection.output().is_empty()
            && self.held_until.is_none()
    }

    /// When the shard has to attend to it, whatever its socket does.
    #[inline]
    pub fn deadline(&self) -> Option<Nanos> {
        self.connection.deadline().into_iter().chain(self.held_until).min()
    }

    /// Decides whether the output waits for more. It does not once there is so much that the
    /// consumers would get no credit, nor during the handshake or after the close.
    #[inline]
    pub fn hold_output(&mut self, delay: Nanos, now: Nanos) {
        self.held_until = None;
        if delay > 0
            && let len @ 1.. = self.connection.output().len()
        {
            let due = *self.pending_since.get_or_insert(now) + delay;
            if now < due && len < REFILL_BELOW_BYTES && self.connection.is_active() {
                self.held_until = Some(due);
            }
        }
    }

    /// Such a peer's end cannot be read, and what it holds should not wait for the alarm to clear.
    pub fn is_broken_while_blocked(&self) -> bool {
        self.output == OutputState::Closed && self.connection.is_blocked()
    }

    /// Reads the socket once, up to `most` bytes, or after a pause goes on with what was read before.
    #[inline]
    pub fn read(
        &mut self,
        most: usize,
        buffers: &mut Buffers,
        env: &mut Env<Hub>,
        clock: &impl Fn() -> Nanos,
    ) {
        let input = buffers.input(&self.unread);
        if !self.was_paused {
            let limit = most.min(input.capacity() - input.len());
            match self.socket.receive(input, limit) {
                // A short read has drained the socket, but may have stopped before its end.
                Ok(len @ 1..) => {
                    self.readiness.readable =
                        len == limit || self.readiness.hung_up || self.socket.stopped_early();
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => return,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.readiness.readable = false;
                    return;
                }
                Ok(0) | Err(_) => return self.connection.disconnect(env),
            }
        }
        env.now = clock();
        env.broker.catch_up();
        self.connection.receive(input, env);
        self.was_paused = !input.is_empty() && !self.connection.wants_input();
        if input.is_empty() {
            self.unread = Vec::new();
        } else {
            input[..].clone_into(&mut self.unread);
        }
    }

    /// Writes until the output is empty or the socket is full.
    #[inline]
    pub fn write(&mut self) {
        while self.can_write() {
            if !self.readiness.writable {
                self.output = OutputState::Closed;
            }
            let (output, mut slices) = (self.connection.output(), [IoSlice::new(&[]); MAX_SLICES]);
            let count = slices.iter_mut().zip(output.slices()).map(|(to, it)| *to = it).count();
            let offered = slices[..count].iter().map(|slice| slice.len()).sum();
            let result = match self.output {
                OutputState::Open => self.socket.send(&slices[..count]),
                OutputState::Closed => Ok(offered),
            };
            match result {
                Ok(len) => {
                    self.readiness.writable = len == offered || self.socket.stopped_early();
                    self.connection.wrote(len);
                }
                Err(error) => match error.kind() {
                    ErrorKind::Interrupted => {}
                    ErrorKind::WouldBlock => self.readiness.writable = false,
                    _ => {
                        self.output = OutputState::Closed;
                        self.note(Readiness { hung_up: true, ..self.readiness });
                    }
                },
            }
        }
        self.pending_since.take_if(|_| self.connection.output().is_empty());
        if self.output == OutputState::Open && self.connection.has_said_all() {
            self.output = OutputState::Closed;
            self.socket.finish();
        }
    }
}

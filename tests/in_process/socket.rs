//! An edge-triggered socket in memory. The shard hears of an edge once, and of room to write
//! only after a write fell short, so a shard that forgets what it was told hangs.

use std::{
    collections::VecDeque,
    io::{self, ErrorKind, IoSlice},
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
};

use bytes::{Buf, Bytes, BytesMut};
use leveret::{
    connection::Origin,
    queue::Nanos,
    shard::{Readiness, Socket},
};

use super::Shard;

/// Aligned, so that sockets of different threads share no cache line.
#[derive(Default)]
#[repr(align(128))]
struct Stream {
    to_broker: VecDeque<Bytes>,
    to_client: Vec<u8>,
    /// How much more the broker can write.
    room: usize,
    write_fell_short: bool,
    client_has_left: bool,
    broker_has_finished: bool,
}

/// The broker's end.
pub struct MemorySocket(Arc<Mutex<Stream>>);

impl Socket for MemorySocket {
    fn receive(&mut self, buffer: &mut BytesMut, limit: usize) -> io::Result<usize> {
        let (mut stream, mut len) = (self.0.lock().unwrap(), 0);
        if stream.to_broker.is_empty() && !stream.client_has_left {
            return Err(ErrorKind::WouldBlock.into());
        }
        while len < limit
            && let Some(segment) = stream.to_broker.front_mut()
        {
            let part = segment.len().min(limit - len);
            buffer.extend_from_slice(&segment[..part]);
            segment.advance(part);
            len += part;
            stream.to_broker.pop_front_if(|segment| segment.is_empty());
        }
        Ok(len)
    }

    fn send(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        let (mut stream, mut len) = (self.0.lock().unwrap(), 0);
        assert!(!stream.broker_has_finished, "a write after the end of the stream");
        if stream.client_has_left {
            return Err(ErrorKind::BrokenPipe.into());
        }
        for slice in slices {
            let part = slice.len().min(stream.room);
            stream.to_client.extend_from_slice(&slice[..part]);
            stream.write_fell_short |= part < slice.len();
            stream.room -= part;
            len += part;
        }
        if len == 0 { Err(ErrorKind::WouldBlock.into()) } else { Ok(len) }
    }

    fn finish(&mut self) {
        self.0.lock().unwrap().broker_has_finished = true;
    }
}

/// The client's end. Its methods take the shard that has the other.
pub struct Remote {
    stream: Arc<Mutex<Stream>>,
    key: usize,
}

impl Remote {
    pub fn connect(shard: &mut Shard, from: SocketAddr, now: Nanos) -> Self {
        let stream = Arc::<Mutex<Stream>>::default();
        let (key, _) = shard.adopt(
            MemorySocket(stream.clone()),
            Origin { peer: from, local: from, tls: None },
            now,
        );
        Self { stream, key }
    }

    pub fn write(&self, shard: &mut Shard, bytes: Bytes) {
        if !bytes.is_empty() {
            self.stream().to_broker.push_back(bytes);
            self.note(shard, Readiness { readable: true, ..Readiness::default() });
        }
    }

    /// Takes all that the broker has written, and lets it write `room` bytes more.
    pub fn read(&self, shard: &mut Shard, room: usize, take: impl FnOnce(&[u8])) {
        let mut stream = self.stream();
        take(&stream.to_client);
        stream.to_client.clear();
        stream.room = room;
        if std::mem::take(&mut stream.write_fell_short) {
            self.note(shard, Readiness { writable: true, ..Readiness::default() });
        }
    }

    pub fn hang_up(self, shard: &mut Shard) {
        self.stream().client_has_left = true;
        self.note(shard, Readiness { hung_up: true, ..Readiness::default() });
    }

    /// Whether a read would take bytes or unblock the broker.
    pub fn is_worth_reading(&self) -> bool {
        let stream = self.stream();
        !stream.to_client.is_empty() || stream.write_fell_short
    }

    /// Whether the broker has said that it will write no more.
    pub fn is_finished(&self) -> bool {
        self.stream().broker_has_finished
    }

    /// Whether the broker has let go of its end.
    pub fn is_dropped(&self) -> bool {
        Arc::strong_count(&self.stream) == 1
    }

    fn note(&self, shard: &mut Shard, readiness: Readiness) {
        // By then the key may name another connection.
        if !self.is_dropped() {
            shard.note(self.key, readiness);
        }
    }

    fn stream(&self) -> MutexGuard<'_, Stream> {
        self.stream.lock().unwrap()
    }
}

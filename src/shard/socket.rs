//! What a shard needs from a byte stream.

use std::{
    io::{self, IoSlice, Write},
    net::Shutdown,
};

use bytes::{BufMut, BytesMut};
use mio::net::TcpStream;
use rustix::net::RecvFlags;

/// A stream that never blocks. After an operation falls short, the shard waits to be told that
/// the stream is ready again.
pub trait Socket {
    /// Appends at most `limit` bytes, for which `buffer` has room. 0 is the end of the stream.
    fn receive(&mut self, buffer: &mut BytesMut, limit: usize) -> io::Result<usize>;

    /// What it does not take must be offered again, unchanged.
    fn send(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize>;

    /// Whether the last operation may have fallen short although the stream is still ready.
    #[inline]
    fn stopped_early(&self) -> bool {
        false
    }

    /// Tells the peer that nothing more will be sent.
    fn finish(&mut self);
}

impl Socket for TcpStream {
    #[inline]
    fn receive(&mut self, buffer: &mut BytesMut, limit: usize) -> io::Result<usize> {
        let room = &mut buffer.spare_capacity_mut()[..limit];
        let ((filled, _), _) = rustix::net::recv(&*self, room, RecvFlags::empty())?;
        let len = filled.len();
        // The safe way is to zero the room first. For 512 KiB that measured 2.8 µs, beside 4.8 µs for
        // a small write and its read together.
        #[expect(unsafe_code)]
        // SAFETY: `filled` is the start of the spare capacity, and `recv` has initialised it. Nothing
        // has touched `buffer` since, so its length grows by exactly those bytes.
        unsafe {
            buffer.advance_mut(len);
        }
        Ok(len)
    }

    #[inline]
    fn send(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        match slices {
            [only] => self.write(only),
            _ => self.write_vectored(slices),
        }
    }

    fn finish(&mut self) {
        // It fails only if the peer has gone, which the next read finds out.
        let _ = self.shutdown(Shutdown::Write);
    }
}

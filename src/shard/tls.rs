//! The records of a TLS connection whose handshake is over.

use std::io::{self, ErrorKind, IoSlice, Read, Write};

use bytes::BytesMut;
use mio::net::TcpStream;
use rustls::Connection;

use super::Socket;

/// The most that rustls can hold from earlier reads: a record of the largest size, and one of its
/// own reads beyond that.
const HELD_BYTES: usize = (5 + (16 << 10) + 2048) + 4096;
/// How much is encrypted for one system call, and so what a full socket leaves waiting here.
const WRITE_BYTES: usize = 256 << 10;

pub struct TlsStream {
    pub(super) socket: TcpStream,
    session: Connection,
    /// How much of the caller's output is encrypted but not all written. It counts as sent only
    /// once it is, so the caller keeps offering it and nothing waits here unseen.
    sealed: usize,
    stopped_early: bool,
}

impl TlsStream {
    /// A read must have room for this much.
    pub const LEAST_READ_BYTES: usize = 32 << 10;

    pub(super) fn new(socket: TcpStream, mut session: Connection) -> Self {
        session.set_buffer_limit(Some(WRITE_BYTES));
        Self { socket, session, sealed: 0, stopped_early: false }
    }

    /// Turns the records in `bytes[from..]` into text at the start of `bytes`. Returns its length,
    /// and whether the peer has said that it is the last.
    fn decrypt(&mut self, bytes: &mut [u8], mut from: usize) -> io::Result<(usize, bool)> {
        let mut len = 0;
        loop {
            let state = self.session.process_new_packets().map_err(io::Error::other)?;
            let end = len + state.plaintext_bytes_to_read();
            let room = bytes[..from].get_mut(len..end).ok_or(ErrorKind::InvalidData)?;
            self.session.reader().read_exact(room)?;
            len = end;
            if from == bytes.len() || state.peer_has_closed() {
                return Ok((len, state.peer_has_closed()));
            }
            from += self.session.read_tls(&mut &bytes[from..])?;
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        while self.session.wants_write() {
            self.session.write_tls(&mut self.socket)?;
        }
        Ok(())
    }

    fn say_goodbye(&mut self) {
        self.session.send_close_notify();
        // AMQP has its own close, so a peer that misses this loses nothing.
        let _ = self.flush();
    }
}

impl Socket for TlsStream {
    /// rustls would read 4 KiB at a time. Here one call reads the records into `buffer`, behind a
    /// gap for what rustls still holds, and their text takes their place.
    fn receive(&mut self, buffer: &mut BytesMut, limit: usize) -> io::Result<usize> {
        let (start, wanted) = (buffer.len(), limit - HELD_BYTES);
        buffer.resize(start + HELD_BYTES, 0);
        let read = self.socket.receive(buffer, wanted);
        // Even if nothing was read, since text can come along with the end of the handshake.
        let decrypted = self.decrypt(&mut buffer[start..], HELD_BYTES);
        buffer.truncate(start + decrypted.as_ref().map_or(0, |&(len, _)| len));
        let (len, is_last) = decrypted?;
        if self.sealed == 0 {
            // Such as the refusal to renegotiate, for which the peer waits. A write meets any error.
            let _ = self.flush();
        }
        self.stopped_early = is_last || !matches!(read, Ok(count) if (1..wanted).contains(&count));
        if !self.stopped_early {
            // Asking for more has rustls shrink its buffer, which an idle connection would keep.
            let _ = self.session.read_tls(&mut Drained);
        }
        match read {
            _ if len > 0 || is_last => Ok(len),
            Ok(1..) => Err(ErrorKind::Interrupted.into()),
            ended_or_failed => ended_or_failed,
        }
    }

    /// The slices are gathered into full records, which is the only copy.
    fn send(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        if self.sealed == 0 {
            self.flush()?;
            self.sealed = self.session.writer().write_vectored(slices)?;
        }
        self.flush()?;
        self.stopped_early = true;
        match std::mem::take(&mut self.sealed) {
            0 => Err(ErrorKind::WriteZero.into()),
            len => Ok(len),
        }
    }

    fn stopped_early(&self) -> bool {
        self.stopped_early
    }

    fn finish(&mut self) {
        self.say_goodbye();
        self.socket.finish();
    }
}

impl Drop for TlsStream {
    fn drop(&mut self) {
        self.say_goodbye();
    }
}

struct Drained;

impl Read for Drained {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(ErrorKind::WouldBlock.into())
    }
}

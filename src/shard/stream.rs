//! A client's socket, with or without TLS.

use std::io::{self, IoSlice};

use bytes::BytesMut;
use mio::net::TcpStream;

use super::{Socket, TlsStream};

pub enum Stream {
    Plain(TcpStream),
    /// Boxed, so that a plain connection does not pay for its size.
    Tls(Box<TlsStream>),
}

impl Stream {
    /// A `session` must have finished its handshake.
    pub fn new(socket: TcpStream, session: Option<rustls::Connection>) -> Self {
        match session {
            None => Self::Plain(socket),
            Some(session) => Self::Tls(Box::new(TlsStream::new(socket, session))),
        }
    }

    pub fn socket(&mut self) -> &mut TcpStream {
        match self {
            Self::Plain(socket) => socket,
            Self::Tls(stream) => &mut stream.socket,
        }
    }
}

impl Socket for Stream {
    #[inline]
    fn receive(&mut self, buffer: &mut BytesMut, limit: usize) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.receive(buffer, limit),
            Self::Tls(stream) => stream.receive(buffer, limit),
        }
    }

    #[inline]
    fn send(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.send(slices),
            Self::Tls(stream) => stream.send(slices),
        }
    }

    #[inline]
    fn stopped_early(&self) -> bool {
        matches!(self, Self::Tls(stream) if stream.stopped_early())
    }

    fn finish(&mut self) {
        match self {
            Self::Plain(socket) => socket.finish(),
            Self::Tls(stream) => stream.finish(),
        }
    }
}

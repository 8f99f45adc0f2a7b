//! What travels on a link: a header of ten bytes, and a body.

use std::io;

use bytes::{Buf, BufMut};

/// The largest message, of 512 MiB, and ample room for what goes with it.
pub const MAX_FRAME_BYTES: usize = 768 << 20;
pub const HEADER_BYTES: usize = 10;

/// Whom a frame is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    Raft,
    Membership,
    Metadata,
    Queues,
    Reports,
    Alarms,
}

impl Service {
    /// In the order of their numbers.
    const ALL: [Self; 6] =
        [Self::Raft, Self::Membership, Self::Metadata, Self::Queues, Self::Reports, Self::Alarms];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ping,
    Message(Service),
    Call(Service, u32),
    Reply(u32),
    /// Nothing serves what was called.
    NoReply(u32),
}

impl Kind {
    pub fn put_header(self, body_bytes: usize, to: &mut impl BufMut) {
        let (kind, service, call) = match self {
            Self::Ping => (0, 0, 0),
            Self::Message(service) => (1, service as u8, 0),
            Self::Call(service, call) => (2, service as u8, call),
            Self::Reply(call) => (3, 0, call),
            Self::NoReply(call) => (4, 0, call),
        };
        to.put_u32(body_bytes as u32);
        to.put_slice(&[kind, service]);
        to.put_u32(call);
    }

    /// Also gives the length of the body.
    pub fn parse(header: &[u8; HEADER_BYTES]) -> io::Result<(Self, usize)> {
        let mut header = &header[..];
        let (length, kind, service, call) =
            (header.get_u32() as usize, header.get_u8(), header.get_u8(), header.get_u32());
        let kind = match (kind, Service::ALL.get(usize::from(service))) {
            _ if length > MAX_FRAME_BYTES => return Err(io::Error::other("a frame is too long")),
            (0, _) => Self::Ping,
            (1, Some(&service)) => Self::Message(service),
            (2, Some(&service)) => Self::Call(service, call),
            (3, _) => Self::Reply(call),
            (4, _) => Self::NoReply(call),
            _ => return Err(io::Error::other("a frame is of no known kind")),
        };
        Ok((kind, length))
    }
}

//! A blocking client that sends exactly the frames it is given.
//!
//! Sends are buffered until the next read or flush, so consecutive sends reach the broker
//! pipelined in one write. Deliveries that arrive ahead of an awaited reply are set aside.

use std::any::type_name;
use std::collections::VecDeque;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Instant;

use amq_protocol::protocol::{AMQPClass, parse_class};
use rustls::{ClientConnection, Stream};

use super::*;

/// What [`Raw::next_close`] reports when the socket ends with no close method.
pub const HANG_UP: &str = "hang-up";

/// A method from the broker, with its content if it has any.
#[derive(Debug)]
pub struct Incoming<M = AMQPClass> {
    pub channel: u16,
    pub method: M,
    pub header: Option<Frame>,
    pub body: Vec<u8>,
}

impl<M> Incoming<M> {
    pub fn text(&self) -> String {
        String::from_utf8(self.body.clone()).unwrap()
    }
}

impl Incoming {
    fn narrow<M: Method>(self) -> Result<Incoming<M>, Box<Self>> {
        let Some(method) = M::from_class(&self.method) else { return Err(Box::new(self)) };
        Ok(Incoming { channel: self.channel, method, header: self.header, body: self.body })
    }
}

struct Transport(TcpStream, Option<Box<ClientConnection>>);

impl Read for Transport {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self(socket, Some(tls)) => Stream::new(&mut **tls, socket).read(buffer),
            Self(socket, None) => socket.read(buffer),
        }
    }
}

impl Transport {
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self(socket, Some(tls)) => Stream::new(&mut **tls, socket).write_all(bytes),
            Self(socket, None) => socket.write_all(bytes),
        }
    }
}

pub struct Raw {
    socket: BufReader<Transport>,
    unsent: Vec<u8>,
    pub(super) frame_max: usize,
    /// Where sends go, and where replies must come from.
    channel: u16,
    pub set_aside: VecDeque<Incoming<basic::Deliver>>,
}

impl Broker {
    /// A TCP connection on which nothing has been sent.
    pub fn dial(&self) -> Raw {
        let authority = &self.uri.authority;
        Raw::to((authority.host.as_str(), authority.port))
    }

    /// A connection that has been sent `connection.start`.
    pub fn greeted(&self) -> Raw {
        let mut raw = self.dial();
        raw.greet();
        raw
    }

    pub fn login(&self) -> connection::StartOk {
        let user = &self.uri.authority.userinfo;
        plain_login(&user.username, &user.password)
    }

    /// A connection that has been sent `connection.tune`.
    pub fn logged_in(&self) -> Raw {
        let mut raw = self.greeted();
        raw.send(self.login()).expect::<connection::Tune>();
        raw
    }

    /// Like [`Self::raw`], for any user and vhost. Fails as [`Raw::reply`] does.
    pub fn enter(&self, user: &str, password: &str, vhost: &str) -> Result<Raw, String> {
        let mut raw = self.greeted();
        raw.send(plain_login(user, password)).reply::<connection::Tune>()?;
        raw.send((default_tuning(), open_vhost(vhost))).reply::<connection::OpenOk>()?;
        raw.switch_to(1).send(channel::Open {}).reply::<channel::OpenOk>()?;
        Ok(raw)
    }

    /// An open connection, switched to its open channel 1.
    pub fn raw(&self) -> Raw {
        let user = &self.uri.authority.userinfo;
        self.enter(&user.username, &user.password, "/").unwrap()
    }

    pub fn raw_tuned(&self, tuning: connection::TuneOk) -> Raw {
        let mut raw = self.logged_in();
        raw.open(tuning);
        raw
    }
}

impl Raw {
    pub fn to(address: impl ToSocketAddrs) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_write_timeout(Some(PATIENCE)).unwrap();
        Self {
            socket: BufReader::new(Transport(socket, None)),
            unsent: Vec::new(),
            frame_max: DEFAULT_FRAME_MAX,
            channel: 0,
            set_aside: VecDeque::new(),
        }
    }

    /// What has not been flushed yet, and all that follows, goes through `client`.
    #[allow(dead_code, reason = "tests/config uses it")]
    pub fn start_tls(&mut self, client: ClientConnection) {
        self.socket.get_mut().1 = Some(Box::new(client));
    }

    pub fn socket(&self) -> &TcpStream {
        &self.socket.get_ref().0
    }

    pub fn switch_to(&mut self, channel: u16) -> &mut Self {
        self.channel = channel;
        self
    }

    pub fn send(&mut self, frames: impl Encode) -> &mut Self {
        self.unsent.extend_from_slice(&frames.encode(self.channel));
        self
    }

    pub fn flush(&mut self) -> &mut Self {
        self.socket.get_mut().write_all(&self.unsent).expect("the broker takes what is sent");
        self.unsent.clear();
        self
    }

    /// The next `size` bytes, or `None` if the broker hangs up first.
    pub fn read_bytes(&mut self, size: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; size];
        match self.flush().socket.read_exact(&mut bytes).map_err(|error| error.kind()) {
            Ok(()) => Some(bytes),
            Err(ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset) => None,
            Err(kind) => panic!("nothing came from the broker: {kind}"),
        }
    }

    pub fn next_frame(&mut self) -> Option<(u16, Frame)> {
        let head = self.read_bytes(7)?;
        let size = u32::from_be_bytes(head[3..].try_into().unwrap()) as usize;
        assert!(size + FRAME_OVERHEAD <= self.frame_max, "{size} bytes exceed frame_max");
        let mut payload = self.read_bytes(size + 1)?;
        assert_eq!(payload.pop(), Some(FRAME_END));
        Some((u16::from_be_bytes([head[1], head[2]]), Frame(head[0], payload)))
    }

    /// The next method on any channel, deliveries included.
    pub fn next_incoming(&mut self) -> Option<Incoming> {
        let deadline = Instant::now() + PATIENCE;
        let (channel, payload) = loop {
            match self.next_frame()? {
                (channel, Frame(METHOD_FRAME, payload)) => break (channel, payload),
                other => assert_eq!(other, (0, heartbeat())),
            }
            assert!(Instant::now() < deadline, "only heartbeats came from the broker");
        };
        let (rest, method) = parse_class(&payload[..]).expect("a well-formed method");
        assert!(rest.is_empty(), "bytes left over after {method:?}");
        let mut incoming = Incoming { channel, method, header: None, body: Vec::new() };
        use basic::AMQPMethod::{Deliver, GetOk, Return};
        if let AMQPClass::Basic(Deliver(_) | GetOk(_) | Return(_)) = incoming.method {
            let header = self.content_frame(channel, HEADER_FRAME);
            let size = u64::from_be_bytes(header.1[4..12].try_into().unwrap());
            while (incoming.body.len() as u64) < size {
                incoming.body.extend_from_slice(&self.content_frame(channel, BODY_FRAME).1);
            }
            incoming.header = Some(header);
        }
        Some(incoming)
    }

    fn content_frame(&mut self, expected_channel: u16, kind: u8) -> Frame {
        let (channel, frame) = self.next_frame().expect("the rest of the message");
        assert_eq!((channel, frame.0), (expected_channel, kind));
        frame
    }

    fn next_reply(&mut self) -> Option<Incoming> {
        loop {
            match self.next_incoming()?.narrow() {
                Ok(delivery) => self.set_aside.push_back(delivery),
                Err(other) => return Some(*other),
            }
        }
    }

    /// The awaited reply, or a description of what came instead: see [`Self::expect_close`].
    pub fn reply<M: Method>(&mut self) -> Result<Incoming<M>, String> {
        let incoming = self.next_reply().ok_or(HANG_UP)?;
        let reply = incoming.narrow().map_err(|other| self.answer_close(&other))?;
        assert_eq!(reply.channel, self.channel, "{:?} came on the wrong channel", reply.method);
        Ok(reply)
    }

    #[track_caller]
    pub fn expect_message<M: Method>(&mut self) -> Incoming<M> {
        match self.reply() {
            Ok(reply) => reply,
            Err(other) => panic!("expected {}, received {other}", type_name::<M>()),
        }
    }

    #[track_caller]
    pub fn expect<M: Method>(&mut self) -> M {
        self.expect_message().method
    }

    /// Completes the close handshake that `incoming` may start, and describes it.
    fn answer_close(&mut self, incoming: &Incoming) -> String {
        if let Some(close) = channel::Close::from_class(&incoming.method) {
            assert_eq!(incoming.channel, self.channel, "{close:?} came on the wrong channel");
            self.send(channel::CloseOk {});
            let channel::Close { reply_code, class_id, method_id, reply_text } = close;
            format!("channel {reply_code} {class_id}.{method_id} {reply_text}")
        } else if let Some(close) = connection::Close::from_class(&incoming.method) {
            assert_eq!(incoming.channel, 0, "{close:?} came on the wrong channel");
            // The broker need not wait for this answer, so the write may fail.
            let _ = self.socket.get_mut().write_all(&connection::CloseOk {}.encode(0));
            let connection::Close { reply_code, class_id, method_id, reply_text } = close;
            format!("connection {reply_code} {class_id}.{method_id} {reply_text}")
        } else {
            format!("{:?}", incoming.method)
        }
    }

    /// Skips the replies to earlier methods, then answers and describes the close that follows.
    pub fn next_close(&mut self) -> String {
        while let Some(incoming) = self.next_reply() {
            let description = self.answer_close(&incoming);
            if description.starts_with("channel ") || description.starts_with("connection ") {
                return description;
            }
        }
        HANG_UP.to_owned()
    }

    /// Awaits a close, written `channel|connection CODE CLASS.METHOD TEXT`. A final `...` stands
    /// for any ending.
    #[track_caller]
    pub fn expect_close(&mut self, expected: &str) {
        let actual = self.next_close();
        assert!(close_matches(&actual, expected), "expected {expected}\nreceived {actual}");
    }

    #[track_caller]
    pub fn expect_hang_up(&mut self) {
        let incoming = self.next_incoming();
        assert!(incoming.is_none(), "expected the socket to close, received {incoming:?}");
    }

    #[track_caller]
    pub fn delivery(&mut self) -> Incoming<basic::Deliver> {
        if let Some(delivery) = self.set_aside.pop_front() {
            return delivery;
        }
        self.next_incoming().expect("an open connection").narrow().expect("a delivery")
    }
}

pub fn close_matches(actual: &str, expected: &str) -> bool {
    expected.strip_suffix("...").map_or(actual == expected, |prefix| actual.starts_with(prefix))
}

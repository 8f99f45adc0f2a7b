//! A blocking AMQP client, for what comes before and after the load.

use std::{net::TcpStream, str::FromStr, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use leveret::{
    connection::limits::{FRAME_MAX, FRAME_MIN},
    wire::{
        Frame, FrameKind, LongStr, Method, PROTOCOL_HEADER, ReplyCode, Table, TableBuf, Text,
        Value, frame,
    },
};
use percent_encoding::percent_decode_str;

use crate::{
    transport::{Transport, Trust},
    workload::Workload,
};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Uri {
    /// Host and port.
    pub address: String,
    user: Vec<u8>,
    password: Vec<u8>,
    vhost: Vec<u8>,
    trust: Option<Trust>,
}

impl FromStr for Uri {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let expected = "the URI must look like amqp://user:password@host:port/vhost";
        let uri: http::Uri = text.parse().context(expected)?;
        let authority = uri.authority().context(expected)?;
        let (port, trust) = match uri.scheme_str() {
            Some("amqp") => (5672, None),
            Some("amqps") => {
                let file = uri.query().and_then(|query| query.strip_prefix("cacertfile="));
                let file = percent_decode_str(file.context("amqps:// needs ?cacertfile=FILE")?);
                (5671, Some(Trust::new(authority.host(), &file.decode_utf8()?)?))
            }
            _ => bail!(expected),
        };
        let (login, place) =
            authority.as_str().rsplit_once('@').unwrap_or(("guest:guest", authority.as_str()));
        let (user, password) = login.split_once(':').unwrap_or((login, "guest"));
        let has_port = place.len() > authority.host().len();
        // Otherwise part of a password could pass for the address, which is shown.
        let is_whole = text.matches('@').count() == authority.as_str().matches('@').count();
        ensure!(
            is_whole,
            "write a password's / ? and # as %2F %3F and %23, and an @ after the host as %40"
        );
        ensure!(!has_port || authority.port().is_some(), expected);
        let decode = |part| percent_decode_str(part).collect::<Vec<u8>>();
        let vhost = decode(uri.path().strip_prefix('/').filter(|it| !it.is_empty()).unwrap_or("/"));
        ensure!(vhost.len() <= u8::MAX.into(), "a vhost's name can have at most 255 bytes");
        Ok(Self {
            address: if has_port { place.into() } else { format!("{place}:{port}") },
            user: decode(user),
            password: decode(password),
            vhost,
            trust,
        })
    }
}

pub struct Client {
    pub socket: Transport,
    pub frame_max: usize,
    /// The last frame that was received.
    frame: Vec<u8>,
}

impl Client {
    /// A connection on which nothing has been said.
    pub fn connect(uri: &Uri) -> Result<Self> {
        let socket = TcpStream::connect(&uri.address)
            .with_context(|| format!("cannot connect to {}", uri.address))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let socket = Transport::new(socket, uri.trust.clone())?;
        Ok(Self { socket, frame_max: FRAME_MAX, frame: Vec::new() })
    }

    /// A connection without heartbeats, with channels from 1 to `channels` open.
    pub fn open(uri: &Uri, channels: u16) -> Result<Self> {
        let mut client = Self::connect(uri)?;
        client.socket.write_all(PROTOCOL_HEADER)?;
        client.receive()?;
        let wishes =
            ["authentication_failure_close", "connection.blocked", "consumer_cancel_notify"];
        let capabilities: TableBuf = wishes.iter().map(|name| (name, Value::Bool(true))).collect();
        let properties = TableBuf::from_iter([
            ("product", "leveret-perf".into()),
            ("capabilities", Value::Table(capabilities.as_table())),
        ]);
        let start_ok = Method::ConnectionStartOk {
            client_properties: properties.as_table(),
            mechanism: b"PLAIN",
            response: LongStr(&[&[][..], &uri.user, &uri.password].join(&0)),
            locale: b"en_US",
        };
        let Method::ConnectionTune { channel_max, frame_max, .. } =
            client.call(0, &start_ok).context("cannot log in")?
        else {
            bail!("the broker did not answer the login with connection.tune");
        };
        if frame_max > 0 {
            client.frame_max = (frame_max as usize).clamp(FRAME_MIN, FRAME_MAX);
        }
        let frame_max = client.frame_max as u32;
        client.send(0, &Method::ConnectionTuneOk { channel_max, frame_max, heartbeat: 0 })?;
        client.call(0, &Method::ConnectionOpen { vhost: &uri.vhost })?;
        (1..=channels)
            .try_for_each(|number| client.call(number, &Method::ChannelOpen).map(drop))?;
        Ok(client)
    }

    /// Sends a method and returns its answer. A close is an error.
    pub fn call(&mut self, channel: u16, method: &Method<'_>) -> Result<Method<'_>> {
        self.send(channel, method)?;
        let answer = self.receive()?;
        refusal(&answer).map_or(Ok(answer), Err).with_context(|| format!("{method} failed"))
    }

    /// Sends a passive declare or a delete on channel 1, and reopens the channel if nothing is found.
    pub fn finds(&mut self, method: &Method<'_>) -> Result<bool> {
        self.is_refused(method, ReplyCode::NotFound).map(|is_missing| !is_missing)
    }

    /// Sends a method on channel 1, and reopens the channel if it is closed with `code`.
    pub fn is_refused(&mut self, method: &Method<'_>, code: ReplyCode) -> Result<bool> {
        self.send(1, method)?;
        match self.receive()? {
            Method::ChannelClose { reply_code, .. } if reply_code == code as u16 => {
                self.send(1, &Method::ChannelCloseOk)?;
                self.call(1, &Method::ChannelOpen).map(|_| true)
            }
            answer => refusal(&answer).map_or(Ok(false), Err),
        }
    }

    /// Does nothing for the default exchange, or one that is not there.
    pub fn delete_exchange(&mut self, name: &str) -> Result<()> {
        if name.is_empty() {
            return Ok(());
        }
        let (exchange, if_unused, no_wait) = (name.as_bytes(), false, false);
        self.finds(&Method::ExchangeDelete { exchange, if_unused, no_wait }).map(drop)
    }

    pub fn delete_queue(&mut self, name: &str) -> Result<()> {
        let (queue, if_unused, no_wait) = (name.as_bytes(), false, false);
        self.finds(&Method::QueueDelete { queue, if_unused, if_empty: false, no_wait }).map(drop)
    }

    /// Deletes what a workload has left behind.
    pub fn remove(&mut self, workload: &Workload) -> Result<()> {
        for queue in workload.queues.iter().filter(|_| !workload.auto_delete) {
            self.delete_queue(&queue.name)?;
        }
        self.delete_exchange(&workload.exchange)
    }

    /// Declares a queue that is either durable or exclusive, and returns its name.
    pub fn declare_new(&mut self, durable: bool) -> Result<String> {
        let name = format!("perf-{:016x}", rand::random::<u64>());
        let mut declare = declare_queue(&name, false, durable, Table::default());
        if let Method::QueueDeclare { exclusive, .. } = &mut declare {
            *exclusive = !durable;
        }
        self.call(1, &declare)?;
        Ok(name)
    }

    pub fn count_ready(&mut self, queue: &str) -> Result<u64> {
        match self.call(1, &declare_queue(queue, true, true, Table::default()))? {
            Method::QueueDeclareOk { message_count, .. } => Ok(message_count.into()),
            other => bail!("the broker answered queue.declare with {other}"),
        }
    }

    /// Without acks, and with the queue's name for a tag.
    pub fn consume(&mut self, name: &str) -> Result<()> {
        self.call(1, &consume(name, name, true)).map(drop)
    }

    pub fn close(mut self) -> Result<()> {
        self.call(0, &goodbye()).map(drop)
    }

    fn send(&mut self, channel: u16, method: &Method<'_>) -> Result<()> {
        let mut frame = Vec::new();
        method.encode(channel, &mut frame);
        Ok(self.socket.write_all(&frame)?)
    }

    /// Reads no byte beyond the method, so that the socket can be handed on.
    pub fn receive(&mut self) -> Result<Method<'_>> {
        let silent = "the broker did not answer";
        loop {
            self.frame.resize(frame::HEADER_LEN, 0);
            self.socket.read_exact(&mut self.frame).context(silent)?;
            Frame::parse(&self.frame, FRAME_MAX).context("this is not an AMQP 0-9-1 broker")?;
            self.frame.resize(frame::payload_len(&self.frame) + frame::OVERHEAD, 0);
            self.socket.read_exact(&mut self.frame[frame::HEADER_LEN..]).context(silent)?;
            if self.frame[0] != FrameKind::Method as u8 {
                continue;
            }
            // These come unasked, and hold up only a connection that publishes.
            if !matches!(
                self.method()?,
                Method::ConnectionBlocked { .. } | Method::ConnectionUnblocked
            ) {
                return self.method();
            }
        }
    }

    fn method(&self) -> Result<Method<'_>> {
        Ok(Method::decode(&self.frame[frame::HEADER_LEN..self.frame.len() - 1])?)
    }
}

pub fn goodbye() -> Method<'static> {
    Method::ConnectionClose { reply_code: 200, reply_text: b"OK", class_id: 0, method_id: 0 }
}

pub fn channel_goodbye() -> Method<'static> {
    Method::ChannelClose { reply_code: 200, reply_text: b"OK", class_id: 0, method_id: 0 }
}

pub fn consume<'a>(queue: &'a str, consumer_tag: &'a str, no_ack: bool) -> Method<'a> {
    Method::BasicConsume {
        queue: queue.as_bytes(),
        consumer_tag: consumer_tag.as_bytes(),
        no_local: false,
        no_ack,
        exclusive: false,
        no_wait: false,
        arguments: Table::default(),
    }
}

pub fn declare_queue<'a>(
    name: &'a str,
    passive: bool,
    durable: bool,
    arguments: Table<'a>,
) -> Method<'a> {
    Method::QueueDeclare {
        queue: name.as_bytes(),
        passive,
        durable,
        exclusive: false,
        auto_delete: false,
        no_wait: false,
        arguments,
    }
}

/// The broker's reason, if `method` is a close.
pub fn refusal(method: &Method<'_>) -> Option<anyhow::Error> {
    match *method {
        Method::ChannelClose { reply_code, reply_text, .. }
        | Method::ConnectionClose { reply_code, reply_text, .. } => {
            Some(anyhow!("the broker answered {reply_code} {:?}", Text(reply_text).to_string()))
        }
        _ => None,
    }
}

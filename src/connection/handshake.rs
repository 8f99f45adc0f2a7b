//! From `connection.start` to `connection.open-ok`.

use super::{
    Broker,
    limits::{CHANNEL_MAX, FRAME_MAX, FRAME_MIN, HEARTBEAT_SECONDS},
    link::{Cx, Link},
};
use crate::wire::{LongStr, Method, ReplyCode, Result, Table, TableBuf, Text, Value};

/// The RabbitMQ release whose behaviour we follow. Clients parse this and choose features by it.
const RABBITMQ_VERSION: &str = "4.2.5";

const CAPABILITIES: [&str; 9] = [
    "publisher_confirms",
    "exchange_exchange_bindings",
    "basic.nack",
    "consumer_cancel_notify",
    "connection.blocked",
    "authentication_failure_close",
    "per_consumer_qos",
    "consumer_priorities",
    "direct_reply_to",
];

/// What the broker waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    StartOk,
    TuneOk,
    Open(Tuning),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tuning {
    pub channel_max: u16,
    pub heartbeat_seconds: u16,
}

pub(super) enum Progress {
    Next(Step),
    Opened(Tuning),
    /// The login failed, and the client does not expect to be told.
    HangUp,
}

pub(super) fn greet(link: &mut Link) -> Step {
    let capabilities: TableBuf =
        CAPABILITIES.map(|name| (name, Value::Bool(true))).into_iter().collect();
    let properties = TableBuf::from_iter([
        ("capabilities", Value::Table(capabilities.as_table())),
        ("product", "Leveret".into()),
        ("version", RABBITMQ_VERSION.into()),
        ("leveret_version", env!("CARGO_PKG_VERSION").into()),
        ("platform", "Rust".into()),
        ("cluster_name", "leveret".into()),
    ]);
    let start = Method::ConnectionStart {
        version_major: 0,
        version_minor: 9,
        server_properties: properties.as_table(),
        mechanisms: LongStr(b"PLAIN AMQPLAIN"),
        locales: LongStr(b"en_US"),
    };
    link.output.method(0, &start);
    Step::StartOk
}

pub(super) fn advance(
    step: Step,
    method: &Method<'_>,
    cx: &mut Cx<impl Broker>,
) -> Result<Progress> {
    match (step, *method) {
        (
            Step::StartOk,
            Method::ConnectionStartOk { client_properties, mechanism, response, .. },
        ) => log_in(client_properties, mechanism, response.0, cx),
        (Step::TuneOk, Method::ConnectionTuneOk { channel_max, frame_max, heartbeat }) => {
            check_tuning("channel_max", channel_max.into(), 1, CHANNEL_MAX.into())?;
            check_tuning("frame_max", frame_max as usize, FRAME_MIN, FRAME_MAX)?;
            cx.link.output.frame_max = frame_max as usize;
            Ok(Progress::Next(Step::Open(Tuning { channel_max, heartbeat_seconds: heartbeat })))
        }
        (Step::Open(tuning), Method::ConnectionOpen { vhost }) => {
            cx.link.client.vhost = cx.env.broker.find_vhost(vhost).ok_or_else(|| {
                ReplyCode::NotAllowed.because(format_args!("vhost {} not found", Text(vhost)))
            })?;
            cx.link.client.vhost_name = vhost.into();
            cx.link.output.method(0, &Method::ConnectionOpenOk);
            Ok(Progress::Opened(tuning))
        }
        _ => Err(ReplyCode::CommandInvalid
            .because(format_args!("unexpected method '{method}' during the handshake"))),
    }
}

fn log_in(
    properties: Table<'_>,
    mechanism: &[u8],
    response: &[u8],
    cx: &mut Cx<impl Broker>,
) -> Result<Progress> {
    let can = |capability| {
        matches!(properties.get("capabilities"),
            Some(Value::Table(all)) if all.get(capability) == Some(Value::Bool(true)))
    };
    let (user, password) = credentials(mechanism, response)?;
    cx.link.client.user = user.into();
    cx.link.cancel_notify = can("consumer_cancel_notify");
    cx.link.block_notify = can("connection.blocked");
    cx.link.wants_prefetch_at_once = properties.get("product") == Some("py-amqp".into());
    if let Err(reason) = cx.env.broker.authenticate(&cx.link.client, password) {
        tracing::warn!(user = ?cx.link.client.user, "login refused: {reason}");
        if !can("authentication_failure_close") {
            return Ok(Progress::HangUp);
        }
        return Err(ReplyCode::AccessRefused.because(format_args!(
            "Login was refused using authentication mechanism {}. \
             For details see the broker logfile.",
            Text(mechanism)
        )));
    }
    let (frame_max, heartbeat) = (FRAME_MAX as u32, HEARTBEAT_SECONDS);
    cx.link
        .output
        .method(0, &Method::ConnectionTune { channel_max: CHANNEL_MAX, frame_max, heartbeat });
    Ok(Progress::Next(Step::TuneOk))
}

/// The user and password in a SASL response.
fn credentials<'a>(mechanism: &[u8], response: &'a [u8]) -> Result<(&'a [u8], &'a [u8])> {
    let found = match mechanism {
        b"PLAIN" => {
            let mut separators = memchr::memchr_iter(0, response);
            separators
                .next()
                .zip(separators.next())
                .map(|(user, password)| (&response[user + 1..password], &response[password + 1..]))
        }
        b"AMQPLAIN" => match Table::parse(response).map(|it| (it.get("LOGIN"), it.get("PASSWORD")))
        {
            Ok((Some(Value::Str(user)), Some(Value::Str(password)))) => Some((user, password)),
            _ => None,
        },
        _ => {
            let reason = format_args!("unknown authentication mechanism '{}'", Text(mechanism));
            return Err(ReplyCode::CommandInvalid.because(reason));
        }
    };
    found.ok_or_else(|| {
        ReplyCode::SyntaxError.because(format_args!("malformed {} response", Text(mechanism)))
    })
}

fn check_tuning(name: &str, value: usize, least: usize, most: usize) -> Result<()> {
    let problem = match value {
        0 => format!("0 (no limit) is higher than the maximum allowed value ({most})"),
        _ if value > most => format!("{value} is higher than the maximum allowed value ({most})"),
        _ if value < least => format!("{value} is lower than the minimum allowed value ({least})"),
        _ => return Ok(()),
    };
    Err(ReplyCode::NotAllowed.because(format_args!("negotiated {name} = {problem}")))
}

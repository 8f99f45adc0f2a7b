//! From `connection.start` to `connection.open-ok`.

use std::sync::Arc;

use super::{Broker, Credential, Mechanisms, Origin, limits::FRAME_MIN, link::Cx};
use crate::wire::{LongStr, Method, ReplyCode, Result, Table, TableBuf, Text, Value};

/// The RabbitMQ release whose behaviour we follow. Clients parse this and choose features by it.
pub const RABBITMQ_VERSION: &str = "4.2.5";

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
    Open,
}

pub(super) enum Progress {
    Next(Step),
    Opened,
    /// The login failed, and the client does not expect to be told.
    HangUp,
}

pub(super) fn greet(cx: &mut Cx<impl Broker>) -> Step {
    let capabilities: TableBuf =
        CAPABILITIES.map(|name| (name, Value::Bool(true))).into_iter().collect();
    let properties = TableBuf::from_iter([
        ("capabilities", Value::Table(capabilities.as_table())),
        ("product", "Leveret".into()),
        ("version", RABBITMQ_VERSION.into()),
        ("leveret_version", env!("CARGO_PKG_VERSION").into()),
        ("platform", "Rust".into()),
        ("cluster_name", cx.env.broker.tunables().cluster_name.as_str().into()),
    ]);
    let mechanisms = offered_mechanisms(cx).collect::<Vec<_>>().join(" ");
    let start = Method::ConnectionStart {
        version_major: 0,
        version_minor: 9,
        server_properties: properties.as_table(),
        mechanisms: LongStr(mechanisms.as_bytes()),
        locales: LongStr(b"en_US"),
    };
    cx.link.output.method(0, &start);
    cx.link.trips.answered(0, cx.env.now);
    Step::StartOk
}

pub(super) fn advance(
    step: Step,
    method: &Method<'_>,
    cx: &mut Cx<impl Broker>,
) -> Result<Progress> {
    cx.link.trips.asked(0, cx.env.now);
    match (step, *method) {
        (
            Step::StartOk,
            Method::ConnectionStartOk { client_properties, mechanism, response, .. },
        ) => log_in(client_properties, mechanism, response.0, cx),
        (Step::TuneOk, Method::ConnectionTuneOk { channel_max, frame_max, heartbeat }) => {
            let (tunables, frame_max) = (cx.env.broker.tunables(), frame_max as usize);
            check_tuning("channel_max", channel_max.into(), 1, tunables.channel_max.into())?;
            check_tuning("frame_max", frame_max, FRAME_MIN, tunables.frame_max)?;
            cx.link.output.frame_max = frame_max;
            let profile = Arc::make_mut(&mut cx.link.profile);
            (profile.channel_max, profile.frame_max) = (channel_max, frame_max);
            profile.heartbeat_seconds = heartbeat;
            Ok(Progress::Next(Step::Open))
        }
        (Step::Open, Method::ConnectionOpen { vhost }) => {
            cx.link.pass = Some(cx.env.broker.enter(&mut cx.link.client, vhost)?);
            cx.link.rights_version = cx.env.broker.rights_version();
            Arc::make_mut(&mut cx.link.profile).vhost = cx.link.client.vhost_name.clone();
            cx.link.output.method(0, &Method::ConnectionOpenOk);
            cx.link.trips.answered(0, cx.env.now);
            Ok(Progress::Opened)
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
    if !offered_mechanisms(cx).any(|name| name.as_bytes() == mechanism) {
        let reason = format_args!("unknown authentication mechanism '{}'", Text(mechanism));
        return Err(ReplyCode::CommandInvalid.because(reason));
    }
    let profile = Arc::make_mut(&mut cx.link.profile);
    let (user, credential) = match certified_login(&profile.origin) {
        Some(user) if mechanism == b"EXTERNAL" => (user.as_bytes(), Credential::Certificate),
        _ => credentials(mechanism, response).map(|(user, it)| (user, Credential::Password(it)))?,
    };
    cx.link.client.user = user.into();
    (profile.user, profile.mechanism) = (cx.link.client.user.clone(), mechanism.into());
    profile.client_properties = properties.to_sorted();
    cx.link.cancel_notify = can("consumer_cancel_notify");
    cx.link.block_notify = can("connection.blocked");
    cx.link.wants_prefetch_at_once = properties.get("product") == Some("py-amqp".into());
    if let Err(reason) = cx.env.broker.authenticate(&profile.user, credential, &profile.origin) {
        let user = &*profile.user.text();
        tracing::warn!(connection = %profile.origin, user, "login refused: {reason}");
        if !can("authentication_failure_close") {
            return Ok(Progress::HangUp);
        }
        return Err(ReplyCode::AccessRefused.because(format_args!(
            "Login was refused using authentication mechanism {}. \
             For details see the broker logfile.",
            Text(mechanism)
        )));
    }
    let tunables = cx.env.broker.tunables();
    let tune = Method::ConnectionTune {
        channel_max: tunables.channel_max,
        frame_max: tunables.frame_max as u32,
        heartbeat: tunables.heartbeat_seconds,
    };
    cx.link.output.method(0, &tune);
    cx.link.trips.answered(0, cx.env.now);
    Ok(Progress::Next(Step::TuneOk))
}

fn offered_mechanisms(cx: &Cx<impl Broker>) -> impl Iterator<Item = &'static str> {
    let mut offered = cx.env.broker.tunables().mechanisms;
    if certified_login(&cx.link.profile.origin).is_none() {
        offered.remove(Mechanisms::EXTERNAL);
    }
    offered.iter_names().map(|(name, _)| name)
}

fn certified_login(origin: &Origin) -> Option<&str> {
    origin.tls.as_ref()?.login.as_deref()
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
        _ => None,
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

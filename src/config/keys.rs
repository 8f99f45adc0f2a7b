//! What each key does.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::{HeaderName, header};
use tracing::level_filters::LevelFilter;

use super::{
    Config, batching,
    foreign::{self, Effect},
    listeners::{self, AMQP, HTTP, METRICS},
    syntax, tls_keys,
    value::Value,
};
use crate::{
    connection::{
        MAX_SHARDS, Mechanisms, Pattern,
        limits::{FRAME_MAX, FRAME_MIN, MAX_MESSAGE_BYTES_CAP},
    },
    queue::{Kind, Nanos},
    tls::{AltName, LoginName},
};

/// The configuration so far. Beside it is what depends on several keys, in whatever order.
#[derive(Default)]
pub(super) struct Draft {
    config: Config,
    amqp: listeners::Draft,
    http: listeners::Draft,
    metrics: listeners::Draft,
    /// Whether the listener of the older `management.listener` keys speaks TLS.
    is_old_http_secure: bool,
    loopback_users: Option<Vec<String>>,
    has_no_loopback_users: bool,
    mechanisms: Option<Mechanisms>,
    alt_name: (AltName, usize),
    /// For the console, a file and the default: the first that is set counts.
    log_levels: [Option<LevelFilter>; 3],
    log_is_json: [Option<bool>; 2],
}

/// `None` if the key is not in this group.
type Outcome = Result<Option<Effect>>;
const HONOURED: Outcome = Ok(Some(Effect::Honoured));
const IGNORED: Outcome = Ok(Some(Effect::Ignored));

impl Draft {
    pub fn set(&mut self, key: &str, text: &str) -> Result<Effect> {
        let (parts, value) = (syntax::parts(key), Value(text));
        let key: &[&str] = &parts.iter().map(String::as_str).collect::<Vec<_>>();
        let groups =
            [Self::listener, Self::socket, Self::access, Self::limit, Self::log, Self::shard];
        for group in groups {
            if let Some(effect) = group(self, key, value)? {
                return Ok(effect);
            }
        }
        if self.config.cluster.set(key, value)? {
            return Ok(Effect::Honoured);
        }
        let (service, tls_key) = match key {
            ["ssl_options", rest @ ..] => (&mut self.amqp, rest),
            ["management", "ssl", rest @ ..] => (&mut self.http, rest),
            ["management", "listener", "ssl_opts", rest @ ..] => (&mut self.http, rest),
            ["prometheus", "ssl", rest @ ..] => (&mut self.metrics, rest),
            _ => return foreign::judge(key, None, text),
        };
        match tls_keys::set(&mut service.tls, tls_key, value)? {
            Some(effect) => Ok(effect),
            None => foreign::judge(key, Some(tls_key), text),
        }
    }

    pub fn finish(mut self) -> Config {
        let mut config = self.config;
        if self.is_old_http_secure {
            // Without a port of its own, it has the plain one's.
            self.http.only(false, HTTP);
            self.http.secure.extend(self.http.plain.take().into_iter().flatten());
        }
        self.http.tls.handshake_timeout = self.amqp.tls.handshake_timeout;
        self.metrics.tls.handshake_timeout = self.amqp.tls.handshake_timeout;
        config.amqp = self.amqp.finish(AMQP);
        config.http = self.http.finish(HTTP);
        config.metrics = self.metrics.finish(METRICS);
        let tunables = &mut config.tunables;
        if let Some(users) = self.has_no_loopback_users.then(Vec::new).or(self.loopback_users) {
            tunables.loopback_users = users;
        }
        // As in RabbitMQ, trusting an authority does not by itself let its certificates log in.
        tunables.mechanisms = self.mechanisms.unwrap_or(Mechanisms::PLAIN | Mechanisms::AMQPLAIN);
        if let LoginName::Alternative(kind, index) = &mut config.login_name {
            (*kind, *index) = self.alt_name;
        }
        config.log.level = self.log_levels.into_iter().flatten().next();
        config.log.is_json = self.log_is_json.into_iter().flatten().next().unwrap_or(false);
        config
    }

    fn listener(&mut self, key: &[&str], value: Value) -> Outcome {
        match *key {
            ["listeners", "tcp"] => self.amqp.has_no_plain = value.none()?,
            ["listeners", "ssl"] | ["ssl_options"] => self.amqp.has_no_secure = value.none()?,
            ["listeners", "tcp", _] => {
                self.amqp.plain.get_or_insert_default().push(value.address()?)
            }
            ["listeners", "ssl", _] => self.amqp.secure.push(value.address()?),
            ["prometheus", "tcp", "listener"] => self.metrics.has_no_plain = value.none()?,
            ["management", "listener", "ssl"] => self.is_old_http_secure = value.flag()?,
            ["management", kind @ ("tcp" | "ssl" | "listener"), part @ ("ip" | "port")] => {
                self.http.only(kind == "ssl", HTTP).set(part, value)?;
            }
            ["prometheus", kind @ ("tcp" | "ssl"), part @ ("ip" | "port")] => {
                self.metrics.only(kind == "ssl", METRICS).set(part, value)?;
            }
            ["management", first, second] if let Some(name) = header_named(first, second) => {
                let text = value.0.parse().ok().context("expected the value of an HTTP header")?;
                self.config.site.headers.insert(name, text);
            }
            ["management", "path_prefix"] => self.config.site.set_path_prefix(value.0)?,
            ["management", "login_session_timeout"] => {
                let minutes = value.number(1..=u32::MAX)?;
                self.config.site.session_lifetime = Duration::from_mins(minutes.into());
            }
            ["proxy_protocol"] => self.config.expects_proxy_header = value.flag()?,
            ["ssl_handshake_timeout"] => self.amqp.tls.handshake_timeout = value.millis()?,
            _ => return Ok(None),
        }
        HONOURED
    }

    fn socket(&mut self, key: &[&str], value: Value) -> Outcome {
        let ["tcp_listen_options", option] = *key else { return Ok(None) };
        let options = &mut self.config.socket_options;
        let buffer_size = || value.size_within(1..=i32::MAX as usize).map(Some);
        match option {
            "backlog" => options.backlog = value.number(1..=i32::MAX)?,
            "nodelay" => options.no_delay = value.flag()?,
            "keepalive" => options.keep_alive = value.flag()?,
            "sndbuf" => options.send_buffer_bytes = buffer_size()?,
            "recbuf" => options.receive_buffer_bytes = buffer_size()?,
            _ => return Ok(None),
        }
        HONOURED
    }

    fn access(&mut self, key: &[&str], value: Value) -> Outcome {
        let seed = &mut self.config.seed;
        let pattern = || Pattern::new(value.0).ok().context("expected a regular expression");
        let list_if_true = |list: &mut Option<Vec<String>>, name: &str| {
            value.flag().map(|it| list.get_or_insert_default().extend(it.then(|| name.into())))
        };
        match *key {
            ["default_vhost"] => seed.vhost = value.name()?,
            ["default_user"] => seed.user = value.name()?,
            ["default_pass"] => {
                ensure!(!value.0.starts_with("encrypted:"), "Leveret cannot read encrypted values");
                ensure!(!value.0.is_empty(), "expected a password");
                seed.password = value.0.into();
            }
            ["default_permissions", "configure"] => seed.patterns[0] = Some(pattern()?),
            ["default_permissions", "write"] => seed.patterns[1] = Some(pattern()?),
            ["default_permissions", "read"] => seed.patterns[2] = Some(pattern()?),
            ["default_user_tags", tag] => list_if_true(&mut seed.tags, tag)?,
            ["load_definitions"]
            | ["management", "load_definitions"]
            | ["definitions", "local", "path"] => self.config.definitions = Some(value.0.into()),
            ["loopback_users"] => self.has_no_loopback_users = value.none()?,
            ["loopback_users", user] => list_if_true(&mut self.loopback_users, user)?,
            ["auth_mechanisms", _] => {
                let listed = self.mechanisms.get_or_insert(Mechanisms::empty());
                if value.0 == "ANONYMOUS" {
                    return IGNORED;
                }
                *listed |= value.one_of(&Mechanisms::all().iter_names().collect::<Vec<_>>())?;
            }
            ["ssl_cert_login_from"] => {
                let alternative = LoginName::Alternative(AltName::default(), 0);
                self.config.login_name = value.one_of(&[
                    ("distinguished_name", LoginName::Distinguished),
                    ("common_name", LoginName::Common),
                    ("subject_alternative_name", alternative),
                    ("subject_alt_name", alternative),
                ])?;
            }
            ["ssl_cert_login_san_type"] => {
                use AltName::*;
                let kinds = [("dns", Dns), ("ip", Ip), ("email", Email), ("uri", Uri)];
                self.alt_name.0 = value.one_of(&kinds)?;
            }
            ["ssl_cert_login_san_index"] => self.alt_name.1 = value.number(0..=u16::MAX)?.into(),
            _ => return Ok(None),
        }
        HONOURED
    }

    fn limit(&mut self, key: &[&str], value: Value) -> Outcome {
        let Config { tunables, watermarks: marks, .. } = &mut self.config;
        match *key {
            ["heartbeat"] => tunables.heartbeat_seconds = value.number(0..=u16::MAX)?,
            // A smaller frame than was allowed does no client harm.
            ["frame_max"] if !(1..=FRAME_MAX as u64).contains(&value.size()?) => return IGNORED,
            ["frame_max"] => tunables.frame_max = value.size_within(FRAME_MIN..=FRAME_MAX)?,
            ["channel_max"] => {
                let most = value.number(0..=u16::MAX)?;
                tunables.channel_max = if most == 0 { u16::MAX } else { most };
            }
            ["connection_max"] if value.0 == "infinity" => tunables.connection_max = None,
            ["connection_max"] => tunables.connection_max = Some(value.number(0..=u64::MAX)?),
            ["max_message_size"] => {
                tunables.max_message_bytes = value.size_within(1..=MAX_MESSAGE_BYTES_CAP)?;
            }
            // Operators write huge numbers to mean never.
            ["consumer_timeout"] => {
                let millis = value.number(1..=u64::MAX)?;
                tunables.ack_timeout_millis = millis.try_into().unwrap_or(u32::MAX);
            }
            ["handshake_timeout"] => {
                tunables.handshake_timeout = value.millis()?.as_nanos() as Nanos
            }
            ["default_queue_type"] => {
                let kinds = [("classic", Kind::Classic), ("quorum", Kind::Quorum)];
                tunables.default_queue_kind = value.one_of(&kinds)?;
            }
            ["cluster_name"] => tunables.cluster_name = value.name()?,
            ["vm_memory_high_watermark", "absolute"] => marks.memory_bytes = Some(value.size()?),
            ["vm_memory_high_watermark", "relative"] => {
                marks.memory_share = Some(value.number(0.0..=1.0)?);
            }
            ["disk_free_limit", "absolute"] => marks.disk_free_bytes = Some(value.size()?),
            ["disk_free_limit", "relative"] => {
                marks.disk_free_share = Some(value.number(0.0..=1e6)?)
            }
            ["total_memory_available_override_value"] => {
                marks.total_memory_bytes = Some(value.size()?);
            }
            _ => return Ok(None),
        }
        HONOURED
    }

    fn log(&mut self, key: &[&str], value: Value) -> Outcome {
        let level = || {
            value.one_of(&[
                ("debug", LevelFilter::DEBUG),
                ("info", LevelFilter::INFO),
                ("notice", LevelFilter::WARN),
                ("warning", LevelFilter::WARN),
                ("error", LevelFilter::ERROR),
                ("critical", LevelFilter::ERROR),
                ("alert", LevelFilter::ERROR),
                ("emergency", LevelFilter::ERROR),
                ("none", LevelFilter::OFF),
            ])
        };
        let is_json = || value.one_of(&[("plaintext", false), ("json", true)]);
        match (key, value.0) {
            (["log", "console", "level"], _) => self.log_levels[0] = Some(level()?),
            (["log", "file", "level"], _) => self.log_levels[1] = Some(level()?),
            (["log", "default", "level"], _) => self.log_levels[2] = Some(level()?),
            (["log", "console", "formatter"], _) => self.log_is_json[0] = Some(is_json()?),
            (["log", "file", "formatter"], _) => self.log_is_json[1] = Some(is_json()?),
            (["log", "console"], "true") | (["log", "file"], "false") => {}
            _ => return Ok(None),
        }
        HONOURED
    }

    fn shard(&mut self, key: &[&str], value: Value) -> Outcome {
        let (config, ["leveret", name]) = (&mut self.config, key) else { return Ok(None) };
        match *name {
            "shards" => config.shards = Some(value.number(1..=MAX_SHARDS)?),
            "cpus" => config.cpus = Some(value.cpus()?),
            _ if let Some(key) = batching::named(name) => (key.set)(&mut config.pace, value)?,
            _ => return Ok(None),
        }
        HONOURED
    }
}

fn header_named(first: &str, second: &str) -> Option<HeaderName> {
    match (first, second) {
        ("hsts", "policy") => Some(header::STRICT_TRANSPORT_SECURITY),
        ("csp", "policy") => Some(header::CONTENT_SECURITY_POLICY),
        ("headers", "content_type_options") => Some(header::X_CONTENT_TYPE_OPTIONS),
        ("headers", "xss_protection") => Some(header::X_XSS_PROTECTION),
        ("headers", "frame_options") => Some(header::X_FRAME_OPTIONS),
        _ => None,
    }
}

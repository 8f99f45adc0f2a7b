//! The configuration: files in the syntax of `rabbitmq.conf`, and RabbitMQ's environment
//! variables. `docs/configuration.md` lists the keys.

pub mod batching;
mod cluster;
mod foreign;
mod keys;
mod listeners;
mod seed;
mod site;
mod sources;
mod syntax;
mod tls_keys;
mod value;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tracing::level_filters::LevelFilter;

use crate::{connection::Tunables, shard::Pace, tls::LoginName};
pub use cluster::{Clustering, parse_listen, parse_node_name, parse_peer};
use foreign::Effect;
use keys::Draft;
pub use listeners::{Address, Service, SocketOptions};
pub use seed::Seed;
pub use site::Site;
pub use sources::path_in;
pub use value::parse_size;

/// Not `Debug`, since it holds a password.
#[derive(Default)]
pub struct Config {
    pub amqp: Service,
    pub http: Service,
    pub metrics: Service,
    pub socket_options: SocketOptions,
    pub expects_proxy_header: bool,
    pub login_name: LoginName,
    pub site: Site,
    pub tunables: Tunables,
    pub seed: Seed,
    pub definitions: Option<PathBuf>,
    pub watermarks: Watermarks,
    pub shards: Option<usize>,
    pub cpus: Option<Vec<usize>>,
    pub pace: Pace,
    pub log: Log,
    pub cluster: Clustering,
    /// For the log, which cannot start before the configuration is known.
    pub warnings: Vec<String>,
}

/// Bytes win over a share of the memory, as in RabbitMQ.
#[derive(Clone, Copy, Debug, Default)]
pub struct Watermarks {
    pub memory_bytes: Option<u64>,
    pub memory_share: Option<f64>,
    pub disk_free_bytes: Option<u64>,
    pub disk_free_share: Option<f64>,
    /// What the shares are of, if not the host's or the cgroup's memory.
    pub total_memory_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Log {
    pub level: Option<LevelFilter>,
    pub is_json: bool,
}

impl Config {
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let (mut draft, mut warnings) = (Draft::default(), Vec::new());
        for entry in sources::entries(file)? {
            let name = format!("{}: {}", entry.place, entry.key);
            if draft.set(&entry.key, &entry.value).context(name.clone())? == Effect::Ignored {
                warnings.push(format!(
                    "{name}: has no effect in Leveret{}",
                    foreign::advice(&entry.key)
                ));
            } else if entry.is_cut {
                warnings
                    .push(format!("{name}: the value ends at its #; quote it to keep the rest"));
            }
        }
        let config = draft.finish();
        for (prefix, service) in config.services() {
            if service.tls.certificate_file.is_some() && service.secure.is_empty() {
                warnings.push(format!("{prefix}: has no effect, since no TLS listener is set"));
            }
        }
        Ok(Self { warnings, ..config })
    }

    /// AMQP, the HTTP API and metrics, each with the prefix of its TLS keys.
    pub fn services(&self) -> [(&'static str, &Service); 3] {
        [
            ("ssl_options", &self.amqp),
            ("management.ssl", &self.http),
            ("prometheus.ssl", &self.metrics),
        ]
    }
}

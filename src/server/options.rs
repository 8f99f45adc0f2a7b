//! The broker's command line.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Result;
use clap::{Parser, Subcommand, builder::RangedU64ValueParser};

use crate::{
    config::{Address, Config, parse_listen, parse_node_name, parse_peer, parse_size},
    connection::MAX_SHARDS,
};

/// A shard-per-core AMQP 0-9-1 broker that RabbitMQ's clients use unchanged.
#[derive(Debug, Parser)]
#[command(name = "leveret", version)]
pub struct Options {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// A file in the syntax of rabbitmq.conf. Flags beat it [default: $RABBITMQ_CONFIG_FILE]
    #[arg(long, value_name = "FILE", global = true)]
    pub config: Option<PathBuf>,

    /// The data folder [default: $LEVERET_DATA_DIR, else `leveret` in $RABBITMQ_MNESIA_BASE or the
    /// XDG data folder]
    #[arg(long, value_name = "DIR", global = true)]
    pub data_dir: Option<PathBuf>,

    /// Where to listen for AMQP [default: port 5672 on all interfaces]
    #[arg(long, value_name = "ADDR:PORT")]
    pub amqp_listen: Option<SocketAddr>,

    /// Where to listen for HTTP [default: port 15672 on all interfaces]
    #[arg(long, value_name = "ADDR:PORT")]
    pub http_listen: Option<SocketAddr>,

    /// Where to serve /metrics [default: 127.0.0.1:15692]
    #[arg(long, value_name = "ADDR:PORT")]
    pub metrics_listen: Option<SocketAddr>,

    /// Where to listen for a cluster's other nodes; the port is 25672 if left out [default: nowhere]
    #[arg(long, value_name = "ADDR:PORT", value_parser = parse_listen)]
    pub cluster_listen: Option<Address>,

    /// What those nodes dial [default: that address, with the host's name for a wildcard]
    #[arg(long, value_name = "HOST:PORT", value_parser = parse_peer)]
    pub cluster_advertise: Option<String>,

    /// The cluster's secret [default: $LEVERET_CLUSTER_SECRET or $RABBITMQ_ERLANG_COOKIE, else
    /// ~/.erlang.cookie]
    #[arg(long, value_name = "FILE")]
    pub cookie_file: Option<PathBuf>,

    /// Unique in its cluster [default: $RABBITMQ_NODENAME, else leveret@HOST or leveret-PORT@HOST]
    #[arg(long, value_name = "NAME", value_parser = parse_node_name)]
    pub node_name: Option<String>,

    /// How many shards to run [default: one per CPU that the process may use]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_SHARDS as u64))]
    pub shards: Option<usize>,

    /// Block publishers above this much resident memory [default: 60% of the host's or cgroup's]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub memory_limit: Option<u64>,

    /// Block publishers while the data folder's disk has less than this free [default: 50MB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub disk_free_limit: Option<u64>,
}

impl Options {
    /// The configuration, with the flags laid over it.
    pub(super) fn config(&self) -> Result<Config> {
        let mut config = Config::load(self.config.as_deref())?;
        for (flag, service) in [
            (self.amqp_listen, &mut config.amqp),
            (self.http_listen, &mut config.http),
            (self.metrics_listen, &mut config.metrics),
        ] {
            if let Some(address) = flag {
                service.plain = vec![address.into()];
            }
        }
        let cluster = &mut config.cluster;
        cluster.listen = self.cluster_listen.or(cluster.listen);
        cluster.advertise = self.cluster_advertise.clone().or(cluster.advertise.take());
        cluster.cookie_file = self.cookie_file.clone().or(cluster.cookie_file.take());
        cluster.node_name = self.node_name.clone().or(cluster.node_name.take());
        config.shards = self.shards.or(config.shards);
        let marks = &mut config.watermarks;
        marks.memory_bytes = self.memory_limit.or(marks.memory_bytes);
        marks.disk_free_bytes = self.disk_free_limit.or(marks.disk_free_bytes);
        Ok(config)
    }
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Reads the configuration and the certificates as a start would, and starts nothing
    CheckConfig,
    /// Verifies a stopped broker's data folder, and keeps every intact record of a damaged one
    Salvage,
}

//! The broker's command line.

use std::{net::SocketAddr, path::PathBuf};

use clap::{Parser, builder::RangedU64ValueParser};

use crate::connection::MAX_SHARDS;

/// A shard-per-core AMQP 0-9-1 broker that RabbitMQ's clients use unchanged.
#[derive(Debug, Parser)]
#[command(name = "leveret", version)]
pub struct Options {
    /// The data folder [default: `leveret` in the user's XDG data folder]
    #[arg(long, value_name = "DIR", env = "LEVERET_DATA_DIR")]
    pub data_dir: Option<PathBuf>,

    /// Where to listen for AMQP [default: port 5672 on all interfaces]
    #[arg(long, value_name = "ADDR:PORT")]
    pub amqp_listen: Option<SocketAddr>,

    /// Where to listen for HTTP [default: port 15672 on all interfaces]
    #[arg(long, value_name = "ADDR:PORT")]
    pub http_listen: Option<SocketAddr>,

    /// Where to serve /metrics
    #[arg(long, value_name = "ADDR:PORT", default_value = "127.0.0.1:15692")]
    pub metrics_listen: SocketAddr,

    /// How many shards to run [default: one per CPU that the process may use]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_SHARDS as u64))]
    pub shards: Option<usize>,
}

//! The broker's command line.

use std::{net::SocketAddr, path::PathBuf};

use bytesize::ByteSize;
use clap::{Parser, Subcommand, builder::RangedU64ValueParser};

use crate::connection::MAX_SHARDS;

/// A shard-per-core AMQP 0-9-1 broker that RabbitMQ's clients use unchanged.
#[derive(Debug, Parser)]
#[command(name = "leveret", version)]
pub struct Options {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// The data folder [default: `leveret` in the user's XDG data folder]
    #[arg(long, value_name = "DIR", env = "LEVERET_DATA_DIR", global = true)]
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

    /// Block publishers above this much resident memory [default: 60% of the host's or cgroup's]
    #[arg(long, value_name = "SIZE")]
    pub memory_limit: Option<ByteSize>,

    /// Block publishers while the data folder's disk has less than this free
    #[arg(long, value_name = "SIZE", default_value = "50MB")]
    pub disk_free_limit: ByteSize,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Verifies a stopped broker's data folder, and keeps every intact record of a damaged one
    Salvage,
}

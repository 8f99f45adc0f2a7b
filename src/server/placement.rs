//! How many shards run, on which cores, and which of them gets the next connection.

use std::thread;

use anyhow::{Result, bail};
use core_affinity::CoreId;
use rand::seq::SliceRandom;

use crate::{config::Config, connection::MAX_SHARDS};

pub(super) struct Placement {
    pub shard_count: usize,
    /// Empty if the shards are not pinned.
    pub cores: Vec<CoreId>,
}

impl Placement {
    pub fn of(config: &Config) -> Result<Self> {
        let allowed = core_affinity::get_core_ids().unwrap_or_default();
        let count_for = |cpu_count: usize| config.shards.unwrap_or(cpu_count.min(MAX_SHARDS));
        let Some(cpus) = &config.cpus else {
            // This counts the affinity mask and the cgroup's quota.
            let shard_count = count_for(thread::available_parallelism().map_or(1, usize::from));
            // With fewer shards than cores, as under a quota, all brokers would pick the same.
            let cores = if shard_count >= allowed.len() { allowed } else { Vec::new() };
            return Ok(Self { shard_count, cores });
        };
        let cores: Vec<_> = cpus.iter().map(|&id| CoreId { id }).collect();
        if let Some(core) = cores.iter().find(|core| !allowed.contains(core)) {
            bail!("leveret.cpus: the process may not use CPU {}", core.id);
        }
        Ok(Self { shard_count: count_for(cores.len()), cores })
    }
}

/// Gives each shard one connection in each round.
pub(super) struct Dealer {
    order: Vec<usize>,
    dealt: usize,
}

impl Dealer {
    /// With no more shards than this, they simply take turns.
    const FEW: usize = 2;

    pub fn new(shard_count: usize) -> Self {
        Self { order: (0..shard_count).collect(), dealt: 0 }
    }

    pub fn deal(&mut self) -> usize {
        // Programs open their connections in a fixed pattern, so in a fixed order the busy ones
        // could all land on one shard.
        if self.dealt == self.order.len() {
            self.dealt = 0;
            if self.order.len() > Self::FEW {
                self.order.shuffle(&mut rand::rng());
            }
        }
        self.dealt += 1;
        self.order[self.dealt - 1]
    }
}

//! What every comparison does: start the brokers, pin them, and give them their turns.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use indexmap::IndexMap;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::contender::{self, Contender};
use crate::{options::seconds, report};

#[derive(Args)]
pub struct Rules {
    /// A broker beside Leveret: NAME=amqp://HOST:PORT, or NAME=COMMAND to start it
    ///
    /// A command runs in the foreground, with {amqp}, {http} and {metrics} replaced by free ports
    /// and {dir} by a new folder. Only a started broker can be pinned, and its CPU time measured.
    /// The name `leveret` replaces the Leveret that is beside this program.
    #[arg(long = "broker", value_name = "NAME=HOW")]
    brokers: Vec<String>,
    /// Seconds to measure for, after a third as long to warm up
    #[arg(long, default_value = "3", value_parser = seconds)]
    pub seconds: Duration,
    /// Measurements to take the median of
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u8).range(1..))]
    rounds: u8,
    /// Let brokers and load share all CPUs, not the first for brokers and the second for the load
    #[arg(long)]
    unpinned: bool,
    /// Print JSON in place of tables
    #[arg(long)]
    pub json: bool,
}

impl Rules {
    pub fn warm_up(&self) -> Duration {
        self.seconds / 3
    }
}

pub struct Contest {
    pub contenders: Vec<Contender>,
    rounds: u8,
    is_interrupted: Arc<AtomicBool>,
}

impl Contest {
    /// `extra` is the name and command of a contender that comes after the brokers.
    pub fn start(rules: &Rules, extra: Option<(&str, &str)>) -> Result<Self> {
        let is_interrupted = report::interruption()?;
        Ok(Self { contenders: start(rules, extra)?, rounds: rules.rounds, is_interrupted })
    }

    pub fn go_on(&self) -> Result<()> {
        ensure!(!self.is_interrupted.load(Ordering::Relaxed), "interrupted");
        Ok(())
    }

    /// Gives each contender a turn in each round, in which it adds to its own results.
    pub fn take_turns<T>(
        &self,
        title: &str,
        mut turn: impl FnMut(&Contender, &mut Vec<T>) -> Result<()>,
    ) -> Result<IndexMap<String, Vec<T>>> {
        let mut results = IndexMap::<_, Vec<_>>::new();
        for round in 1..=self.rounds {
            eprintln!("{title}: round {round} of {}", self.rounds);
            for it in &self.contenders {
                self.go_on()?;
                turn(it, results.entry(it.name.clone()).or_default())
                    .with_context(|| format!("{}, {title}", it.name))?;
            }
        }
        results.retain(|_, rounds| !rounds.is_empty());
        Ok(results)
    }
}

/// Starts the contenders on their CPU, and moves this process to its own.
fn start(rules: &Rules, extra: Option<(&str, &str)>) -> Result<Vec<Contender>> {
    let mut commands = IndexMap::from([("leveret", contender::LEVERET)]);
    for broker in &rules.brokers {
        commands
            .extend([broker.split_once('=').context("--broker needs NAME=URI or NAME=COMMAND")?]);
    }
    commands.extend(extra);
    let allowed = sched_getaffinity(None)?;
    let cpus: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect();
    ensure!(rules.unpinned || cpus.len() > 1, "pinning needs two CPUs; give --unpinned");
    let move_to = |nth: usize| {
        if rules.unpinned {
            return Ok(());
        }
        let mut only = CpuSet::new();
        only.set(cpus[nth]);
        sched_setaffinity(None, &only)
    };
    move_to(0)?;
    let start =
        |(name, how)| Contender::new(name, how).with_context(|| format!("cannot start {name}"));
    let contenders = commands.into_iter().map(start).collect();
    move_to(1)?;
    contenders
}

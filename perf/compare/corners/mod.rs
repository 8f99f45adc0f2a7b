//! `leveret-perf corners`: awkward loads and chores, at a usual size and at ten times that.

mod backlogs;
mod bystander;
mod churn;
mod flows;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::{
    contender::Contender,
    contest::{Contest, Rules},
    grid::{Grid, Names, Timed},
    measure::{Measurement, Speed},
};
use crate::{options::chosen, workload::Workload};
use bystander::Bystander;

#[derive(Args)]
#[command(mut_arg("seconds", |it| it.default_value("1")))]
pub struct Options {
    /// Corners to time [default: all]
    #[arg(long = "corner", value_name = "NAME", value_delimiter = ',')]
    corners: Vec<Corner>,
    /// What each corner's usual N is multiplied by
    #[arg(long, value_name = "FACTOR", value_delimiter = ',', default_value = "1,10")]
    scales: Vec<f64>,
    /// Send a message a millisecond through another queue meanwhile, and report its longest wait
    #[arg(long)]
    beside: bool,
    #[command(flatten)]
    rules: Rules,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Corner {
    /// N = 100 connections consume one queue with a prefetch of 1
    Competing,
    /// N = 100 channels of one connection share one queue with a prefetch of 100
    Sharing,
    /// N = 1 producer writes each frame on its own
    Trickle,
    /// N = 500 connections publish 10 messages a second each
    SlowPublishers,
    /// N = 100 channels on each side, with a queue and 10 confirms in flight each
    Channels,
    /// A fanout to N = 100 queues
    WideFanout,
    /// The same, persistent, confirmed and acked
    WideDurable,
    /// Bodies of N = 1,638 KiB
    Huge,
    /// Ten properties and N = 5 headers, which differ from message to message
    Rich,
    /// Each N = 1,000 deliveries are acked one by one, in random order
    ShuffledAcks,
    /// Each message is requeued once, with a prefetch of N = 1,000
    Requeues,
    /// One busy queue among N = 1,000 idle ones, all consumed on one channel
    HotQueue,
    /// N = 100,000 messages are held unacked, given back by a disconnect, taken again and acked
    Unacked,
    /// N = 100,000 persistent messages are purged
    Purge,
    /// A queue with N = 100,000 persistent messages is deleted
    Delete,
    /// N = 1 client connects, opens a channel and closes
    ConnectionChurn,
    /// N = 1 client opens and closes a channel
    ChannelChurn,
    /// N = 1 client declares, binds, consumes and deletes an exclusive queue
    QueueChurn,
    /// The same with a durable queue
    DurableChurn,
    /// One client binds and unbinds among N = 1,000 other topic bindings
    BindingChurn,
    /// N = 1 client sends a request and waits for its reply
    Rpc,
}

/// What a corner does at a size.
enum Task {
    Flow(fn(usize) -> Workload),
    Chore(fn(&Trial<'_>) -> Result<Speed>),
}

impl Corner {
    /// With its usual size.
    fn task(self) -> (u32, Task) {
        use Task::{Chore, Flow};
        match self {
            Self::Competing => (100, Flow(flows::competing)),
            Self::Sharing => (100, Flow(flows::sharing)),
            Self::Trickle => (1, Flow(flows::trickle)),
            Self::SlowPublishers => (500, Flow(flows::slow_publishers)),
            Self::Channels => (100, Flow(flows::channels)),
            Self::WideFanout => (100, Flow(flows::wide_fanout)),
            Self::WideDurable => (100, Flow(flows::wide_durable)),
            Self::Huge => (1638, Flow(flows::huge)),
            Self::Rich => (5, Flow(flows::rich)),
            Self::ShuffledAcks => (1000, Flow(flows::shuffled_acks)),
            Self::Requeues => (1000, Flow(flows::requeues)),
            Self::HotQueue => (1000, Flow(flows::hot_queue)),
            Self::Unacked => (100_000, Chore(backlogs::unacked)),
            Self::Purge => (100_000, Chore(backlogs::purge)),
            Self::Delete => (100_000, Chore(backlogs::delete)),
            Self::ConnectionChurn => (1, Chore(churn::connections)),
            Self::ChannelChurn => (1, Chore(churn::channels)),
            Self::QueueChurn => (1, Chore(|trial| churn::queues(trial, false))),
            Self::DurableChurn => (1, Chore(|trial| churn::queues(trial, true))),
            Self::BindingChurn => (1000, Chore(churn::bindings)),
            Self::Rpc => (1, Chore(churn::requests)),
        }
    }
}

/// One corner at one size on one broker.
struct Trial<'a> {
    contender: &'a Contender,
    size: usize,
    rules: &'a Rules,
    bystander: Option<Bystander>,
}

impl Trial<'_> {
    fn run(self, task: &Task) -> Result<Timed> {
        let (warm_up, seconds) = (self.rules.warm_up(), self.rules.seconds);
        let speed = match task {
            Task::Flow(workload) => {
                Measurement::take(self.contender, &workload(self.size), warm_up, seconds)?.speed
            }
            Task::Chore(chore) => chore(&self)?,
        };
        let longest_wait = self.bystander.map(Bystander::finish).transpose()?;
        Ok(Timed { speed, extra: longest_wait.map(|it| it.as_secs_f64() * 1e3) })
    }

    /// Times a chore that has been prepared, and returns how many things it did.
    fn time(&self, chore: impl FnOnce() -> Result<u64>) -> Result<Speed> {
        self.bystander.iter().for_each(Bystander::forget);
        Speed::of(self.contender, chore)
    }
}

pub fn run(options: &Options) -> Result<()> {
    let (rules, contest) = (&options.rules, Contest::start(&options.rules, None)?);
    let mut grid = Grid::new(Names {
        keys: ["corners", "longest_wait_millis"],
        titles: ["Corner", "N", "A second", "Wait ms"],
        legend: "with --beside, the longest round trip of the other queue's messages.",
    });
    for (name, corner) in chosen(&options.corners) {
        let (usual, task) = corner.task();
        for scale in &options.scales {
            let size = ((f64::from(usual) * scale) as u32).max(1);
            grid.fill(&contest, (&name, size), |contender| {
                let bystander = options.beside.then(|| Bystander::start(contender.uri()));
                let bystander = bystander.transpose()?;
                Trial { contender, size: size as usize, rules, bystander }.run(&task)
            })?;
        }
    }
    grid.report(rules.json)
}

//! What `exchanges` and `sweep` share: a list of cases, measured in rounds on running brokers.

mod broker;
pub mod exchanges;
mod knee;
mod output;
mod results;
mod route;
pub mod sweep;
mod trial;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};

use crate::{options::seconds, report, table::figure, traffic::Traffic};
use broker::Broker;
use knee::Knee;
use output::{Destinations, Outputs};
use results::{Results, Round};
use route::Route;
use trial::Trial;

#[derive(Args)]
#[command(mut_arg("size", |it| it.default_value("100")))]
#[command(mut_arg("pmessages", |it| it.hide(true)), mut_arg("cmessages", |it| it.hide(true)))]
struct Study {
    /// A broker, with a name to show in place of its address. Give several to compare them
    #[arg(short = 'h', long = "uri", value_name = "[NAME=]URI", num_args = 1..)]
    #[arg(default_value = "amqp://localhost")]
    uris: Vec<String>,
    /// A title for the results
    #[arg(short = 'd', long)]
    id: Option<String>,
    /// Seconds to measure for, in each round
    #[arg(long, default_value = "2", value_parser = seconds)]
    seconds: Duration,
    /// Seconds of load before each measurement [default: a third of --seconds]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    warm_up: Option<Duration>,
    /// How often to measure each case
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u8).range(1..))]
    rounds: u8,
    #[command(flatten)]
    destinations: Destinations,
    #[command(flatten)]
    traffic: Traffic,
}

/// What a command wants measured.
struct Plan {
    title: String,
    /// The names of the one or two things that vary. The first varies within a series.
    axes: Vec<String>,
    /// The flags that the axes overrule.
    varied_flags: Vec<&'static str>,
    /// In the order of their series, then of the first axis.
    cases: Vec<Case>,
    /// `None` where the first axis is not a scale.
    knee: Option<Knee>,
    notes: Vec<String>,
}

#[derive(Clone)]
struct Case {
    /// One for each axis.
    values: Vec<String>,
    traffic: Traffic,
    route: Route,
}

impl Plan {
    /// Like `prefetch 10, size 100`, from the axis numbered `first`.
    fn label(&self, case: &Case, first: usize) -> String {
        let pairs = self.axes.iter().zip(&case.values).skip(first);
        pairs.map(|(axis, value)| format!("{axis} {value}")).collect::<Vec<_>>().join(", ")
    }
}

impl Study {
    fn warm_up(&self) -> Duration {
        self.warm_up.unwrap_or(self.seconds / 3)
    }

    /// Mistakes are found before any load, and before an earlier report is overwritten.
    fn run(&self, plan: &Plan) -> Result<()> {
        for Case { traffic, .. } in &plan.cases {
            traffic.workload()?;
            let has_both = traffic.producer_count() > 0 && traffic.consumer_count() > 0;
            ensure!(has_both, "this needs a producer and a consumer");
            let is_counted = traffic.pmessages.or(traffic.cmessages).is_some();
            ensure!(!is_counted, "this runs for --seconds, not for a number of messages");
        }
        let brokers = Broker::reach_all(&self.uris)?;
        let outputs = Outputs::open(&self.destinations)?;
        let mut rounds = vec![vec![Vec::new(); plan.cases.len()]; brokers.len()];
        let ending = self.measure(plan, &brokers, &mut rounds);
        let written = outputs.write(&Results::new(self, plan, &brokers, &rounds, &ending));
        ending.and(written)
    }

    /// Adds to `rounds`, by broker and case. Each round visits every case, so that a drift in the
    /// machine's speed shows as spread and not as a difference between cases.
    fn measure(
        &self,
        plan: &Plan,
        brokers: &[Broker],
        rounds: &mut [Vec<Vec<Round>>],
    ) -> Result<()> {
        let is_interrupted = &*report::interruption()?;
        let (mut done, total) = (0, usize::from(self.rounds) * plan.cases.len() * brokers.len());
        let least = (self.warm_up() + self.seconds).as_secs_f64() * total as f64;
        eprintln!("measurements to take: {total}, in at least {least:.1} s");
        for _ in 0..self.rounds {
            for (index, case) in plan.cases.iter().enumerate() {
                for (broker, rounds) in brokers.iter().zip(&mut *rounds) {
                    let label = format!("{}, {}", broker.name, plan.label(case, 0));
                    let trial = Trial { study: self, uri: &broker.uri, case, is_interrupted };
                    let round = trial.run().with_context(|| label.clone())?;
                    done += 1;
                    eprintln!("[{done}/{total}] {label}: {}/s", figure(round.messages_per_second));
                    rounds[index].push(round);
                }
            }
        }
        Ok(())
    }
}

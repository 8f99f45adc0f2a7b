//! One case on one broker, once: from declaring its queue to deleting it.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use anyhow::{Result, ensure};

use super::{Case, Study, results::Round};
use crate::{
    client::{Client, Uri},
    gauge::own_cpu_time,
    load::{Load, Sample, Target},
    workload::Workload,
};

/// The longest that Ctrl-C or a blocked connection goes unnoticed under load.
const SLICE: Duration = Duration::from_millis(200);

pub struct Trial<'a> {
    pub study: &'a Study,
    pub uri: &'a Uri,
    pub case: &'a Case,
    pub is_interrupted: &'a AtomicBool,
}

impl Trial<'_> {
    pub fn run(&self) -> Result<Round> {
        let workload = self.case.route.workload(&self.case.traffic)?;
        let round = self.measure(&workload);
        if let Err(error) = self.delete(&workload) {
            let name = &workload.queues[0].name;
            eprintln!("the queue and exchange {name} may be left behind: {error:#}");
        }
        round
    }

    fn measure(&self, workload: &Workload) -> Result<Round> {
        let mut load = Load::start(workload, &Target::Broker(self.uri.clone()))?;
        self.run_for(&mut load, self.study.warm_up())?;
        let cpu_before = own_cpu_time();
        let sample = self.run_for(&mut load, self.study.seconds)?;
        let round = Round::new(&sample, own_cpu_time() - cpu_before);
        load.finish()?.check()?;
        load.admin.take().map(Client::close).transpose()?;
        Ok(round)
    }

    fn run_for(&self, load: &mut Load, duration: Duration) -> Result<Sample> {
        let mut total = Sample::default();
        while total.elapsed < duration {
            total.add(&load.run_for(SLICE.min(duration - total.elapsed))?);
            ensure!(!self.is_interrupted.load(Ordering::Relaxed), "interrupted");
            load.check_unblocked()?;
        }
        Ok(total)
    }

    /// Has a connection of its own, since the load's may be closed or blocked.
    fn delete(&self, workload: &Workload) -> Result<()> {
        let mut client = Client::open(self.uri, 1)?;
        client.delete_queue(&workload.queues[0].name)?;
        client.delete_exchange(&workload.exchange)?;
        client.close()
    }
}

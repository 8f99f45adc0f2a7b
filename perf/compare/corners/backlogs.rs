//! The corners that do one thing to many messages at once.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use leveret::wire::Method;

use super::Trial;
use crate::{
    client::Client,
    compare::{
        grid::Miss,
        measure::Speed,
        scenarios::{acking, direct},
    },
    load::Load,
    workload::{Consuming, Workload},
};

/// For each step: filling the queue, taking from it, and getting it all back.
const PATIENCE: Duration = Duration::from_secs(60);
/// LavinMQ gives a consumer no more, even without a prefetch.
const MOST_PER_CHANNEL: u64 = u16::MAX as u64;
const RECOUNT: Duration = Duration::from_millis(1);
/// A broker may answer first and tidy up later, which other traffic would notice.
const AFTERMATH: Duration = Duration::from_millis(300);

pub fn unacked(trial: &Trial<'_>) -> Result<Speed> {
    with_backlog(trial, false, |workload, admin| {
        let (queue, count) = (&workload.queues[0].name, trial.size as u64);
        let channels = (1..).find(|it| count % it == 0 && count / it <= MOST_PER_CHANNEL);
        let channels = channels.expect("one for each message would do");
        let each = count / channels;
        let take_all = |limit| {
            let consuming = Consuming { ack_every: u32::MAX, limit, ..acking(each as u16) };
            let (producers, consumers) = (Vec::new(), vec![vec![vec![0]; channels as usize]]);
            let workload = Workload { producers, consumers, consuming, ..workload.clone() };
            let mut load = Load::start(&workload, &trial.contender.target)?;
            ensure!(load.receive(count, PATIENCE)?, too_slow("deliver them"));
            Ok(load)
        };
        drop(take_all(None)?);
        expect_ready(admin, queue, count)?;
        take_all(Some(each))?.finish()?;
        expect_ready(admin, queue, 0)
    })
}

pub fn purge(trial: &Trial<'_>) -> Result<Speed> {
    with_backlog(trial, true, |workload, admin| {
        let queue = workload.queues[0].name.as_bytes();
        expect_dropped(admin.call(1, &Method::QueuePurge { queue, no_wait: false })?, trial.size)
    })
}

pub fn delete(trial: &Trial<'_>) -> Result<Speed> {
    with_backlog(trial, true, |workload, admin| {
        let (queue, no) = (workload.queues[0].name.as_bytes(), false);
        let delete = Method::QueueDelete { queue, if_unused: no, if_empty: no, no_wait: no };
        expect_dropped(admin.call(1, &delete)?, trial.size)
    })
}

/// Times `chore` on a queue that has been filled.
fn with_backlog(
    trial: &Trial<'_>,
    persistent: bool,
    chore: impl FnOnce(&Workload, &mut Client) -> Result<()>,
) -> Result<Speed> {
    let (count, mut workload) = (trial.size as u64, direct(100, 1, 1));
    let publishing = &mut workload.publishing;
    (publishing.persistent, publishing.limit) = (persistent, Some(count));
    (publishing.max_unconfirmed, workload.auto_delete) = (Some(5000), false);
    let filling = Workload { consumers: Vec::new(), ..workload.clone() };
    let mut load = Load::start(&filling, &trial.contender.target)?;
    let mut admin = load.admin.take().expect("it is a broker");
    let measure = || {
        ensure!(load.run_for(PATIENCE)?.confirmed == count, too_slow("take them in"));
        trial.contender.rest();
        let speed = trial.time(|| chore(&workload, &mut admin).map(|()| count))?;
        thread::sleep(AFTERMATH);
        Ok(speed)
    };
    let speed = { measure }();
    let removed = admin.remove(&workload);
    speed.and_then(|speed| removed.map(|()| speed))
}

fn expect_dropped(answer: Method<'_>, expected: usize) -> Result<()> {
    match answer {
        Method::QueuePurgeOk { message_count } | Method::QueueDeleteOk { message_count }
            if message_count as usize == expected =>
        {
            Ok(())
        }
        _ => bail!("it answered {answer:?} for {expected} messages"),
    }
}

fn expect_ready(admin: &mut Client, queue: &str, expected: u64) -> Result<()> {
    let began = Instant::now();
    while admin.count_ready(queue)? != expected {
        ensure!(began.elapsed() < PATIENCE, too_slow("settle them"));
        thread::sleep(RECOUNT);
    }
    Ok(())
}

fn too_slow(task: &str) -> Miss {
    Miss::TooSlow(format!("it did not {task} in {PATIENCE:?}"))
}

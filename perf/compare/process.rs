//! A broker that we started, with whatever processes it started in turn.

use std::{
    fs,
    os::unix::process::CommandExt,
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use rustix::{
    param::{clock_ticks_per_second, page_size},
    process::{Pid, Signal, kill_process_group},
};

const STOP_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Process(Child);

impl Process {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        command.process_group(0).spawn().map(Self).context("cannot run the command")
    }

    pub fn has_exited(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }

    pub fn cpu_time(&self) -> Duration {
        // utime and stime.
        let ticks = self.sum_of(&[14, 15]);
        Duration::from_secs_f64(ticks as f64 / clock_ticks_per_second() as f64)
    }

    pub fn resident_bytes(&self) -> u64 {
        self.sum_of(&[24]) * page_size() as u64
    }

    /// Adds up fields of `/proc/PID/stat`, numbered as in proc(5), over the process group.
    fn sum_of(&self, wanted: &[usize]) -> u64 {
        let of_process = |entry: fs::DirEntry| {
            let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
            let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
            let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
            let is_ours = field(5)? == u64::from(self.0.id());
            wanted.iter().filter(|_| is_ours).map(|&number| field(number)).sum::<Option<u64>>()
        };
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(of_process).sum()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let (group, asked) = (Pid::from_child(&self.0), Instant::now());
        // These fail only if nothing is left to stop.
        let _ = kill_process_group(group, Signal::TERM);
        while !(self.has_exited() && self.resident_bytes() == 0) {
            if asked.elapsed() > STOP_TIMEOUT {
                let _ = kill_process_group(group, Signal::KILL);
            }
            thread::sleep(Duration::from_millis(10));
        }
    }
}

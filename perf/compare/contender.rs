//! One of the brokers in a comparison.

use std::{
    env,
    fs::{self, File},
    net::{Ipv4Addr, TcpListener},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use super::process::Process;
use crate::{
    client::{Client, Uri},
    load::Target,
};

const START_TIMEOUT: Duration = Duration::from_secs(180);
/// A broker is at rest once it uses under a fifth of a core for this long.
const REST: Duration = Duration::from_millis(100);
const MOST_RESTS: usize = 30;
/// Some brokers derive further ports by adding to these, so they are picked from a low range.
const PORTS: std::ops::Range<u16> = 10_000..12_000;

/// The commands of the built-in contenders. `$0` is the folder that this program is in.
pub const LEVERET: &str = r#"exec "$0/leveret" --data-dir {dir} --amqp-listen 127.0.0.1:{amqp} \
    --http-listen 127.0.0.1:{http} --metrics-listen 127.0.0.1:{metrics}"#;
pub const RELAY: &str = r#"exec "$0/leveret-perf" relay {amqp}"#;

pub struct Contender {
    pub name: String,
    pub target: Target,
    /// `None` for a broker that was running already.
    pub started: Option<Started>,
}

pub struct Started {
    pub process: Process,
    /// From running its command to the first open connection.
    pub start_time: Duration,
    metrics_port: Option<u16>,
    _folder: TempDir,
}

impl Contender {
    /// `how` is a URI or a shell command.
    pub fn new(name: &str, how: &str) -> Result<Self> {
        if how.starts_with("amqp://") || how.starts_with("amqps://") {
            let uri: Uri = how.parse()?;
            Client::open(&uri, 0)?.close()?;
            return Ok(Self { name: name.into(), target: Target::Broker(uri), started: None });
        }
        let (folder, [amqp, http, metrics]) = (TempDir::new()?, free_ports()?);
        let log_path = folder.path().join("output");
        let (log, program) = (File::create(&log_path)?, env::current_exe()?);
        let script = (how.replace("{amqp}", &amqp.to_string()))
            .replace("{http}", &http.to_string())
            .replace("{metrics}", &metrics.to_string())
            .replace("{dir}", r#""$1""#);
        let mut command = Command::new("sh");
        command.args(["-c", &script]).args(program.parent()).arg(folder.path().join("data"));
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);

        let uri: Uri = format!("amqp://127.0.0.1:{amqp}").parse()?;
        let (began, mut process) = (Instant::now(), Process::spawn(&mut command)?);
        let answers = || match how {
            RELAY => Client::connect(&uri).and_then(|_first| Client::connect(&uri)).is_ok(),
            _ => Client::open(&uri, 0).and_then(Client::close).is_ok(),
        };
        while !answers() {
            if process.has_exited() || began.elapsed() > START_TIMEOUT {
                bail!(
                    "it did not open port {amqp}. Its output:\n{}",
                    fs::read_to_string(log_path)?
                );
            }
            thread::sleep(Duration::from_millis(1));
        }
        let (start_time, metrics_port) =
            (began.elapsed(), how.contains("{metrics}").then_some(metrics));
        Ok(Self {
            name: name.into(),
            target: if how == RELAY { Target::Relay(uri) } else { Target::Broker(uri) },
            started: Some(Started { process, start_time, metrics_port, _folder: folder }),
        })
    }

    pub fn cpu_time(&self) -> Option<Duration> {
        self.started.as_ref().map(|started| started.process.cpu_time())
    }

    pub fn uri(&self) -> &Uri {
        let (Target::Broker(uri) | Target::Relay(uri)) = &self.target;
        uri
    }

    /// What is timed next has the same core, and should not share it with this one's tidying up.
    pub fn rest(&self) {
        for _ in 0..MOST_RESTS {
            let Some(before) = self.cpu_time() else { return };
            thread::sleep(REST);
            if self.cpu_time().is_none_or(|now| now < before + REST / 5) {
                return;
            }
        }
    }

    /// How many messages have crossed between shards, and how many were delivered, if it says.
    pub fn crossings(&self) -> Option<(f64, f64)> {
        let url = format!("http://127.0.0.1:{}/metrics", self.started.as_ref()?.metrics_port?);
        let request = ureq::get(url).config().proxy(None).build();
        let page = request.call().ok()?.body_mut().read_to_string().ok()?;
        let total = |name| {
            let series = page.lines().filter(|line| line.starts_with(name));
            series
                .filter_map(|line| line.rsplit_once(' ')?.1.parse::<f64>().ok())
                .reduce(|a, b| a + b)
        };
        total("leveret_messages_crossed_total").zip(total("leveret_messages_delivered_total"))
    }
}

/// Three ports that are free, each with the one after it.
fn free_ports() -> Result<[u16; 3]> {
    let is_free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
    let mut starts = (0..100).map(|_| rand::random_range(PORTS));
    let first = starts.find(|&first| (first..first + 6).all(is_free)).context("no free port")?;
    Ok([first, first + 2, first + 4])
}

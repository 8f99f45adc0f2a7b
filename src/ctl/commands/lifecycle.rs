//! Starting, stopping and tuning the node.

use std::{
    thread,
    time::{Duration, Instant},
};

use clap::Subcommand;
use leveret::{config::parse_size, store::Folder};
use serde_json::{Value, json};

use super::Ctl;
use crate::{
    console::Answer,
    failure::{Exit, Result},
    target::Endpoint,
};

const STARTUP_TIMEOUT: Duration = Duration::from_secs(300);
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Command {
    /// Waits until the broker is running
    AwaitStartup,
    /// The same as await_startup; the process that it names is not looked at
    Wait {
        pid_file: Option<String>,
        #[arg(short = 'P', long)]
        pid: Option<u32>,
    },
    /// Closes all connections and takes no new ones, but leaves the process running
    StopApp,
    /// Undoes stop_app
    StartApp,
    /// Stops the broker's process, and waits for that
    #[command(alias = "stop")]
    Shutdown {
        // Init scripts give `stop` one. It is not looked at.
        #[arg(hide = true)]
        pid_file: Option<String>,
        #[arg(long = "no-wait")]
        no_wait: bool,
    },
    /// Sets the memory limit until the next restart: a FRACTION of the host's, or `absolute SIZE`
    SetVmMemoryHighWatermark {
        #[arg(required = true, num_args = 1..=2, allow_negative_numbers = true)]
        limit: Vec<String>,
    },
}

impl Command {
    pub fn awaits_broker(&self) -> bool {
        matches!(self, Self::AwaitStartup | Self::Wait { .. })
    }

    pub fn run(self, ctl: &Ctl) -> Result<Answer> {
        let Ctl { api, console, .. } = ctl;
        let post = |action| api.post(&["node", action], Vec::new()).send();
        match self {
            Self::AwaitStartup | Self::Wait { .. } => {
                let timeout = api.target.timeout_or(STARTUP_TIMEOUT);
                await_state(ctl, timeout, "start", |running| running == Some(true))?;
                api.check_node()?;
            }
            Self::StopApp => {
                console.banner(format!(
                    "Stopping rabbit application on node {} ...",
                    api.node_name()?
                ));
                post("stop-app")?;
            }
            Self::StartApp => {
                console.banner(format!("Starting node {} ...", api.node_name()?));
                post("start-app")?;
            }
            Self::Shutdown { no_wait, .. } => {
                let node = api.node()?;
                let (name, pid) = (node.name, node.os_pid);
                console.banner(format!("Shutting down RabbitMQ node {name} running at PID {pid}"));
                post("shutdown")?;
                if !no_wait {
                    console.banner(format!("Waiting for PID {pid} to terminate"));
                    let is_gone = |running: Option<bool>| running.is_none() && !holds_folder(ctl);
                    await_state(ctl, api.target.timeout(), "stop", is_gone)?;
                    console.banner(format!(
                        "RabbitMQ node {name} running at PID {pid} successfully shut down"
                    ));
                }
            }
            Self::SetVmMemoryHighWatermark { limit } => {
                let (body, shown) = memory_limit(&limit)?;
                console.banner(format!(
                    "Setting memory threshold on {} to {shown} ...",
                    api.node_name()?
                ));
                api.put(&["node", "memory-limit"], &body).send()?;
            }
        }
        Ok(Answer::Done)
    }
}

/// The socket goes before the process does, and until then no other broker can start there.
fn holds_folder(ctl: &Ctl) -> bool {
    matches!(&ctl.api.endpoint, Endpoint::Local(socket) if Folder::is_locked(&socket.folder))
}

/// `reached` is told whether the app runs, or `None` if the broker is not there.
fn await_state(
    ctl: &Ctl,
    timeout: Duration,
    verb: &str,
    reached: impl Fn(Option<bool>) -> bool,
) -> Result<()> {
    let deadline = Instant::now() + timeout;
    loop {
        let running = match ctl.api.node() {
            Ok(node) => Some(node.running),
            Err(failure) if failure.exit == Exit::Unavailable => None,
            Err(failure) => return Err(failure),
        };
        if reached(running) {
            return Ok(());
        }
        if Instant::now() >= deadline {
            let endpoint = &ctl.api.endpoint;
            let message = format!("the broker at {endpoint} did not {verb} within {timeout:?}");
            return Err(Exit::Timeout.because(message));
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// The request's body, and the limit as the banner gives it.
fn memory_limit(words: &[String]) -> Result<(Value, String)> {
    match words {
        [kind, size] if kind == "absolute" => {
            let bytes = parse_size(size).map_err(|_| Exit::BadData.because("Invalid units."))?;
            Ok((json!({ "absolute": bytes }), format!("{size} bytes")))
        }
        [word] if word != "absolute" => match word.parse() {
            Ok(fraction @ 0.0..=1.0_f64) => Ok((json!({ "relative": fraction }), word.clone())),
            _ => {
                Err(Exit::BadData.because("The threshold should be a fraction between 0.0 and 1.0"))
            }
        },
        _ => Err(Exit::Usage.because("give a fraction, or `absolute` and a size")),
    }
}

//! The process that the broker runs in: what is known of it, and how it is steered.

use std::{
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
    time::SystemTime,
};

use crossbeam_channel::Sender;
use mio::Waker;
use serde::{Deserialize, Serialize};
use tokio::sync::{self, oneshot};

use super::{Admin, Clustering};
use crate::shard::Pace;

#[derive(Clone, Debug)]
pub struct Listener {
    /// As RabbitMQ names it: `amqp`, `amqp/ssl`, `http`, `https`, `http/prometheus` or
    /// `clustering`.
    pub protocol: &'static str,
    pub address: SocketAddr,
}

/// In bytes, as of the last check.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Resources {
    pub memory_used: u64,
    pub memory_limit: u64,
    pub memory_alarm: bool,
    pub disk_free: u64,
    pub disk_free_limit: u64,
    pub disk_alarm: bool,
    /// Whether AMQP is switched off, by `stop_app`.
    pub is_app_stopped: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum MemoryLimit {
    /// A share of what the process may use.
    Relative(f64),
    Absolute(u64),
}

#[derive(Clone, Copy, Debug)]
pub enum Control {
    SetMemoryLimit(MemoryLimit),
    /// Closes every AMQP connection and listener.
    StopApp,
    StartApp,
    Shutdown,
    /// Stops, and starts again in the same process.
    Restart,
}

/// An error is a text for the operator.
pub type Done = oneshot::Sender<Result<(), String>>;

/// The way to the main thread.
pub type Controls = (Sender<(Control, Done)>, Waker);

pub struct Node {
    /// Such as `leveret@host`.
    pub name: String,
    /// Unless the global parameter `cluster_name` says otherwise.
    pub cluster_name: String,
    pub started: SystemTime,
    pub data_dir: PathBuf,
    pub listeners: Vec<Listener>,
    pub resources: Arc<Mutex<Resources>>,
    pub controls: Controls,
    pub clustering: Clustering,
    /// Locked until the shards have a change, so that all get changes in the same order.
    pub pace: sync::Mutex<Pace>,
}

impl Admin {
    /// Returns once every shard goes by the new settings. A failed `change` changes nothing.
    pub async fn change_pace<E>(
        &self,
        change: impl FnOnce(&mut Pace) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut current = self.node.pace.lock().await;
        let mut pace = *current;
        change(&mut pace)?;
        *current = pace;
        let settings = serde_json::Value::from_iter(crate::config::batching::list(&pace));
        tracing::info!(%settings, "batching changed by an operator");
        self.on_every_shard(move |shard| shard.set_pace(pace)).await;
        Ok(())
    }
}

impl Node {
    pub fn resources(&self) -> Resources {
        *self.resources.lock().expect("a panic ends the process")
    }

    /// How many file descriptors are open, and how many may be.
    pub fn descriptors(&self) -> (u64, u64) {
        // Newer kernels give the count as the folder's size, which saves listing it.
        let folder = "/proc/self/fd";
        let size = std::fs::metadata(folder).map(|it| it.len()).ok().filter(|&count| count > 0);
        let open = size.or_else(|| Some(std::fs::read_dir(folder).ok()?.count() as u64));
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
        (open.unwrap_or(0), limit.unwrap_or(u64::MAX))
    }

    /// Returns once it has taken effect or, for a shutdown, begun.
    pub async fn control(&self, control: Control) -> Result<(), String> {
        if let Control::StartApp = control {
            self.clustering.is_fresh.store(false, Relaxed);
        }
        let ((done, result), (controls, waker)) = (oneshot::channel(), &self.controls);
        // Once the broker is stopping nobody listens, which the missing answer tells.
        drop((controls.send((control, done)), waker.wake()));
        result.await.unwrap_or_else(|_| Err("the broker is stopping".into()))
    }
}

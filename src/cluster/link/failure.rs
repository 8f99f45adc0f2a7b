//! Why two nodes did not get to talk, and how often the log says so.

use std::{
    collections::HashMap,
    fmt, io,
    sync::Mutex,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::lock;

/// Peers try again several times a second.
const QUIET_TIME: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub enum Failure {
    Io(io::Error),
    WrongSecret,
    OtherVersion(u32),
    Refusing(Refusal),
    Refused(Refusal),
}

/// Why a node that knows the secret gets no link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    OtherCluster,
    Forgotten,
    SameId,
    NotReady,
    AlreadyLinked,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<tokio::time::error::Elapsed> for Failure {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::Io(io::Error::new(io::ErrorKind::TimedOut, "no answer in time"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Refusal::*;
        f.write_str(match self {
            Self::Io(error) => return error.fmt(f),
            Self::OtherVersion(version) => {
                return write!(f, "it speaks another version ({version}) of the cluster protocol");
            }
            Self::WrongSecret => {
                "its cluster secret differs from this node's; give all nodes the same cookie file \
                 or LEVERET_CLUSTER_SECRET"
            }
            Self::Refused(Forgotten) => "it says that this node is no longer a member",
            Self::Refusing(Forgotten) => "it is no longer a member",
            Self::Refused(refusal) | Self::Refusing(refusal) => match refusal {
                OtherCluster => "it belongs to another cluster",
                SameId => "it is this very node, or has a copy of its data folder",
                _ => "the link is not wanted now",
            },
        })
    }
}

impl std::error::Error for Failure {}

impl Failure {
    /// Whether it is part of the usual life of a cluster, or of a port that is checked.
    pub(super) fn is_routine(&self) -> bool {
        use Refusal::*;
        matches!(
            self,
            Self::Io(_)
                | Self::Refused(NotReady | AlreadyLinked)
                | Self::Refusing(NotReady | AlreadyLinked)
        )
    }
}

/// When each kind of failure was last logged.
#[derive(Default)]
pub(super) struct Complaints(Mutex<HashMap<String, Instant>>);

impl Complaints {
    pub fn log(&self, peer: &str, failure: &Failure) {
        if failure.is_routine() {
            return tracing::debug!(peer, "no link to a node: {failure}");
        }
        let mut logged = lock(&self.0);
        logged.retain(|_, at| at.elapsed() < QUIET_TIME);
        logged.entry(failure.to_string()).or_insert_with(|| {
            tracing::warn!(peer, "no link to a node: {failure}");
            Instant::now()
        });
    }
}

//! What a node keeps on disk about its own place in a cluster.

use serde::{Deserialize, Serialize};

use crate::{
    cluster::{link::Directory, raft::NOBODY},
    routing::NodeId,
    store::{
        Disk, Failure,
        failure::Doing,
        writer::{read_value, replace_value},
    },
};

pub(super) const FILE: &str = "identity";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Identity {
    /// Never used again once the data is gone, since Raft relies on a member's memory.
    pub me: NodeId,
    pub stage: Stage,
    /// `None` until the node has founded a cluster or been admitted to one.
    pub directory: Option<Directory>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Stage {
    Founding,
    Joining(Join),
    Member,
    Forgotten,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Join {
    /// Where members listen.
    pub addresses: Vec<String>,
    pub is_ram: bool,
}

pub(super) fn new_id() -> NodeId {
    rand::random_range(1..NOBODY)
}

impl Identity {
    pub fn founder(me: NodeId, address: &str) -> Self {
        let addresses = [(me, address.into())].into();
        let directory = Some(Directory { cluster: rand::random(), edition: 0, addresses });
        Self { me, stage: Stage::Founding, directory }
    }

    pub fn joiner(me: NodeId, join: Join) -> Self {
        Self { me, stage: Stage::Joining(join), directory: None }
    }

    pub fn load(disk: &dyn Disk) -> Result<Option<Self>, Failure> {
        load(disk, FILE)
    }

    pub fn save(&self, disk: &dyn Disk) -> Result<(), Failure> {
        replace_value(disk, FILE, self)
    }
}

/// `None` if there is no such file.
pub(super) fn load<T: serde::de::DeserializeOwned>(
    disk: &dyn Disk,
    file: &str,
) -> Result<Option<T>, Failure> {
    if !disk.list().doing("list", "the folder")?.iter().any(|name| name == file) {
        return Ok(None);
    }
    read_value(disk, file).map(Some).map_err(|failure| match failure {
        Failure::Damage(damage) => {
            Failure::Fatal(format!("{damage}; empty the data folder to start afresh"))
        }
        other => other,
    })
}

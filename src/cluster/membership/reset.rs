//! A reset is noted in the data folder and carried out by the next start, before anything is open.
//! A start that is cut short leaves the note, so nothing ever runs on half-wiped data.

use std::{fs, io::ErrorKind};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::identity::{self, Identity, Join};
use crate::{
    cluster::log,
    store::{Disk, Folder, names, writer::replace_value},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reset {
    /// Without it, the node is on its own afterwards.
    pub join: Option<Join>,
}

impl Reset {
    pub fn note(&self, folder: &Folder) -> Result<()> {
        Ok(replace_value(folder, names::RESET, self)?)
    }

    /// Does what was noted, if anything was. `address` is the node's, if it listens for peers.
    pub fn carry_out(folder: &Folder, address: Option<&str>) -> Result<bool> {
        let Some(Self { join }) = identity::load(folder, names::RESET)? else { return Ok(false) };
        tracing::warn!("resetting: deleting all definitions and messages of this node");
        wipe(folder, names::is_ours)?;
        let path = folder.path().join(names::CLUSTER);
        if path.exists() {
            let is_ours = |name: &str| names::is_ours(name) || is_of_cluster(name);
            wipe(&Folder::lock(&path)?, is_ours)?;
            match fs::remove_dir(&path) {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {}
                removed => removed?,
            }
        }
        let me = identity::new_id();
        let next = (join.map(|join| Identity::joiner(me, join)))
            .or_else(|| Some(Identity::founder(me, address?)));
        if let Some(identity) = next {
            identity.save(&Folder::lock(&path)?)?;
        }
        folder.remove(names::RESET)?;
        folder.sync_names()?;
        Ok(true)
    }
}

fn is_of_cluster(name: &str) -> bool {
    [identity::FILE, log::MANIFEST].iter().any(|it| name == *it || name == names::draft(it))
}

fn wipe(folder: &Folder, is_unwanted: impl Fn(&str) -> bool) -> Result<()> {
    let names = folder.list()?;
    names.iter().filter(|name| is_unwanted(name)).try_for_each(|name| folder.remove(name))?;
    Ok(folder.sync_names()?)
}

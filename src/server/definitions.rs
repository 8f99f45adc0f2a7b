//! The definitions that are imported at every start.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::{admin::Admin, http::api};

/// Files with their contents. They are read early, so that a wrong path or a malformed file stops
/// the start before the data folder is touched.
pub(super) struct Definitions(Vec<(PathBuf, Vec<u8>)>);

impl Definitions {
    pub fn read(path: Option<&Path>) -> Result<Self> {
        let cannot_read = |path: &Path| format!("load_definitions: cannot read {}", path.display());
        let files = match path {
            Some(folder) if folder.is_dir() => json_files(folder).context(cannot_read(folder))?,
            file => file.map(Path::to_owned).into_iter().collect(),
        };
        let read = |file: PathBuf| {
            let contents = fs::read(&file).context(cannot_read(&file))?;
            api::check_form(&contents).context(cannot_import(&file))?;
            Ok((file, contents))
        };
        files.into_iter().map(read).collect::<Result<_>>().map(Self)
    }

    pub fn import(&self, admin: &Admin) -> Result<()> {
        // When a whole cluster restarts, the nodes that complete the majority import them.
        let is_alone = admin.cluster().is_some_and(|it| it.broker.check_majority().is_err());
        if is_alone && !self.0.is_empty() {
            tracing::warn!("not importing definitions, since this node reaches no majority");
            return Ok(());
        }
        for (file, contents) in &self.0 {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
            (runtime.block_on(api::import(admin, contents))).context(cannot_import(file))?;
            tracing::info!(file = %file.display(), "imported definitions");
        }
        Ok(())
    }
}

fn cannot_import(file: &Path) -> String {
    format!("cannot import {}", file.display())
}

/// In order of name, so that a later file can rely on an earlier one.
fn json_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = folder.read_dir()?.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>()?;
    // Editors and macOS leave hidden files beside the real ones.
    let is_hidden =
        |file: &Path| file.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"."));
    files.retain(|file| file.extension().is_some_and(|it| it == "json") && !is_hidden(file));
    files.sort();
    Ok(files)
}

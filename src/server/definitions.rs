//! The definitions that are imported at every start.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::{admin::Admin, http::api};

/// Files with their contents. They are read early, so that a wrong path stops the start before
/// the data folder is touched.
pub(super) struct Definitions(Vec<(PathBuf, Vec<u8>)>);

impl Definitions {
    pub fn read(path: Option<&Path>) -> Result<Self> {
        let cannot_read = |path: &Path| format!("load_definitions: cannot read {}", path.display());
        let files = match path {
            Some(folder) if folder.is_dir() => json_files(folder).context(cannot_read(folder))?,
            file => file.map(Path::to_owned).into_iter().collect(),
        };
        let read = |file: PathBuf| {
            fs::read(&file).context(cannot_read(&file)).map(|contents| (file, contents))
        };
        files.into_iter().map(read).collect::<Result<_>>().map(Self)
    }

    pub fn import(self, admin: &Admin) -> Result<()> {
        for (file, contents) in self.0 {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
            (runtime.block_on(api::import(admin, &contents)))
                .with_context(|| format!("cannot import {}", file.display()))?;
            tracing::info!(file = %file.display(), "imported definitions");
        }
        Ok(())
    }
}

/// In order of name, so that a later file can rely on an earlier one.
fn json_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = folder.read_dir()?.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|it| it == "json"));
    files.sort();
    Ok(files)
}

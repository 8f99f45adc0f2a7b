//! Definitions files.

use std::{
    fs::{self, OpenOptions},
    io::{self, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use clap::{Args, Subcommand};

use super::Ctl;
use crate::{
    console::Answer,
    failure::{Exit, Result},
};

const STANDARD_STREAM: &str = "-";

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Command {
    /// Writes all definitions to a file, or to standard output for `-`
    ExportDefinitions {
        file: PathBuf,
        #[command(flatten)]
        format: Format,
    },
    /// Applies the definitions in a file, or on standard input
    ImportDefinitions {
        #[arg(default_value = STANDARD_STREAM)]
        file: PathBuf,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(Args)]
pub struct Format {
    #[arg(long, value_parser = ["json"], ignore_case = true, hide = true)]
    format: Option<String>,
}

impl Command {
    pub fn run(self, ctl: &Ctl) -> Result<Answer> {
        match self {
            Self::ExportDefinitions { file, .. } => export(ctl, &file),
            Self::ImportDefinitions { file, .. } => import(ctl, &file),
        }
    }
}

fn export(Ctl { api, console, .. }: &Ctl, file: &Path) -> Result<Answer> {
    let mut definitions = api.get(&["definitions"]).send()?;
    definitions.push(b'\n');
    if file == STANDARD_STREAM {
        return Ok(Answer::Document(definitions));
    }
    let name = file.display();
    console.banner(format!("Exporting definitions in JSON to a file at \"{name}\" ..."));
    // Private, because it holds password hashes.
    (OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(file))
        .and_then(|mut file| file.write_all(&definitions))
        .map_err(|error| Exit::BadData.because(format_args!("cannot write {name}: {error}")))?;
    Ok(Answer::Done)
}

fn import(Ctl { api, console, .. }: &Ctl, file: &Path) -> Result<Answer> {
    let name = file.display();
    let definitions = if file == STANDARD_STREAM {
        console.banner("Importing definitions in JSON from standard input ...");
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).map(|_| bytes)
    } else {
        console.banner(format!("Importing definitions in JSON from a file at \"{name}\" ..."));
        fs::read(file)
    };
    let definitions = definitions
        .map_err(|error| Exit::BadData.because(format_args!("cannot read {name}: {error}")))?;
    api.post(&["definitions"], definitions).send()?;
    Ok(Answer::Done)
}

//! Writes results wherever the flags ask for them.

mod bars;
mod csv;
mod html;
mod plot;
mod scale;
mod summary;

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Args;

use super::results::Results;

#[derive(Args)]
pub struct Destinations {
    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
    /// Also write a row for each case and broker to this file
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Also write a report with charts, as one file that needs no network
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

/// Opened before the load, so that a wrong path does not cost a long run.
pub struct Outputs {
    json: bool,
    csv: Option<File>,
    html: Option<File>,
}

impl Outputs {
    pub fn open(Destinations { json, csv, html }: &Destinations) -> Result<Self> {
        let create = |path: &Path| {
            File::create(path).with_context(|| format!("cannot write {}", path.display()))
        };
        Ok(Self {
            json: *json,
            csv: csv.as_deref().map(create).transpose()?,
            html: html.as_deref().map(create).transpose()?,
        })
    }

    /// Tries each, even if another fails.
    pub fn write(self, results: &Results) -> Result<()> {
        let csv = self.csv.map_or(Ok(()), |file| csv::write(results, file));
        let html =
            self.html.map_or(Ok(()), |mut file| file.write_all(html::page(results).0.as_bytes()));
        match self.json {
            true => writeln!(io::stdout(), "{:#}", serde_json::json!(results))?,
            false => summary::print(results, &mut io::stdout())?,
        }
        csv.context("cannot write the CSV")?;
        html.context("cannot write the report")
    }
}

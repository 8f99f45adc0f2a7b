//! The results for a spreadsheet, with numbers in full.

use std::io::Write;

use anyhow::Result;

use crate::study::results::{PERCENTILES, Results};

const RATES: [&str; 3] = ["messages_per_second", "slowest_per_second", "fastest_per_second"];
const REST: [&str; 4] = ["rounds", "load_busy", "generator_limited", "knee"];

pub fn write(results: &Results, out: impl Write) -> Result<()> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(out);
    let mut titles = vec!["broker".to_owned()];
    titles.extend(results.axes.iter().map(|axis| axis.replace('-', "_")));
    titles.extend(RATES.map(String::from));
    titles.extend(PERCENTILES.map(|(name, _)| format!("{name}_micros")));
    titles.extend(REST.map(String::from));
    writer.write_record(titles)?;
    for (series, it) in results.points() {
        writer.serialize((
            as_text(&series.broker),
            &it.values,
            [it.messages_per_second, it.slowest_per_second, it.fastest_per_second],
            PERCENTILES.map(|(name, _)| it.latency(name)),
            (it.rounds.len(), it.load_busy, it.generator_limited, it.knee),
        ))?;
    }
    Ok(writer.flush()?)
}

/// A spreadsheet would run a cell that starts like a formula.
fn as_text(text: &str) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text.into()
    }
}

//! Figures and Markdown tables.

use std::io::{self, Write};

pub fn cell(value: Option<f64>) -> String {
    value.map_or(String::new(), figure)
}

/// About three significant digits.
pub fn figure(value: f64) -> String {
    match value {
        // From a broker that used less than one tick of CPU time.
        f64::INFINITY => "∞".into(),
        1e6.. => figure(value / 1e6) + "M",
        1e4.. => figure(value / 1e3) + "k",
        100.0.. => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

/// The first `labels` columns are text, and the rest numbers.
pub fn table(
    titles: &[&str],
    rows: &[Vec<String>],
    labels: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    let titles: Vec<_> = titles.iter().map(|&title| title.to_owned()).collect();
    let width = |at: usize| rows.iter().chain([&titles]).map(|row| row[at].chars().count()).max();
    let widths: Vec<_> = (0..titles.len()).filter_map(width).collect();
    let rule =
        |(at, width): (usize, &usize)| "-".repeat(width - 1) + if at < labels { "-" } else { ":" };
    let rule = widths.iter().enumerate().map(rule).collect();
    for row in [&titles, &rule].into_iter().chain(rows) {
        for (at, (cell, &width)) in row.iter().zip(&widths).enumerate() {
            match at < labels {
                true => write!(out, "| {cell:<width$} ")?,
                false => write!(out, "| {cell:>width$} ")?,
            }
        }
        writeln!(out, "|")?;
    }
    Ok(())
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

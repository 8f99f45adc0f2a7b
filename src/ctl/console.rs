//! Banners, answers and complaints, in the format that was asked for.

use std::{
    fmt::{Display, Write as _},
    io::{ErrorKind, Write, stderr, stdout},
};

use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use crate::{
    failure::{Exit, Failure, Result},
    table::Table,
};

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Output")]
pub struct Console {
    /// Leave out banners
    #[arg(short, long, global = true)]
    quiet: bool,

    /// Leave out banners and table headers
    #[arg(short, long, global = true)]
    silent: bool,

    /// Leave out table headers
    #[arg(long, global = true)]
    no_table_headers: bool,

    // They are there anyway.
    #[arg(long, global = true, hide = true)]
    table_headers: bool,

    #[arg(long, global = true, value_enum, default_value_t)]
    formatter: Format,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Format {
    #[default]
    Table,
    #[value(alias = "pretty-table")]
    PrettyTable,
    Json,
    Csv,
}

pub enum Answer {
    Done,
    Table(Table),
    /// Lines for people, and the same facts for programs.
    Report(Vec<String>, Value),
    /// Printed as it is, in every format.
    Document(Vec<u8>),
}

impl Answer {
    pub fn message(text: impl Display) -> Self {
        let text = text.to_string();
        Self::Report(vec![text.clone()], json!({ "result": "ok", "message": text }))
    }

    pub fn value(text: String) -> Self {
        Self::Report(vec![text.clone()], json!({ "result": "ok", "value": text }))
    }
}

impl Console {
    pub fn banner(self, text: impl Display) {
        if !self.quiet && !self.silent && !matches!(self.formatter, Format::Json | Format::Csv) {
            // The command must run even if nobody reads about it.
            let _ = writeln!(stdout(), "{}", printable(&text.to_string()));
        }
    }

    pub fn show(self, answer: Answer, node_name: impl FnOnce() -> Result<String>) -> Result<()> {
        let headers = !self.silent && !self.no_table_headers;
        let lines = match (answer, self.formatter) {
            (Answer::Document(bytes), _) => return print(&bytes),
            (Answer::Done, Format::Json) => {
                vec![json!({ "node": node_name()?, "result": "ok" }).to_string()]
            }
            (Answer::Done, _) => Vec::new(),
            (Answer::Report(_, facts), Format::Json) => vec![facts.to_string()],
            (Answer::Report(lines, _), _) => lines.iter().map(|line| printable(line)).collect(),
            (Answer::Table(table), Format::Table) => table.tab_separated(headers),
            (Answer::Table(table), Format::PrettyTable) => table.boxed(headers),
            (Answer::Table(table), Format::Json) => table.json(),
            (Answer::Table(table), Format::Csv) => table.csv(headers),
        };
        print(lines.into_iter().map(|line| line + "\n").collect::<String>().as_bytes())
    }

    pub fn complain(self, Failure { message, .. }: &Failure) {
        let text = match self.formatter {
            Format::Json => json!({ "result": "error", "message": message }).to_string(),
            _ => format!("Error:\n{}", Vec::from_iter(message.lines().map(printable)).join("\n")),
        };
        // The exit code still tells of the failure.
        let _ = writeln!(stderr(), "{text}");
    }
}

fn print(bytes: &[u8]) -> Result<()> {
    match stdout().write_all(bytes).and_then(|()| stdout().flush()) {
        // A reader such as `head` has seen all that it wants.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Exit::Io.because(format_args!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes control characters in octal, so that a client's choice of name can neither forge a row
/// nor command the terminal.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            write!(printable, "\\{:03o}", u32::from(character)).expect("strings take any write");
        } else {
            printable.push(character);
        }
    }
    printable
}

//! The batching settings.

use clap::Subcommand;
use leveret::{config::batching, shard::Pace};
use serde_json::{Map, Value, json};

use super::Ctl;
use crate::{
    columns::Columns,
    console::Answer,
    failure::{Exit, Result},
    table::Table,
};

const PATH: &[&str] = &["node", "batching"];
const COLUMNS: Columns = Columns { default: "key value", others: "", special: &[] };

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Command {
    /// Lists the batching settings
    ListBatching,
    /// Changes batching settings until the next restart, all or none
    SetBatching {
        /// Pairs of a key and its value, as in the configuration file
        #[arg(required = true, num_args = 2.., value_names = ["KEY", "VALUE"])]
        #[arg(allow_negative_numbers = true)]
        words: Vec<String>,
    },
}

impl Command {
    pub fn run(self, Ctl { api, console, .. }: &Ctl) -> Result<Answer> {
        match self {
            Self::ListBatching => {
                console.banner("Listing batching settings ...");
                let settings: Map<String, Value> = api.get(PATH).json()?;
                let row = |(key, value)| json!({ "key": key, "value": value });
                let objects = settings.into_iter().map(row).collect();
                Ok(Answer::Table(Table { columns: COLUMNS.select(&[])?, objects }))
            }
            Self::SetBatching { words } => {
                let changes = changes(&words)?;
                console.banner(format!("Setting batching on {} ...", api.node_name()?));
                api.put(PATH, &changes).send()?;
                Ok(Answer::Done)
            }
        }
    }
}

/// The request's body. It is checked here too, so that a bad value has its own exit code.
fn changes(words: &[String]) -> Result<Value> {
    let (pairs, rest) = words.as_chunks();
    if let [key] = rest {
        return Err(Exit::Usage.because(format_args!("{key} has no value")));
    }
    let check = |[key, value]: &[String; 2]| {
        batching::set(&mut Pace::default(), key, value)
            .map(|()| (key.clone(), value.clone()))
            .map_err(|error| Exit::BadData.because(format_args!("{error:#}")))
    };
    pairs.iter().map(check).collect()
}

//! Exchanges and bindings.

use clap::Subcommand;

use super::{Ctl, Selection};
use crate::{
    columns::{Columns, Style},
    console::Answer,
    failure::Result,
};

const EXCHANGES: Columns = Columns {
    default: "name type",
    others: "arguments auto_delete durable internal policy",
    special: &[("arguments", "arguments", Style::Fields)],
};

const BINDINGS: Columns = Columns {
    default: "source_name source_kind destination_name destination_kind routing_key arguments",
    others: "",
    special: &[
        ("source_name", "source", Style::Plain),
        ("source_kind", "source", Style::Constant("exchange")),
        ("destination_name", "destination", Style::Plain),
        ("destination_kind", "destination_type", Style::Plain),
        ("arguments", "arguments", Style::Fields),
    ],
};

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Command {
    /// Lists a vhost's exchanges
    ListExchanges(Selection),
    /// Lists a vhost's bindings
    ListBindings(Selection),
}

impl Command {
    pub fn run(self, ctl: &Ctl) -> Result<Answer> {
        let Ctl { console, vhost, .. } = ctl;
        match self {
            Self::ListExchanges(selection) => {
                let columns = EXCHANGES.select(&selection.columns)?;
                console.banner(format!("Listing exchanges for vhost {vhost} ..."));
                ctl.list(&["exchanges", vhost], columns)
            }
            Self::ListBindings(selection) => {
                let columns = BINDINGS.select(&selection.columns)?;
                console.banner(format!("Listing bindings for vhost {vhost}..."));
                ctl.list(&["bindings", vhost], columns)
            }
        }
    }
}

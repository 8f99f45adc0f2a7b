//! Virtual hosts.

use clap::{Args, Subcommand};
use serde_json::{Map, Value};

use super::{Ctl, Selection};
use crate::{
    columns::{Columns, Style},
    console::Answer,
    failure::{Exit, Result},
};

const VHOSTS: Columns = Columns {
    default: "name",
    others: "cluster_state default_queue_type description metadata tags tracing",
    special: &[("tags", "tags", Style::Tags)],
};

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Command {
    /// Lists virtual hosts
    ListVhosts(Selection),
    /// Adds a virtual host, unless it exists
    AddVhost(Vhost),
    /// Changes a virtual host's description, tags or default queue type
    UpdateVhostMetadata(Vhost),
    /// Deletes a virtual host with all that is in it
    DeleteVhost { name: String },
}

#[derive(Args)]
pub struct Vhost {
    name: String,
    #[arg(short, long)]
    description: Option<String>,
    /// Separated by commas
    #[arg(long)]
    tags: Option<String>,
    /// For queues that are declared without a type
    #[arg(long, value_name = "TYPE")]
    default_queue_type: Option<String>,
}

impl Command {
    pub fn run(self, ctl: &Ctl) -> Result<Answer> {
        let Ctl { api, console, .. } = ctl;
        match self {
            Self::ListVhosts(selection) => {
                let columns = VHOSTS.select(&selection.columns)?;
                console.banner("Listing vhosts ...");
                return ctl.list(&["vhosts"], columns);
            }
            Self::AddVhost(vhost) => {
                console.banner(format!("Adding vhost \"{}\" ...", vhost.name));
                if !ctl.has_vhost(&vhost.name)? {
                    vhost.put(ctl, &Value::Null)?;
                }
            }
            Self::UpdateVhostMetadata(vhost) => {
                console.banner(format!("Updating metadata of vhost \"{}\" ...", vhost.name));
                ctl.require_vhost(&vhost.name, Exit::BadData)?;
                vhost.put(ctl, &api.get(&["vhosts", &vhost.name]).json()?)?;
            }
            Self::DeleteVhost { name } => {
                console.banner(format!("Deleting vhost \"{name}\" ..."));
                ctl.require_vhost(&name, Exit::BadData)?;
                api.delete(&["vhosts", &name]).send()?;
            }
        }
        Ok(Answer::Done)
    }
}

impl Vhost {
    /// What the flags leave unsaid is taken from `old`.
    fn put(&self, ctl: &Ctl, old: &Value) -> Result<()> {
        let flags = [
            ("description", &self.description),
            ("tags", &self.tags),
            ("default_queue_type", &self.default_queue_type),
        ];
        let fields = flags.into_iter().filter_map(|(field, flag)| {
            let value = flag.clone().map(Value::from).or_else(|| old.get(field).cloned())?;
            Some((field.to_owned(), value))
        });
        ctl.api.put(&["vhosts", &self.name], &Map::from_iter(fields).into()).send().map(drop)
    }
}

//! The commands, a file for each subject. Their banners and exit codes are `rabbitmqctl`'s, with
//! all their irregularities, because scripts match on them.

mod batching;
mod cluster;
mod connections;
mod definitions;
mod latency;
mod lifecycle;
mod limits;
mod permissions;
mod plugins;
mod policies;
mod probes;
mod queues;
mod replicas;
mod routing;
mod status;
mod users;
mod vhosts;

use clap::{Args, Subcommand};
use serde_json::{Map, Value};

use crate::{
    api::Api,
    columns::{Column, Columns},
    console::{Answer, Console},
    failure::{Exit, Result},
    table::Table,
};

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Status(status::Command),
    #[command(flatten)]
    Queues(queues::Command),
    #[command(flatten)]
    Replicas(replicas::Command),
    #[command(flatten)]
    Latency(latency::Command),
    #[command(flatten)]
    Routing(routing::Command),
    #[command(flatten)]
    Connections(connections::Command),
    #[command(flatten)]
    Users(users::Command),
    #[command(flatten)]
    Vhosts(vhosts::Command),
    #[command(flatten)]
    Permissions(permissions::Command),
    #[command(flatten)]
    Policies(policies::Command),
    #[command(flatten)]
    Limits(limits::Command),
    #[command(flatten)]
    Definitions(definitions::Command),
    #[command(flatten)]
    Lifecycle(lifecycle::Command),
    #[command(flatten)]
    Cluster(cluster::Command),
    #[command(flatten)]
    Batching(batching::Command),
    #[command(flatten)]
    Probes(probes::Command),
    #[command(flatten)]
    Plugins(plugins::Command),
}

impl Command {
    pub fn run(self, ctl: &Ctl) -> Result<Answer> {
        if !matches!(&self, Self::Lifecycle(command) if command.awaits_broker()) {
            ctl.api.check_node()?;
        }
        match self {
            Self::Status(command) => command.run(ctl),
            Self::Queues(command) => command.run(ctl),
            Self::Replicas(command) => command.run(ctl),
            Self::Latency(command) => command.run(ctl),
            Self::Routing(command) => command.run(ctl),
            Self::Connections(command) => command.run(ctl),
            Self::Users(command) => command.run(ctl),
            Self::Vhosts(command) => command.run(ctl),
            Self::Permissions(command) => command.run(ctl),
            Self::Policies(command) => command.run(ctl),
            Self::Limits(command) => command.run(ctl),
            Self::Definitions(command) => command.run(ctl),
            Self::Lifecycle(command) => command.run(ctl),
            Self::Cluster(command) => command.run(ctl),
            Self::Batching(command) => command.run(ctl),
            Self::Probes(command) => command.run(ctl),
            Self::Plugins(command) => command.run(ctl),
        }
    }
}

#[derive(Args)]
pub struct Selection {
    /// The columns to show; a wrong name lists the right ones
    #[arg(value_name = "COLUMN")]
    columns: Vec<String>,
}

/// What every command works with.
pub struct Ctl {
    pub api: Api,
    pub console: Console,
    pub vhost: String,
}

impl Ctl {
    /// As for `rabbitmqctl`, a vhost that does not exist has no objects.
    fn list(&self, path: &[&str], columns: Vec<Column>) -> Result<Answer> {
        self.list_where(path, columns, &[], |_| true)
    }

    /// `is_shown` may look at the `further` fields.
    fn list_where(
        &self,
        path: &[&str],
        columns: Vec<Column>,
        further: &[&str],
        is_shown: impl Fn(&Value) -> bool,
    ) -> Result<Answer> {
        let fields = [&Vec::from_iter(columns.iter().map(Column::field)), further].concat();
        let all: Vec<_> = self.api.get(path).columns(&fields).try_json()?.unwrap_or_default();
        Ok(Answer::Table(Table { columns, objects: all.into_iter().filter(is_shown).collect() }))
    }

    fn list_defaults(&self, path: &[&str], columns: &Columns) -> Result<Answer> {
        self.list(path, columns.select(&[])?)
    }

    fn has_vhost(&self, name: &str) -> Result<bool> {
        Ok(self.api.get(&["vhosts", name]).columns(&["name"]).try_send()?.is_some())
    }

    fn require_vhost(&self, name: &str, exit: Exit) -> Result<()> {
        let missing = || exit.because(format_args!("Virtual host '{name}' does not exist"));
        self.has_vhost(name)?.then_some(()).ok_or_else(missing)
    }

    fn require_user(&self, name: &str, exit: Exit) -> Result<Value> {
        let missing = || exit.because(format_args!("User \"{name}\" does not exist"));
        self.api.get(&["users", name]).try_json()?.ok_or_else(missing)
    }
}

fn parse_object(json: &str) -> Result<Map<String, Value>> {
    serde_json::from_str(json).map_err(|error| {
        Exit::Unavailable.because(format_args!("Could not parse JSON document: {error}"))
    })
}

/// The text of a field that the API always sends.
fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object[field].as_str().unwrap_or_default()
}

//! The commands of `rabbitmq-plugins`. They need no broker, since images run them at build time.

use clap::{Args, Subcommand};
use leveret::connection::Pattern;
use serde_json::json;

use super::Ctl;
use crate::{
    console::Answer,
    failure::{Exit, Result},
};

const BUILT_IN: [&str; 7] = [
    "rabbitmq_auth_mechanism_ssl",
    "rabbitmq_consistent_hash_exchange",
    "rabbitmq_delayed_message_exchange",
    "rabbitmq_management",
    "rabbitmq_management_agent",
    "rabbitmq_prometheus",
    "rabbitmq_web_dispatch",
];

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Command {
    /// Succeeds for the RabbitMQ plugins that are built in
    Enable(Plugins),
    /// The same, with the exit code of a check
    IsEnabled(Plugins),
    /// Lists the RabbitMQ plugins that are built in
    List {
        /// A regular expression for the names
        #[arg(default_value = ".*")]
        pattern: String,
        /// Only the names
        #[arg(short, long)]
        minimal: bool,
        // They all are.
        #[arg(short, short_alias = 'E', long, alias = "implicitly-enabled", hide = true)]
        enabled: bool,
    },
}

#[derive(Args)]
pub struct Plugins {
    #[arg(required = true, value_name = "PLUGIN")]
    names: Vec<String>,
    #[arg(long, alias = "online", hide = true)]
    offline: bool,
}

impl Command {
    pub fn run(self, ctl: &Ctl) -> Result<Answer> {
        match self {
            Self::Enable(plugins) => confirm(&plugins.names, Exit::Software),
            Self::IsEnabled(plugins) => confirm(&plugins.names, Exit::Unavailable),
            Self::List { pattern, minimal, .. } => {
                ctl.console.banner(format!("Listing plugins with pattern \"{pattern}\" ..."));
                let pattern = Pattern::new(&pattern).map_err(|_| {
                    Exit::BadData.because("the pattern is not a regular expression")
                })?;
                let names = || BUILT_IN.into_iter().filter(|name| pattern.permits(name.as_bytes()));
                let version = env!("CARGO_PKG_VERSION");
                let line = |name: &str| match minimal {
                    true => name.to_owned(),
                    false => format!("[E*] {name:33} {version}"),
                };
                let facts: Vec<_> = names()
                    .map(|name| json!({ "name": name, "version": version, "enabled": "enabled" }))
                    .collect();
                Ok(Answer::Report(names().map(line).collect(), json!({ "plugins": facts })))
            }
        }
    }
}

fn confirm(names: &[String], exit: Exit) -> Result<Answer> {
    // Some guides spell the names with hyphens.
    let names: Vec<_> = names.iter().map(|name| name.replace('-', "_")).collect();
    if let Some(name) = names.iter().find(|name| !BUILT_IN.contains(&name.as_str())) {
        return Err(
            exit.because(format_args!("Leveret loads no plugins, and {name} is not built in"))
        );
    }
    let lines = names.iter().map(|name| format!("Plugin {name} is built in, and always enabled."));
    Ok(Answer::Report(lines.collect(), json!({ "result": "ok", "enabled": names })))
}

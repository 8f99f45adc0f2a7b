//! Limits on a vhost's connections and queues, and on a user's connections and channels.

use clap::Subcommand;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Ctl, parse_object};
use crate::{
    columns::{Columns, Style},
    console::Answer,
    failure::{Exit, Result},
};

const VHOST: &str = "vhost-limits";
const USER: &str = "user-limits";

type Limits = Map<String, Value>;

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
#[allow(clippy::enum_variant_names, reason = "they are the names of the commands")]
pub enum Command {
    /// Shows a vhost's limits
    ListVhostLimits {
        /// Those of all vhosts
        #[arg(long)]
        global: bool,
    },
    /// Replaces a vhost's limits, as in '{"max-connections":100,"max-queues":500}'
    SetVhostLimits { definition: String },
    /// Lifts a vhost's limits
    ClearVhostLimits,
    /// Shows a user's limits
    ListUserLimits {
        #[arg(long, default_value = "guest")]
        user: String,
        /// Those of all users
        #[arg(long)]
        global: bool,
    },
    /// Sets limits on a user, as in '{"max-connections":10,"max-channels":100}'
    SetUserLimits { user: String, definition: String },
    /// Lifts one of a user's limits, or `all`
    ClearUserLimits { user: String, limit: String },
}

impl Command {
    pub fn run(self, ctl: &Ctl) -> Result<Answer> {
        let Ctl { console, vhost, .. } = ctl;
        match self {
            Self::ListVhostLimits { global: true } => {
                console.banner("Listing limits for all vhosts ...");
                return list_all(ctl, VHOST, "vhost limits");
            }
            Self::ListUserLimits { global: true, .. } => {
                console.banner("Listing limits for all users ...");
                return list_all(ctl, USER, "user limits");
            }
            Self::ListVhostLimits { .. } => {
                console.banner(format!("Listing limits for vhost \"{vhost}\" ..."));
                return Ok(Answer::value(json!(current(ctl, VHOST, vhost)?).to_string()));
            }
            Self::ListUserLimits { user, .. } => {
                console.banner(format!("Listing limits for user \"{user}\" ..."));
                ctl.require_user(&user, Exit::NoUser)?;
                return Ok(Answer::value(json!(current(ctl, USER, &user)?).to_string()));
            }
            Self::SetVhostLimits { definition } => {
                console.banner(format!(
                    "Setting vhost limits to \"{definition}\" for vhost \"{vhost}\" ..."
                ));
                let limits = parse_object(&definition)?;
                ctl.require_vhost(vhost, Exit::BadData)?;
                set(ctl, VHOST, vhost, &limits)?;
                clear(ctl, VHOST, vhost, |name| !limits.contains_key(name))?;
            }
            Self::SetUserLimits { user, definition } => {
                console.banner(format!(
                    "Setting user limits to \"{definition}\" for user \"{user}\" ..."
                ));
                ctl.require_user(&user, Exit::NoUser)?;
                set(ctl, USER, &user, &parse_object(&definition)?)?;
            }
            Self::ClearVhostLimits => {
                console.banner(format!("Clearing vhost \"{vhost}\" limits ..."));
                clear(ctl, VHOST, vhost, |_| true)?;
            }
            Self::ClearUserLimits { user, limit } => {
                let all = limit == "all";
                let which = if all { "all limits".into() } else { format!("\"{limit}\" limit") };
                console.banner(format!("Clearing {which} for user \"{user}\" ..."));
                ctl.require_user(&user, Exit::NoUser)?;
                clear(ctl, USER, &user, |name| all || name == limit)?;
            }
        }
        Ok(Answer::Done)
    }
}

fn list_all(ctl: &Ctl, collection: &str, default: &'static str) -> Result<Answer> {
    let special = &[("limits", "value", Style::Document)];
    ctl.list_defaults(&[collection], &Columns { default, others: "", special })
}

fn current(ctl: &Ctl, collection: &str, owner: &str) -> Result<Limits> {
    #[derive(Deserialize)]
    struct Entry {
        value: Limits,
    }
    let entries: Vec<Entry> = ctl.api.get(&[collection, owner]).try_json()?.unwrap_or_default();
    let mut limits: Limits = entries.into_iter().flat_map(|entry| entry.value).collect();
    limits.sort_keys();
    Ok(limits)
}

fn set(ctl: &Ctl, collection: &str, owner: &str, limits: &Limits) -> Result<()> {
    limits.iter().try_for_each(|(name, value)| {
        ctl.api.put(&[collection, owner, name], &json!({ "value": value })).send().map(drop)
    })
}

fn clear(ctl: &Ctl, collection: &str, owner: &str, chosen: impl Fn(&str) -> bool) -> Result<()> {
    (current(ctl, collection, owner)?.keys().filter(|name| chosen(name)))
        .try_for_each(|name| ctl.api.delete(&[collection, owner, name]).try_send().map(drop))
}

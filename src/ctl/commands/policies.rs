//! Policies and operator policies.

use clap::{Args, Subcommand};
use serde_json::json;

use super::{Ctl, parse_object};
use crate::{
    columns::{Columns, Style},
    console::Answer,
    failure::{Exit, Result},
};

const POLICIES: Columns = Columns {
    default: "vhost name pattern apply-to definition priority",
    others: "",
    special: &[("definition", "definition", Style::Document)],
};

const REGULAR: &str = "policies";
const OPERATOR: &str = "operator-policies";

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Command {
    /// Lists a vhost's policies
    ListPolicies,
    /// Adds or replaces a policy
    SetPolicy(Policy),
    /// Removes a policy
    ClearPolicy { name: String },
    /// Lists a vhost's operator policies
    ListOperatorPolicies,
    /// Adds or replaces an operator policy, which caps what policies and arguments ask for
    SetOperatorPolicy(Policy),
    /// Removes an operator policy
    ClearOperatorPolicy { name: String },
}

#[derive(Args)]
pub struct Policy {
    name: String,
    /// A regular expression for the names that it applies to
    pattern: String,
    /// JSON, as in '{"max-length":1000}'
    definition: String,
    /// Of the policies that match, the highest applies
    #[arg(long, default_value_t = 0, allow_negative_numbers = true)]
    priority: i64,
    /// all, exchanges, queues, classic_queues or quorum_queues
    #[arg(long, value_name = "KIND", default_value = "all")]
    apply_to: String,
}

impl Command {
    pub fn run(self, ctl: &Ctl) -> Result<Answer> {
        match self {
            Self::ListPolicies => list(ctl, REGULAR, "policies"),
            Self::ListOperatorPolicies => list(ctl, OPERATOR, "operator policy overrides"),
            Self::SetPolicy(policy) => set(ctl, REGULAR, "policy", policy),
            Self::SetOperatorPolicy(it) => set(ctl, OPERATOR, "operator policy override", it),
            Self::ClearPolicy { name } => clear(ctl, REGULAR, "policy", &name),
            Self::ClearOperatorPolicy { name } => clear(ctl, OPERATOR, "operator policy", &name),
        }
    }
}

fn list(ctl: &Ctl, collection: &str, noun: &str) -> Result<Answer> {
    ctl.console.banner(format!("Listing {noun} for vhost \"{}\" ...", ctl.vhost));
    ctl.require_vhost(&ctl.vhost, Exit::BadData)?;
    ctl.list_defaults(&[collection, &ctl.vhost], &POLICIES)
}

fn set(ctl: &Ctl, collection: &str, noun: &str, policy: Policy) -> Result<Answer> {
    let Ctl { api, console, vhost } = ctl;
    let Policy { name, pattern, definition, priority, apply_to } = policy;
    console.banner(format!(
        "Setting {noun} \"{name}\" for pattern \"{pattern}\" to \"{definition}\" \
         with priority \"{priority}\" for vhost \"{vhost}\" ..."
    ));
    let body = json!({
        "pattern": pattern,
        "definition": parse_object(&definition)?,
        "priority": priority,
        "apply-to": apply_to,
    });
    ctl.require_vhost(vhost, Exit::BadData)?;
    api.put(&[collection, vhost, &name], &body).send()?;
    Ok(Answer::Done)
}

fn clear(ctl: &Ctl, collection: &str, noun: &str, name: &str) -> Result<Answer> {
    let Ctl { api, console, vhost } = ctl;
    console.banner(format!("Clearing {noun} \"{name}\" on vhost \"{vhost}\" ..."));
    let missing = || Exit::Unavailable.because("Parameter does not exist");
    api.delete(&[collection, vhost, name]).try_send()?.ok_or_else(missing)?;
    Ok(Answer::Done)
}

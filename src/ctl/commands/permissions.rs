//! What users may do in a vhost, and with the keys of its topic exchanges.

use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Ctl, text};
use crate::{
    columns::Columns,
    console::Answer,
    failure::{Exit, Result},
};

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Command {
    /// Lists the permissions in a vhost
    ListPermissions,
    /// Lists a user's permissions in all vhosts
    ListUserPermissions { user: String },
    /// Sets a user's permissions in a vhost
    SetPermissions(Grant),
    /// Sets a user's permissions in all vhosts that exist now
    SetPermissionsGlobally(Grant),
    /// Takes away a user's access to a vhost
    ClearPermissions { user: String },
    /// Lists the topic permissions in a vhost
    ListTopicPermissions,
    /// Lists a user's topic permissions in all vhosts
    ListUserTopicPermissions { user: String },
    /// Sets the keys that a user may publish and bind with on a topic exchange
    SetTopicPermissions { user: String, exchange: String, write: String, read: String },
    /// Lifts a user's topic permissions, on one exchange or on all
    ClearTopicPermissions { user: String, exchange: Option<String> },
}

#[derive(Args, Serialize)]
pub struct Grant {
    #[serde(skip)]
    user: String,
    /// A regular expression for the names that the user may declare and delete
    configure: String,
    /// For those that the user may publish and bind to
    write: String,
    /// For those that the user may consume, purge and bind from
    read: String,
}

impl Command {
    pub fn run(self, ctl: &Ctl) -> Result<Answer> {
        let Ctl { api, console, vhost } = ctl;
        let list = |path: &[&str], default| {
            ctl.list_defaults(path, &Columns { default, others: "", special: &[] })
        };
        let whose = |user: &str| format!("for user \"{user}\" in vhost \"{vhost}\" ...");
        match self {
            Self::ListPermissions => {
                console.banner(format!("Listing permissions for vhost \"{vhost}\" ..."));
                ctl.require_vhost(vhost, Exit::BadData)?;
                return list(&["vhosts", vhost, "permissions"], "user configure write read");
            }
            Self::ListUserPermissions { user } => {
                console.banner(format!("Listing permissions for user \"{user}\" ..."));
                ctl.require_user(&user, Exit::Unavailable)?;
                return list(&["users", &user, "permissions"], "vhost configure write read");
            }
            Self::ListTopicPermissions => {
                console.banner(format!("Listing topic permissions for vhost \"{vhost}\" ..."));
                ctl.require_vhost(vhost, Exit::BadData)?;
                return list(&["vhosts", vhost, "topic-permissions"], "user exchange write read");
            }
            Self::ListUserTopicPermissions { user } => {
                console.banner(format!("Listing topic permissions for user \"{user}\" ..."));
                ctl.require_user(&user, Exit::Unavailable)?;
                return list(&["users", &user, "topic-permissions"], "vhost exchange write read");
            }
            Self::SetPermissions(grant) => {
                console.banner(format!("Setting permissions {}", whose(&grant.user)));
                set(ctl, "permissions", vhost, &grant.user, &json!(grant))?;
            }
            Self::SetPermissionsGlobally(grant) => {
                let user = &grant.user;
                console.banner(format!(
                    "Setting permissions for user \"{user}\" in all virtual hosts ..."
                ));
                for vhost in api.get(&["vhosts"]).columns(&["name"]).json::<Vec<Value>>()? {
                    set(ctl, "permissions", text(&vhost, "name"), user, &json!(grant))?;
                }
            }
            Self::SetTopicPermissions { user, exchange, write, read } => {
                console.banner(format!(
                    "Setting topic permissions on \"{exchange}\" {}",
                    whose(&user)
                ));
                let body = json!({ "exchange": exchange, "write": write, "read": read });
                set(ctl, "topic-permissions", vhost, &user, &body)?;
            }
            Self::ClearPermissions { user } => {
                console.banner(format!("Clearing permissions {}", whose(&user)));
                api.delete(&["permissions", vhost, &user]).try_send()?;
            }
            Self::ClearTopicPermissions { user, exchange } => {
                let on = exchange.as_ref().map(|it| format!("on \"{it}\" ")).unwrap_or_default();
                console.banner(format!("Clearing topic permissions {on}{}", whose(&user)));
                let mut path = vec!["topic-permissions", vhost, &user];
                path.extend(exchange.as_deref());
                api.delete(&path).try_send()?;
            }
        }
        Ok(Answer::Done)
    }
}

fn set(ctl: &Ctl, collection: &str, vhost: &str, user: &str, body: &Value) -> Result<()> {
    // The API does not say which of the two is missing, but the exit code must.
    ctl.require_user(user, Exit::NoUser)?;
    ctl.require_vhost(vhost, Exit::Unavailable)?;
    ctl.api.put(&[collection, vhost, user], body).send().map(drop)
}

//! Connections and channels.

use clap::Subcommand;
use serde_json::Value;

use super::{Ctl, Selection, text};
use crate::{
    columns::{Columns, Style, connection_name},
    console::Answer,
    failure::Result,
};

const CONNECTIONS: Columns = Columns {
    default: "user peer_host peer_port state",
    others: "auth_mechanism channel_max channels client_properties connected_at frame_max host \
        name peer_cert_issuer peer_cert_subject peer_cert_validity pid port protocol recv_cnt \
        recv_oct send_cnt send_oct send_pend ssl ssl_cipher ssl_hash ssl_key_exchange \
        ssl_protocol timeout vhost",
    special: &[
        ("client_properties", "client_properties", Style::Fields),
        ("host", "host", Style::Address),
        ("peer_host", "peer_host", Style::Address),
        ("pid", "name", Style::Pid),
        ("protocol", "protocol", Style::Protocol),
    ],
};

const CHANNELS: Columns = Columns {
    default: "pid user consumer_count messages_unacknowledged",
    others: "acks_uncommitted confirm connection global_prefetch_count messages_uncommitted \
        messages_unconfirmed name number prefetch_count transactional vhost",
    special: &[("connection", "connection_details.name", Style::Pid), ("pid", "name", Style::Pid)],
};

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Command {
    /// Lists the connections of all vhosts
    ListConnections(Selection),
    /// Lists the channels of all vhosts
    ListChannels(Selection),
    /// Closes a connection, given its pid or its name
    CloseConnection { connection: String, explanation: String },
    /// Closes a vhost's connections
    CloseAllConnections {
        explanation: String,
        /// Those of all vhosts
        #[arg(long)]
        global: bool,
        /// At most this many
        #[arg(long)]
        limit: Option<usize>,
    },
    /// Closes a user's connections
    CloseAllUserConnections { user: String, explanation: String },
}

impl Command {
    pub fn run(self, ctl: &Ctl) -> Result<Answer> {
        let Ctl { api, console, vhost } = ctl;
        match self {
            Self::ListConnections(selection) => {
                let columns = CONNECTIONS.select(&selection.columns)?;
                console.banner("Listing connections ...");
                ctl.list(&["connections"], columns)
            }
            Self::ListChannels(selection) => {
                let columns = CHANNELS.select(&selection.columns)?;
                console.banner("Listing channels ...");
                ctl.list(&["channels"], columns)
            }
            Self::CloseConnection { connection, explanation } => {
                console
                    .banner(format!("Closing connection {connection}, reason: {explanation}..."));
                close(ctl, &connection_name(&connection), &explanation)?;
                Ok(Answer::Done)
            }
            Self::CloseAllConnections { explanation, global, limit } => {
                let scope = match global {
                    true => format!("to node {} (across all vhosts)", api.node_name()?),
                    false => format!("in vhost {vhost}"),
                };
                let amount = limit.map_or("all".into(), |limit| limit.to_string());
                console.banner(format!(
                    "Closing {amount} connections {scope}, reason: {explanation}..."
                ));
                let all: Vec<Value> =
                    api.get(&["connections"]).columns(&["name", "vhost"]).json()?;
                let chosen = all.iter().filter(|it| global || text(it, "vhost") == vhost);
                let mut closed = 0;
                for connection in chosen.take(limit.unwrap_or(usize::MAX)) {
                    closed += usize::from(close(ctl, text(connection, "name"), &explanation)?);
                }
                Ok(Answer::message(format!("Closed {closed} connections")))
            }
            Self::CloseAllUserConnections { user, explanation } => {
                console.banner(format!(
                    "Closing connections of user {user}, reason: {explanation}..."
                ));
                api.delete(&["connections", "username", &user]).reason(&explanation).try_send()?;
                Ok(Answer::Done)
            }
        }
    }
}

/// Whether the connection was still there. One that has left by itself is no failure.
fn close(ctl: &Ctl, name: &str, explanation: &str) -> Result<bool> {
    Ok(ctl.api.delete(&["connections", name]).reason(explanation).try_send()?.is_some())
}

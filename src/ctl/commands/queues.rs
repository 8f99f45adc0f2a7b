//! Queues and their consumers.

use clap::Subcommand;
use serde_json::Value;

use super::{Ctl, Selection, text};
use crate::{
    columns::{Columns, Style},
    console::Answer,
    failure::{Exit, Result},
};

const QUEUES: Columns = Columns {
    default: "name messages",
    others: "arguments auto_delete consumer_capacity consumer_utilisation consumers disk_reads \
        disk_writes durable effective_policy_definition exclusive exclusive_consumer_pid \
        exclusive_consumer_tag head_message_timestamp leader members memory message_bytes \
        message_bytes_persistent message_bytes_ram message_bytes_ready \
        message_bytes_unacknowledged messages_persistent messages_ram messages_ready \
        messages_ready_ram messages_unacknowledged messages_unacknowledged_ram online \
        operator_policy owner_pid pid policy state type mirror_pids slave_pids slave_nodes \
        synchronised_mirror_pids synchronised_slave_pids synchronised_slave_nodes",
    special: &[
        ("arguments", "arguments", Style::Fields),
        ("owner_pid", "owner_pid_details.name", Style::Pid),
        // Scripts read a queue's node out of it.
        ("pid", "node", Style::Pid),
        ("members", "members", Style::Tags),
        ("online", "online", Style::Tags),
        ("slave_nodes", "slave_nodes", Style::Tags),
        ("slave_pids", "slave_nodes", Style::Pids),
        ("mirror_pids", "slave_nodes", Style::Pids),
        ("synchronised_slave_nodes", "synchronised_slave_nodes", Style::Tags),
        ("synchronised_slave_pids", "synchronised_slave_nodes", Style::Pids),
        ("synchronised_mirror_pids", "synchronised_slave_nodes", Style::Pids),
    ],
};

const CONSUMERS: Columns = Columns {
    default: "queue_name channel_pid consumer_tag ack_required prefetch_count active arguments",
    others: "activity_status",
    special: &[
        ("queue_name", "queue.name", Style::Plain),
        ("channel_pid", "channel_details.name", Style::Pid),
        ("arguments", "arguments", Style::Fields),
    ],
};

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Command {
    /// Lists a vhost's queues
    ListQueues {
        #[command(flatten)]
        selection: Selection,
        /// Those that some node serves
        #[arg(long)]
        online: bool,
        /// Those that no node serves
        #[arg(long)]
        offline: bool,
        /// Those that this node serves
        #[arg(long)]
        local: bool,
    },
    /// Lists a vhost's consumers
    ListConsumers(Selection),
    /// Removes a queue's ready messages
    PurgeQueue { queue: String },
    /// Deletes a queue
    #[command(name = "delete_queue", rename_all = "kebab-case")]
    DeleteQueue {
        queue: String,
        /// Only if it has no messages
        #[arg(short = 'e', long)]
        if_empty: bool,
        /// Only if it has no consumers
        #[arg(short = 'u', long)]
        if_unused: bool,
    },
}

impl Command {
    pub fn run(self, ctl: &Ctl) -> Result<Answer> {
        let Ctl { api, console, vhost } = ctl;
        match self {
            Self::ListQueues { selection, online, offline, local } => {
                let columns = QUEUES.select(&selection.columns)?;
                console
                    .banner(format!("Timeout: {}.0 seconds ...", api.target.timeout().as_secs()));
                console.banner(format!("Listing queues for vhost {vhost} ..."));
                let own = local.then(|| api.node_name()).transpose()?;
                ctl.list_where(&["queues", vhost], columns, &["state", "node"], |queue| {
                    let is_local = own.as_deref() == Some(text(queue, "node"));
                    match text(queue, "state") {
                        _ if !(online || offline || local) => true,
                        "down" | "minority" => offline,
                        _ => online || is_local,
                    }
                })
            }
            Self::ListConsumers(selection) => {
                let columns = CONSUMERS.select(&selection.columns)?;
                console.banner(format!("Listing consumers in vhost {vhost} ..."));
                ctl.list(&["consumers", vhost], columns)
            }
            Self::PurgeQueue { queue } => {
                console.banner(format!("Purging queue '{queue}' in vhost '{vhost}' ..."));
                api.delete(&["queues", vhost, &queue, "contents"]).try_send()?.ok_or_else(
                    || Exit::BadData.because("Object (queue, stream, exchange, etc) was not found"),
                )?;
                Ok(Answer::Done)
            }
            Self::DeleteQueue { queue, if_empty, if_unused } => {
                delete(ctl, &queue, if_empty, if_unused)
            }
        }
    }
}

fn delete(
    Ctl { api, console, vhost }: &Ctl,
    queue: &str,
    empty: bool,
    unused: bool,
) -> Result<Answer> {
    let conditions = match (empty, unused) {
        (true, true) => "if queue is empty and if queue is unused ",
        (true, false) => "if queue is empty ",
        (false, true) => "if queue is unused ",
        (false, false) => "",
    };
    console.banner(format!("Deleting queue '{queue}' on vhost '{vhost}' {conditions}..."));
    let path = ["queues", vhost, queue];
    let missing = || Exit::Usage.because("No such queue was found");
    // The API's answer to a delete has no count.
    let before: Value = api.get(&path).try_json()?.ok_or_else(missing)?;
    let ready = before["messages_ready"].as_u64().unwrap_or_default();
    let request = api.delete(&path).flag("if-empty", empty).flag("if-unused", unused);
    request.try_send()?.ok_or_else(missing)?;
    Ok(Answer::message(format!("Queue was successfully deleted with {ready} ready messages")))
}

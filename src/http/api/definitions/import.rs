//! Tries all of a definitions file on a copy of the topology, and applies it only if nothing fails.

use std::{borrow::Cow, fmt::Write};

use super::{
    file::File,
    plan::{BINDINGS, Place, Plan},
};
use crate::{
    admin::{Actor, Admin},
    encoding,
    http::api::{Error, Result, json},
    topology::Topology,
    wire::{self, ReplyCode},
};

const MAX_FAULTS_SHOWN: usize = 50;

/// Finds the faults that do not depend on what the broker already holds: those of form.
pub fn check_form(text: &[u8]) -> Result<()> {
    parse(text).map(drop)
}

/// An empty file is what a failed export leaves, and importing it must not pass for success.
fn parse(text: &[u8]) -> Result<File> {
    if encoding::unmarked(text).is_ok_and(|it| it.trim_ascii().is_empty()) {
        return Err(Error::bad_request("not_json: the file is empty"));
    }
    json::parse(text)
}

/// Imports on the broker's own behalf. An error names the faults, and nothing has changed.
pub async fn import(admin: &Admin, text: &[u8]) -> Result<()> {
    import_as(admin, &Actor::Owner, None, text).await
}

/// With a `vhost`, everything goes there, and what belongs to no vhost is left out.
pub(super) async fn import_as(
    admin: &Admin,
    actor: &Actor,
    vhost: Option<&str>,
    text: &[u8],
) -> Result<()> {
    let (_turn, mut attempts) = (admin.importing.lock().await, 0);
    loop {
        let (mut file, copy) = (parse(text)?, admin.read(Topology::clone));
        let Plan { intents, places, mut faults, .. } = Plan::of(&mut file, actor, vhost, &copy);
        // An administrator may import what their own patterns would not let them declare.
        let rehearsed = match admin.rehearse(Cow::Owned(copy), &Actor::Owner, &intents) {
            Ok(rehearsed) if faults.is_empty() => rehearsed,
            rehearsed => {
                let failures = rehearsed.err().into_iter().flatten();
                faults.extend(failures.map(|it| (places[it.index], it.error.into())));
                return Err(refusal(faults, attempts > 0));
            }
        };
        attempts += 1;
        match admin.carry_out(rehearsed).await {
            Ok(_) => return Ok(()),
            Err(failed) if failed.is_worth_retrying(attempts) => {}
            Err(failed) => return Err(interruption(places[failed.index], &failed.error)),
        }
    }
}

fn interruption((list, index): Place, error: &wire::Error) -> Error {
    let reason = format_args!("the import at {list}[{index}]: {}", error.reason());
    match error.code() {
        ReplyCode::InternalError => {
            Error::unavailable(format_args!("could not go on with {reason}"))
        }
        _ => Error::bad_request(format_args!("a change made meanwhile stopped {reason}")),
    }
}

fn refusal(mut faults: Vec<(Place, Error)>, has_begun: bool) -> Error {
    // Back into the file's order.
    faults.sort_by_key(|&((list, index), _)| (list == BINDINGS).then_some(index));
    let mut reason = String::from(match has_begun {
        true => "a change made meanwhile stopped the import:",
        false => "nothing was imported:",
    });
    for ((list, index), error) in faults.iter().take(MAX_FAULTS_SHOWN) {
        // One line each, whatever the names in it hold.
        let text = error.to_string().trim().replace(char::is_control, " ");
        _ = write!(reason, "\n{list}[{index}]: {text}");
    }
    if let more @ 1.. = faults.len().saturating_sub(MAX_FAULTS_SHOWN) {
        _ = write!(reason, "\nand {more} more");
    }
    Error::bad_request(reason)
}

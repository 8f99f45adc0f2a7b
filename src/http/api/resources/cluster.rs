//! Who is in the cluster, and the commands that change it.

use std::time::UNIX_EPOCH;

use serde_json::json;
use tokio::sync::oneshot;

use super::prelude::*;
use crate::admin::{Admin, Control};

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum NodeType {
    #[default]
    Disc,
    Ram,
}

pub async fn show(call: Call) -> Document {
    let admin = &call.admin;
    let nodes = admin.roster().into_iter().map(|seat| {
        let kind = if seat.is_voter { "disc" } else { "ram" };
        json!({"name": seat.name, "address": seat.address, "type": kind, "up": seat.is_up})
    });
    let started = admin.node.started.duration_since(UNIX_EPOCH).unwrap_or_default();
    json::value(json!({
        "node": admin.node.name,
        "started_at": started.as_millis() as u64,
        "standing": admin.standing(),
        "obstacle": admin.membership().ok().and_then(|it| it.obstacle()),
        "nodes": Vec::from_iter(nodes),
    }))
}

pub async fn join(call: Call) -> Result<Document> {
    #[derive(Deserialize)]
    struct Form {
        peer: String,
        #[serde(default, rename = "type")]
        kind: NodeType,
    }
    let Form { peer, kind } = call.form()?;
    restart_if(call, async move |admin| admin.prepare_join(&peer, kind == NodeType::Ram).await)
        .await
}

pub async fn reset(call: Call) -> Result<Document> {
    let is_forced = call.query.flag("force")?;
    restart_if(call, async move |admin| admin.prepare_reset(is_forced).await.map(|()| true)).await
}

pub async fn forget(call: Call) -> Result<StatusCode> {
    let membership = call.admin.membership().map_err(refusal)?;
    membership.forget(&call.path["node"]).await.map_err(refusal)?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn set_type(call: Call) -> Result<StatusCode> {
    #[derive(Deserialize)]
    struct Form {
        #[serde(rename = "type")]
        kind: NodeType,
    }
    let (Form { kind }, membership) = (call.form()?, call.admin.membership().map_err(refusal)?);
    membership.set_type(kind == NodeType::Ram).await.map_err(refusal)?;
    Ok(StatusCode::NO_CONTENT)
}

/// Runs as a task, so that a caller who hangs up leaves no reset noted for some later start.
async fn restart_if<F: Future<Output = anyhow::Result<bool>> + Send>(
    call: Call,
    prepare: impl FnOnce(Arc<Admin>) -> F + Send + 'static,
) -> Result<Document> {
    let (sender, outcome) = oneshot::channel();
    tokio::spawn(async move {
        let prepared = prepare(call.admin.clone()).await;
        let restarts = matches!(prepared, Ok(true));
        drop(sender.send(prepared));
        if restarts {
            // Lets the answer be written first.
            tokio::task::yield_now().await;
            drop(call.admin.node.control(Control::Restart).await);
        }
    });
    let restarts = outcome.await.map_err(Error::unavailable)?.map_err(refusal)?;
    Ok(json::value(json!({ "restarting": restarts })))
}

fn refusal(error: anyhow::Error) -> Error {
    Error::bad_request(format_args!("{error:#}"))
}

//! What nodes ask each other about membership.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::Seat;
use crate::{
    cluster::{
        link::{Directory, Mesh, encode},
        raft::Member,
    },
    routing::NodeId,
};

/// From anyone who knows the secret.
#[derive(Serialize, Deserialize)]
pub(super) enum Inquiry {
    /// Answered with an [`Introduction`].
    Introduce,
    /// Answered with an [`Outcome`].
    Admit(NodeId, Member),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Introduction {
    pub id: NodeId,
    pub name: String,
    pub situation: Situation,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Situation {
    /// It has no data, and waits for the peers in its configuration.
    Blank,
    /// It is starting or joining.
    Busy,
    Member {
        cluster: u64,
        roster: Vec<Seat>,
        has_majority: bool,
    },
}

/// From a member.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Answered with an `Option<Outcome>`, which is `None` if it is for the leader to ask again.
    Change(Change),
    /// Answered with whether the node takes AMQP connections.
    IsServing,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Change {
    /// Adds a learner, or gives a member another name or address.
    Admit(NodeId, Member),
    /// A joiner has caught up. It takes the place of any other member of its name.
    Settle {
        id: NodeId,
        is_ram: bool,
    },
    Promote(NodeId),
    Demote(NodeId),
    Remove(NodeId),
}

/// The directory after a change, or the reason against it, for the operator.
pub(super) type Outcome = Result<Directory, String>;

pub(super) async fn inquire<T: DeserializeOwned>(
    mesh: &Mesh,
    address: &str,
    inquiry: &Inquiry,
) -> Result<T> {
    let answer =
        async { anyhow::Ok(postcard::from_bytes(&mesh.inquire(address, encode(inquiry)).await?)?) };
    answer.await.with_context(|| format!("cannot talk to the node at {address}"))
}

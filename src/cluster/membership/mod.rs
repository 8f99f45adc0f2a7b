//! Who is in the cluster. The roster is the Raft membership of the metadata's group: its voters are
//! the disc nodes, and its learners are ram nodes or still joining.

mod changes;
mod commands;
mod discovery;
mod identity;
mod prepare;
mod protocol;
mod reset;
mod settling;

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use anyhow::{Error, Result};
use bytes::Bytes;
use futures_util::FutureExt;
use openraft::async_runtime::WatchReceiver;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::sync::{self, watch};

use super::{
    link::{Directory, Mesh, Service, encode, lock},
    raft::{Group, Member},
};
use crate::{routing::NodeId, store::Folder};
use changes::Roster;
pub use identity::Join;
use identity::{Identity, Stage};
pub use prepare::{Prepared, Settings, check_is_single};
use protocol::{Change, Inquiry, Introduction, Outcome, Request, Situation};
pub use reset::Reset;

/// A member, as this node sees it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Seat {
    pub id: NodeId,
    pub name: String,
    pub address: String,
    pub is_voter: bool,
    pub is_up: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    /// It has no clients yet.
    #[default]
    Joining,
    Member,
    /// The others have removed it, and only a reset makes it of use again.
    Forgotten,
}

#[derive(Clone)]
pub struct Membership(Arc<Shared>);

type DemotionCheck = Box<dyn Fn(NodeId) -> Result<(), String> + Send + Sync>;

struct Shared {
    me: Member,
    mesh: Mesh,
    metadata: Group,
    folder: Arc<Folder>,
    identity: Mutex<Identity>,
    saving: sync::Mutex<()>,
    changing: sync::Mutex<()>,
    check_demotion: DemotionCheck,
    standing: watch::Sender<Standing>,
    obstacle: Obstacle,
    is_serving: AtomicBool,
    is_leaving: AtomicBool,
}

impl Membership {
    /// Links come up from here on, so whatever listens to the mesh must be doing so.
    pub fn start(
        prepared: Prepared,
        metadata: Group,
        check_demotion: impl Fn(NodeId) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        let standing =
            if prepared.is_forgotten() { Standing::Forgotten } else { Standing::Joining };
        let Prepared { mesh, folder, me, identity } = prepared;
        let membership = Self(Arc::new(Shared {
            me,
            mesh,
            metadata,
            folder,
            identity: Mutex::new(identity),
            saving: sync::Mutex::default(),
            changing: sync::Mutex::default(),
            check_demotion: Box::new(check_demotion),
            standing: watch::Sender::new(standing),
            obstacle: Obstacle::default(),
            is_serving: AtomicBool::new(false),
            is_leaving: AtomicBool::new(false),
        }));
        let (mesh, for_members, for_all) =
            (membership.mesh(), membership.clone(), membership.clone());
        mesh.serve(Service::Membership, move |_, body| for_members.clone().answer(body).boxed());
        mesh.serve_inquiries(move |body| for_all.clone().answer_inquiry(body).boxed());
        tokio::spawn(membership.clone().run());
        membership
    }

    /// In order of name. A node that is in no cluster yet, or in none any more, lists only itself.
    pub fn roster(&self) -> Vec<Seat> {
        let (roster, me) = (self.latest_roster(), self.mesh().me());
        let seat = |(&id, Member { name, address }): (_, &_)| Seat {
            id,
            name: name.clone(),
            address: address.clone(),
            is_voter: roster.voter_ids().any(|voter| voter == id),
            is_up: self.mesh().is_up(id),
        };
        let is_forgotten = self.standing() == Standing::Forgotten;
        let others = roster.nodes().filter(|(id, _)| **id != me && !is_forgotten);
        let mut seats: Vec<_> = others.chain([(&me, &self.0.me)]).map(seat).collect();
        seats.sort_by(|a, b| a.name.cmp(&b.name));
        seats
    }

    pub fn standing(&self) -> Standing {
        *self.0.standing.borrow()
    }

    /// Whether it has yet to become a member for the first time, and so has nothing of its own.
    pub fn is_newcomer(&self) -> bool {
        matches!(self.identity().stage, Stage::Joining(_))
    }

    /// What last kept this node from joining.
    pub fn obstacle(&self) -> Option<String> {
        lock(&self.0.obstacle.latest).clone().filter(|_| self.standing() == Standing::Joining)
    }

    /// A node that takes AMQP connections cannot be forgotten.
    pub fn set_serving(&self, is_serving: bool) {
        self.0.is_serving.store(is_serving, Relaxed);
    }

    async fn change(&self, change: Change) -> Result<Directory> {
        let request = Request::Change(change.clone());
        let attempt = async |leader| match leader == self.mesh().me() {
            true => self.change_as_leader(&change).await,
            false => self.request(leader, &request).await?,
        };
        self.0.metadata.at_leader(attempt).await?.map_err(Error::msg)
    }

    async fn request<T: DeserializeOwned>(&self, to: NodeId, request: &Request) -> Option<T> {
        let reply = self.mesh().call(to, Service::Membership, encode(request)).await;
        postcard::from_bytes(&reply.ok()?).ok()
    }

    async fn answer(self, body: Bytes) -> Bytes {
        match postcard::from_bytes(&body) {
            Ok(Request::Change(change)) => encode(&self.change_as_leader(&change).await),
            Ok(Request::IsServing) => encode(&self.0.is_serving.load(Relaxed)),
            Err(_) => Bytes::new(),
        }
    }

    async fn answer_inquiry(self, body: Bytes) -> Bytes {
        match postcard::from_bytes(&body) {
            Ok(Inquiry::Introduce) => encode(&self.introduction()),
            Ok(Inquiry::Admit(id, member)) => {
                let outcome = self.change(Change::Admit(id, member)).await;
                let outcome: Outcome =
                    outcome.map_err(|it| format!("{} says: {it}", self.0.me.name));
                encode(&outcome)
            }
            Err(_) => Bytes::new(),
        }
    }

    fn introduction(&self) -> Introduction {
        let situation = match (self.standing(), self.identity().directory) {
            (Standing::Member, Some(Directory { cluster, .. })) => Situation::Member {
                cluster,
                roster: self.roster(),
                has_majority: self.0.metadata.has_majority(),
            },
            _ => Situation::Busy,
        };
        Introduction { id: self.mesh().me(), name: self.0.me.name.clone(), situation }
    }

    fn directory_of(&self, roster: &Roster) -> Option<Directory> {
        Some(Directory {
            cluster: self.identity().directory?.cluster,
            edition: roster.log_id().as_ref()?.index,
            addresses: roster.nodes().map(|(&id, member)| (id, member.address.clone())).collect(),
        })
    }

    fn latest_roster(&self) -> Roster {
        self.0.metadata.raft().server_metrics().borrow_watched().membership_config.clone()
    }

    fn identity(&self) -> Identity {
        lock(&self.0.identity).clone()
    }

    fn mesh(&self) -> &Mesh {
        &self.0.mesh
    }
}

/// Why something that is tried again and again has not worked. Each reason is logged once.
#[derive(Default)]
struct Obstacle {
    latest: Mutex<Option<String>>,
    logged: Mutex<HashSet<String>>,
}

impl Obstacle {
    fn report(&self, failing: &str, error: &Error) {
        let text = format!("{failing}: {error:#}");
        if lock(&self.logged).insert(text.clone()) {
            tracing::warn!("{text}");
        }
        *lock(&self.latest) = Some(text);
    }
}

//! What comes before the store opens: whether this node founds a cluster, joins one or is a member.

use std::{future::ready, net::TcpListener, sync::Arc};

use anyhow::{Context, Result, ensure};
use futures_util::FutureExt;

use super::{
    discovery::{Decision, discover},
    identity::{self, Identity, Join, Stage},
    protocol::{Inquiry, Introduction, Outcome, Situation},
};
use crate::{
    cluster::{
        link::{Mesh, Secret, encode},
        raft::Member,
    },
    store::{Disk, Folder, names},
};

pub struct Settings {
    pub me: Member,
    pub listener: TcpListener,
    pub secret: Secret,
    /// What a node without data goes by. It may list the node itself.
    pub peers: Join,
}

pub struct Prepared {
    pub mesh: Mesh,
    pub folder: Arc<Folder>,
    pub(super) me: Member,
    pub(super) identity: Identity,
}

/// For a start that does not listen for peers.
pub fn check_is_single(data: &Folder) -> Result<()> {
    ensure!(
        !data.path().join(names::CLUSTER).join(identity::FILE).exists(),
        "it belongs to a member of a cluster, so start with --cluster-listen; `leveretctl reset` \
         then takes the node out of its cluster, and deletes its data"
    );
    Ok(())
}

impl Prepared {
    /// May wait for peers, for as long as it takes.
    pub async fn new(data: &Folder, settings: Settings) -> Result<Self> {
        let Settings { me, listener, secret, peers } = settings;
        let folder = Arc::new(Folder::lock(&data.path().join(names::CLUSTER))?);
        let known = Identity::load(&*folder)?;
        let has_log = folder.list()?.iter().any(|name| names::parse_log(name).is_some());
        let has_data = data.list()?.iter().any(|name| names::is_ours(name));
        let is_whole = match &known {
            Some(Identity { stage: Stage::Member, .. }) => has_log && has_data,
            Some(_) => true,
            None => !has_log,
        };
        ensure!(is_whole, "some of its files are gone; empty it, and have the node join again");

        let id = known.as_ref().map_or_else(identity::new_id, |it| it.me);
        let mesh = Mesh::start(id, me.address.clone(), listener, secret)?;
        let identity = match known {
            Some(identity) => identity,
            None => {
                let identity = decide(&mesh, &me, peers, has_data).await;
                identity.save(&*folder).context("cannot store the node's identity")?;
                identity
            }
        };
        introduce_as(&mesh, &me, Situation::Busy);
        Ok(Self { mesh, folder, me, identity })
    }

    /// Whether the definitions are to come from the cluster.
    pub fn is_joining(&self) -> bool {
        matches!(self.identity.stage, Stage::Joining(_))
    }

    pub fn is_forgotten(&self) -> bool {
        self.identity.stage == Stage::Forgotten
    }
}

async fn decide(mesh: &Mesh, me: &Member, peers: Join, has_data: bool) -> Identity {
    if has_data && !peers.addresses.is_empty() {
        tracing::warn!("this node has data, so it joins no listed peer; blank ones can join it");
    } else if !peers.addresses.is_empty() {
        introduce_as(mesh, me, Situation::Blank);
        if let Decision::Join(addresses) = discover(mesh, me, &peers.addresses).await {
            return Identity::joiner(mesh.me(), Join { addresses, ..peers });
        }
    }
    Identity::founder(mesh.me(), &me.address)
}

fn introduce_as(mesh: &Mesh, me: &Member, situation: Situation) {
    let introduction = encode(&Introduction { id: mesh.me(), name: me.name.clone(), situation });
    let refusal = encode(&Outcome::Err(format!("{} is still starting", me.name)));
    mesh.serve_inquiries(move |question| {
        let is_introduction = matches!(postcard::from_bytes(&question), Ok(Inquiry::Introduce));
        ready(if is_introduction { &introduction } else { &refusal }.clone()).boxed()
    });
}

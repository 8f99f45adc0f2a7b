//! The mesh: one authenticated TLS link to each other member, shared by everything that they say.

mod connect;
mod failure;
pub mod frame;
mod hello;
mod outbox;
mod secret;
mod services;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod traffic;

use std::{
    collections::{BTreeSet, HashMap},
    net,
    sync::{Arc, Mutex, MutexGuard, RwLock},
};

use bytes::Bytes;
use futures_util::future::{BoxFuture, join_all};
use serde::Serialize;
use tokio::{net::TcpListener, runtime, sync::watch};
use tokio_util::sync::CancellationToken;

use crate::routing::NodeId;
use connect::Claim;
use failure::Complaints;
pub use failure::{Failure, Refusal};
pub use frame::{MAX_FRAME_BYTES, Service};
pub use hello::Directory;
use hello::Hello;
pub use outbox::{Link, LinkDown};
use secret::Credentials;
pub use secret::Secret;
pub use services::Incoming;
use services::Services;

type Inquiries = Arc<dyn Fn(Bytes) -> BoxFuture<'static, Bytes> + Send + Sync>;

#[derive(Clone)]
pub struct Mesh(Arc<Shared>);

struct Shared {
    me: NodeId,
    run: u64,
    address: String,
    credentials: Credentials,
    runtime: runtime::Handle,
    state: Mutex<State>,
    /// Those that are up.
    links: Mutex<HashMap<NodeId, Link>>,
    peers: watch::Sender<BTreeSet<NodeId>>,
    services: RwLock<Services>,
    inquiries: Mutex<Option<Inquiries>>,
    complaints: Complaints,
    forgotten: CancellationToken,
    closed: CancellationToken,
}

#[derive(Default)]
struct State {
    directory: Option<Directory>,
    claims: HashMap<NodeId, Claim>,
}

impl State {
    fn admit(&self, me: NodeId, theirs: &Hello) -> Result<(), Refusal> {
        self.directory.as_ref().ok_or(Refusal::NotReady)?.admit(theirs)?;
        if theirs.node == me { Err(Refusal::SameId) } else { Ok(()) }
    }
}

impl Mesh {
    /// Must be called within the runtime. Peers dial `address` to reach `listener`. There are no
    /// links before the first [`Self::set_directory`], so services that listen by then miss nothing.
    pub fn start(
        me: NodeId,
        address: String,
        listener: net::TcpListener,
        secret: Secret,
    ) -> anyhow::Result<Self> {
        listener.set_nonblocking(true)?;
        let mesh = Self(Arc::new(Shared {
            me,
            run: rand::random(),
            address,
            credentials: Credentials::new(secret)?,
            runtime: runtime::Handle::current(),
            state: Mutex::default(),
            links: Mutex::default(),
            peers: watch::Sender::default(),
            services: RwLock::default(),
            inquiries: Mutex::default(),
            complaints: Complaints::default(),
            forgotten: CancellationToken::new(),
            closed: CancellationToken::new(),
        }));
        mesh.spawn(mesh.clone().keep_accepting(TcpListener::from_std(listener)?));
        Ok(mesh)
    }

    pub fn me(&self) -> NodeId {
        self.0.me
    }

    /// Dials new members and hangs up on removed ones. An older edition than the last is ignored.
    pub fn set_directory(&self, directory: Directory) {
        let mut state = lock(&self.0.state);
        let old = state.directory.as_ref();
        if self.0.closed.is_cancelled() || old.is_some_and(|it| it.edition > directory.edition) {
            return;
        }
        if !directory.addresses.contains_key(&self.0.me) {
            drop(state);
            return self.be_forgotten();
        }
        for &peer in directory.addresses.keys().filter(|&&peer| peer != self.0.me) {
            if old.is_none_or(|old| !old.addresses.contains_key(&peer)) {
                self.spawn(self.clone().keep_dialling(peer));
            }
        }
        let removed = state.claims.extract_if(|_, claim| directory.admit(&claim.hello).is_err());
        removed.for_each(|(_, claim)| claim.link.close());
        state.directory = Some(directory);
    }

    /// The link that is up now. What is sent on it never goes out on a later one.
    pub fn link(&self, to: NodeId) -> Option<Link> {
        lock(&self.0.links).get(&to).cloned()
    }

    /// Never blocks, and keeps the order. While the peer is down, the message is dropped.
    pub fn send(&self, to: NodeId, service: Service, body: Bytes) {
        if let Some(link) = self.link(to) {
            link.send(service, &[body]);
        }
    }

    pub async fn call(&self, to: NodeId, service: Service, body: Bytes) -> Result<Bytes, LinkDown> {
        self.link(to).ok_or(LinkDown)?.call(service, body).await
    }

    /// Answers [`Self::inquire`], in place of whatever did so before.
    pub fn serve_inquiries(
        &self,
        answer: impl Fn(Bytes) -> BoxFuture<'static, Bytes> + Send + Sync + 'static,
    ) {
        *lock(&self.0.inquiries) = Some(Arc::new(answer));
    }

    /// The peers that are up.
    pub fn peers(&self) -> watch::Receiver<BTreeSet<NodeId>> {
        self.0.peers.subscribe()
    }

    /// This node itself always is.
    pub fn is_up(&self, node: NodeId) -> bool {
        node == self.0.me || self.0.peers.borrow().contains(&node)
    }

    /// Resolves when this node learns that it is no longer a member. The mesh is closed by then.
    pub async fn forgotten(&self) {
        self.0.forgotten.cancelled().await;
    }

    /// Returns when each peer has taken in what was sent so far, or is down.
    pub async fn flush(&self) {
        let links: Vec<_> = lock(&self.0.links).values().cloned().collect();
        // Even a call that means nothing is answered, and it overtakes nothing.
        join_all(links.iter().map(|link| link.call(Service::Membership, Bytes::new()))).await;
    }

    /// Ends all links and stops listening, for good.
    pub fn close(&self) {
        self.0.closed.cancel();
        let mut state = lock(&self.0.state);
        state.directory = None;
        state.claims.drain().for_each(|(_, claim)| claim.link.close());
    }

    pub fn runtime(&self) -> &tokio::runtime::Handle {
        &self.0.runtime
    }

    /// Runs `task` until the mesh is closed.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.0.runtime.spawn(self.0.closed.clone().run_until_cancelled_owned(task));
    }

    fn be_forgotten(&self) {
        self.close();
        self.0.forgotten.cancel();
    }
}

pub(crate) fn encode(message: &impl Serialize) -> Bytes {
    postcard::to_stdvec(message).expect("messages have nothing that cannot be encoded").into()
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}

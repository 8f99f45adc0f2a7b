//! Hands what comes in on a link to the service that it is for.

use std::collections::{BTreeSet, HashMap};

use bytes::Bytes;
use futures_util::future::BoxFuture;

use super::{Link, Mesh, Service, frame::Kind, hello::Hello, lock, secret::Stream, traffic};
use crate::routing::NodeId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Incoming {
    Up,
    Down,
    Message(Bytes),
}

type Listener = Box<dyn Fn(NodeId, Incoming) + Send + Sync>;
type Server = Box<dyn Fn(NodeId, Bytes) -> BoxFuture<'static, Bytes> + Send + Sync>;

#[derive(Default)]
pub(super) struct Services {
    listeners: HashMap<Service, Listener>,
    servers: HashMap<Service, Server>,
    /// The peers that the listeners take to be up.
    announced: BTreeSet<NodeId>,
}

const NO_PANIC: &str = "a panic ends the process";

impl Mesh {
    /// `on` hears of each peer in order: `Up`, its messages, `Down`, and so on for the next link. It
    /// runs on the link's task, so it must be quick, and it may not call `listen` or `serve`.
    pub fn listen(&self, service: Service, on: impl Fn(NodeId, Incoming) + Send + Sync + 'static) {
        let mut services = self.0.services.write().expect(NO_PANIC);
        services.announced.iter().for_each(|&peer| on(peer, Incoming::Up));
        services.listeners.insert(service, Box::new(on));
    }

    /// `answer` is called in order with the link's other frames. What it returns gets a task.
    pub fn serve(
        &self,
        service: Service,
        answer: impl Fn(NodeId, Bytes) -> BoxFuture<'static, Bytes> + Send + Sync + 'static,
    ) {
        self.0.services.write().expect(NO_PANIC).servers.insert(service, Box::new(answer));
    }

    pub(super) async fn run_link(&self, stream: Stream, link: &Link, theirs: &Hello) {
        let (peer, address) = (theirs.node, &theirs.address);
        tracing::info!(address, "a node is up");
        self.announce(peer, Some(link));
        let take = |kind, body| self.dispatch(peer, link, kind, body);
        let reason = traffic::carry(stream, link, take).await;
        link.close();
        self.announce(peer, None);
        if !self.0.closed.is_cancelled() {
            tracing::warn!(address, "a node is down: {reason}");
        }
    }

    fn announce(&self, peer: NodeId, link: Option<&Link>) {
        let mut services = self.0.services.write().expect(NO_PANIC);
        let event = if let Some(link) = link {
            lock(&self.0.links).insert(peer, link.clone());
            services.announced.insert(peer);
            Incoming::Up
        } else {
            lock(&self.0.links).remove(&peer);
            services.announced.remove(&peer);
            Incoming::Down
        };
        self.0.peers.send_replace(services.announced.clone());
        services.listeners.values().for_each(|on| on(peer, event.clone()));
    }

    fn dispatch(&self, peer: NodeId, link: &Link, kind: Kind, body: Bytes) {
        let services = self.0.services.read().expect(NO_PANIC);
        match kind {
            Kind::Ping => {}
            Kind::Message(service) => {
                if let Some(on) = services.listeners.get(&service) {
                    on(peer, Incoming::Message(body));
                }
            }
            Kind::Call(service, call) => match services.servers.get(&service) {
                Some(answer) => {
                    let (reply, link) = (answer(peer, body), link.clone());
                    self.spawn(async move { link.push(Kind::Reply(call), &[reply.await]) });
                }
                None => link.push(Kind::NoReply(call), &[]),
            },
            Kind::Reply(call) => link.end_call(call, Some(body)),
            Kind::NoReply(call) => link.end_call(call, None),
        }
    }
}

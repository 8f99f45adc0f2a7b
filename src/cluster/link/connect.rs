//! Dials and accepts peers, and settles on one link for each.
//!
//! Both ends of a pair dial. The one with the lower id has the last word, and refuses a second link.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{sleep, timeout},
};

use super::{
    Failure, Link, Mesh, Refusal,
    hello::{Hello, Opening, agree_on_version, hear, say},
    lock,
    secret::Stream,
};
use crate::routing::NodeId;

const MAX_STRANGERS: usize = 64;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(3);
const REDIAL_DELAY: Duration = Duration::from_millis(100);
/// After a refusal that only an operator can put right.
const REFUSED_DELAY: Duration = Duration::from_secs(1);
const INQUIRY_TIMEOUT: Duration = Duration::from_secs(30);

/// The latest link that was agreed with a peer.
pub(super) struct Claim {
    pub hello: Hello,
    pub link: Link,
    /// Held while a link runs, so that listeners hear the end of one before the next.
    turn: Arc<tokio::sync::Mutex<()>>,
}

/// A claim that is given up, at whichever step, closes its link.
struct Claimed(Link, Arc<tokio::sync::Mutex<()>>);

impl Drop for Claimed {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Mesh {
    /// Asks whoever listens at `address` one question. Neither has to be a member of anything.
    pub async fn inquire(&self, address: &str, question: Bytes) -> Result<Bytes, Failure> {
        let mut stream = timeout(HANDSHAKE_TIMEOUT, self.reach(address)).await??;
        say(&mut stream, &Opening::Inquiry(question.into())).await?;
        Ok(timeout(INQUIRY_TIMEOUT, hear(&mut stream)).await??)
    }

    async fn reach(&self, address: &str) -> Result<Stream, Failure> {
        let mut stream = self.0.credentials.dial(address).await?;
        agree_on_version(&mut stream).await.map(|()| stream)
    }

    pub(super) async fn keep_accepting(self, listener: TcpListener) {
        let strangers = Arc::new(Semaphore::new(MAX_STRANGERS));
        loop {
            let Ok((socket, from)) = listener.accept().await else {
                // File descriptors are short.
                sleep(REDIAL_DELAY).await;
                continue;
            };
            let Ok(permit) = strangers.clone().try_acquire_owned() else { continue };
            let mesh = self.clone();
            self.spawn(async move {
                if let Err(failure) = mesh.accept(socket, permit).await {
                    mesh.0.complaints.log(&from.to_string(), &failure);
                }
            });
        }
    }

    async fn accept(&self, socket: TcpStream, permit: OwnedSemaphorePermit) -> Result<(), Failure> {
        let open = async {
            let mut stream = self.0.credentials.accept(socket).await?;
            drop(permit);
            agree_on_version(&mut stream).await?;
            Ok::<_, Failure>((hear(&mut stream).await?, stream))
        };
        match timeout(HANDSHAKE_TIMEOUT, open).await?? {
            (Opening::Link(theirs), mut stream) => {
                let mine = self.hello();
                say(&mut stream, &mine).await?;
                mine.map_err(Failure::Refusing)?;
                self.link_up(stream, theirs).await
            }
            (Opening::Inquiry(question), mut stream) => {
                let answer = lock(&self.0.inquiries).clone();
                let answer = answer.ok_or(Failure::Refusing(Refusal::NotReady))?;
                Ok(say(&mut stream, &answer(question.into()).await).await?)
            }
        }
    }

    pub(super) async fn keep_dialling(self, peer: NodeId) {
        for prefers_heard in [true, false].into_iter().cycle() {
            let claimed = lock(&self.0.state).claims.get(&peer).map(|it| it.link.clone());
            if let Some(link) = claimed {
                link.closed().await;
            }
            let Some(address) = self.address_of(peer, prefers_heard) else { return };
            let outcome = self.dial(&address).await;
            outcome.as_ref().err().inspect(|failure| self.0.complaints.log(&address, failure));
            let is_routine = outcome.err().is_none_or(|failure| failure.is_routine());
            sleep(if is_routine { REDIAL_DELAY } else { REFUSED_DELAY }).await;
        }
    }

    /// A peer that has moved says so before the directory does.
    fn address_of(&self, peer: NodeId, prefers_heard: bool) -> Option<String> {
        let state = lock(&self.0.state);
        let listed = state.directory.as_ref()?.addresses.get(&peer)?;
        let heard = state.claims.get(&peer).map(|claim| &claim.hello.address);
        Some(heard.filter(|_| prefers_heard).unwrap_or(listed).clone())
    }

    async fn dial(&self, address: &str) -> Result<(), Failure> {
        let open = async {
            let mine = self.hello().map_err(Failure::Refusing)?;
            let mut stream = self.reach(address).await?;
            say(&mut stream, &Opening::Link(mine)).await?;
            let theirs: Result<Hello, Refusal> = hear(&mut stream).await?;
            Ok::<_, Failure>((stream, theirs.map_err(Failure::Refused)?))
        };
        let (stream, theirs) = timeout(HANDSHAKE_TIMEOUT, open).await??;
        self.link_up(stream, theirs).await
    }

    fn hello(&self) -> Result<Hello, Refusal> {
        let state = lock(&self.0.state);
        let directory = state.directory.as_ref().ok_or(Refusal::NotReady)?;
        Ok(Hello {
            cluster: directory.cluster,
            node: self.0.me,
            run: self.0.run,
            edition: directory.edition,
            address: self.0.address.clone(),
        })
    }

    async fn link_up(&self, mut stream: Stream, theirs: Hello) -> Result<(), Failure> {
        let claimed = timeout(HANDSHAKE_TIMEOUT, self.agree(&mut stream, &theirs)).await?;
        if let Err(Failure::Refused(Refusal::Forgotten)) = claimed {
            self.be_forgotten();
        }
        let (mesh, claimed) = (self.clone(), claimed?);
        // It ends with its link, and so gets to tell the listeners.
        tokio::spawn(async move {
            let Claimed(link, turn) = &claimed;
            let _turn = turn.lock().await;
            mesh.run_link(stream, link, &theirs).await;
        });
        Ok(())
    }

    async fn agree(&self, stream: &mut Stream, theirs: &Hello) -> Result<Claimed, Failure> {
        type Verdict = Result<(), Refusal>;
        if self.0.me < theirs.node {
            hear::<Verdict>(stream).await?.map_err(Failure::Refused)?;
            let claimed = self.claim(theirs);
            say(stream, &claimed.as_ref().map(drop)).await?;
            claimed.map_err(Failure::Refusing)
        } else {
            let verdict = lock(&self.0.state).admit(self.0.me, theirs);
            say(stream, &verdict).await?;
            verdict.map_err(Failure::Refusing)?;
            hear::<Verdict>(stream).await?.map_err(Failure::Refused)?;
            self.claim(theirs).map_err(Failure::Refusing)
        }
    }

    fn claim(&self, theirs: &Hello) -> Result<Claimed, Refusal> {
        let mut state = lock(&self.0.state);
        state.admit(self.0.me, theirs)?;
        let mut turn = Arc::default();
        if let Some(old) = state.claims.get(&theirs.node) {
            if self.0.me < theirs.node && old.hello.run == theirs.run && !old.link.is_closed() {
                return Err(Refusal::AlreadyLinked);
            }
            old.link.close();
            turn = old.turn.clone();
        }
        let claim = Claim { hello: theirs.clone(), link: Link::default(), turn };
        let claimed = Claimed(claim.link.clone(), claim.turn.clone());
        state.claims.insert(theirs.node, claim);
        Ok(claimed)
    }
}

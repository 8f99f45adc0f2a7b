//! Meshes in one process, on loopback, with a cable between each two that can be cut.

use std::{
    collections::{BTreeMap, BTreeSet},
    net,
    time::Duration,
};

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    time::{sleep, timeout},
};

use super::{Directory, Mesh, Secret};
use crate::routing::NodeId;

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Wiring {
    listening: watch::Sender<BTreeMap<NodeId, String>>,
    /// Each has its lower id first.
    cut: watch::Sender<BTreeSet<[NodeId; 2]>>,
}

pub(crate) fn mesh_with(me: NodeId, secret: &str) -> (Mesh, String) {
    let listener = net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    // It advertises no address, so that peers cannot get round the cables.
    (Mesh::start(me, String::new(), listener, Secret(secret.into())).unwrap(), address)
}

impl Wiring {
    /// Takes the place of any earlier mesh of this id.
    pub fn mesh(&self, me: NodeId) -> Mesh {
        let (mesh, address) = mesh_with(me, "secret");
        self.listening.send_modify(|all| _ = all.insert(me, address));
        mesh
    }

    pub async fn introduce(&self, mesh: &Mesh, edition: u64, members: &[NodeId]) {
        mesh.set_directory(self.directory(mesh, edition, members).await);
    }

    pub async fn directory(&self, of: &Mesh, edition: u64, members: &[NodeId]) -> Directory {
        let mut addresses = BTreeMap::new();
        for &member in members {
            addresses.insert(member, self.cable(of.me(), member).await);
        }
        Directory { cluster: 7, edition, addresses }
    }

    /// Nothing passes, and nobody is told.
    pub fn cut(&self, one: NodeId, other: NodeId) {
        self.cut.send_modify(|cut| _ = cut.insert([one.min(other), one.max(other)]));
    }

    pub fn mend(&self) {
        self.cut.send_modify(BTreeSet::clear);
    }

    async fn cable(&self, from: NodeId, to: NodeId) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (listening, cut) = (self.listening.subscribe(), self.cut.subscribe());
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                let Some(address) = listening.borrow().get(&to).cloned() else { continue };
                let Ok(far) = TcpStream::connect(address).await else { continue };
                tokio::spawn(relay(near, far, [from.min(to), from.max(to)], cut.clone()));
            }
        });
        address
    }
}

async fn relay(
    mut near: TcpStream,
    mut far: TcpStream,
    pair: [NodeId; 2],
    mut cut: watch::Receiver<BTreeSet<[NodeId; 2]>>,
) {
    [&near, &far].into_iter().for_each(|socket| drop(socket.set_nodelay(true)));
    tokio::select! {
        biased;
        _ = cut.wait_for(|cut| cut.contains(&pair)) => {}
        _ = copy_bidirectional(&mut near, &mut far) => return,
    }
    drop(cut.wait_for(|cut| !cut.contains(&pair)).await);
}

pub(crate) async fn soon<T>(outcome: impl Future<Output = T>) -> T {
    timeout(PATIENCE, outcome).await.expect("it never happened")
}

pub(crate) async fn until(mut is_so: impl FnMut() -> bool) {
    soon(async {
        while !is_so() {
            sleep(Duration::from_millis(2)).await;
        }
    })
    .await;
}

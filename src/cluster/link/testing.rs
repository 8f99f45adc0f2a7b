//! Meshes in one process, on loopback.

use std::{net::TcpListener, time::Duration};

use super::{Directory, Mesh, Secret};
use crate::routing::NodeId;

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) fn mesh(me: NodeId) -> Mesh {
    mesh_with(me, "secret")
}

pub(crate) fn mesh_with(me: NodeId, secret: &str) -> Mesh {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    Mesh::start(me, address, listener, Secret(secret.into())).unwrap()
}

pub(crate) fn directory(edition: u64, members: &[&Mesh]) -> Directory {
    let addresses = members.iter().map(|mesh| (mesh.me(), mesh.0.address.clone())).collect();
    Directory { cluster: 7, edition, addresses }
}

/// Makes each known to all, and waits for the links.
pub(crate) async fn link_all(members: &[&Mesh]) {
    members.iter().for_each(|mesh| mesh.set_directory(directory(1, members)));
    for mesh in members {
        until(|| members.iter().all(|peer| mesh.is_up(peer.me()))).await;
    }
}

pub(crate) async fn soon<T>(outcome: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, outcome).await.expect("it never happened")
}

pub(crate) async fn until(mut is_so: impl FnMut() -> bool) {
    soon(async {
        while !is_so() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    })
    .await;
}

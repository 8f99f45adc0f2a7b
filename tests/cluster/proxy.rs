//! A TCP proxy in front of each node's cluster port, to cut nodes off without a word.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::net::SocketAddr;

use tokio::io::copy_bidirectional_with_sizes;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

const BUFFER_BYTES: usize = 256 * 1024;

pub struct Network {
    runtime: Runtime,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    /// By node.
    pids: BTreeMap<usize, i32>,
    /// Each has its lower node first.
    cut: BTreeSet<[usize; 2]>,
}

impl Network {
    pub fn new() -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        Self { runtime, state: watch::Sender::default() }
    }

    /// Gives the address that leads to the node, which listens at `target`.
    pub fn proxy(&self, node: usize, target: SocketAddr) -> SocketAddr {
        let listener = self.runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, state) = (listener.local_addr().unwrap(), self.state.subscribe());
        self.runtime.spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(relay(near, node, target, state.clone()));
            }
        });
        address
    }

    pub fn note_process(&self, node: usize, pid: i32) {
        self.state.send_modify(|state| _ = state.pids.insert(node, pid));
    }

    pub fn cut(&self, one: usize, other: usize) {
        self.state.send_modify(|state| _ = state.cut.insert([one.min(other), one.max(other)]));
    }

    pub fn heal(&self) {
        self.state.send_modify(|state| state.cut.clear());
    }
}

/// While the pair is cut, bytes and hang-ups wait, as they do in a network that drops packets.
async fn relay(
    mut near: TcpStream,
    to: usize,
    target: SocketAddr,
    mut state: watch::Receiver<State>,
) -> Option<()> {
    let mut far = TcpStream::connect(target).await.ok()?;
    [&near, &far].into_iter().for_each(|socket| drop(socket.set_nodelay(true)));
    let (ports, mut from) = ([near.peer_addr().ok()?.port(), near.local_addr().ok()?.port()], None);
    let copy = copy_bidirectional_with_sizes(&mut near, &mut far, BUFFER_BYTES, BUFFER_BYTES);
    let mut copy = std::pin::pin!(copy);
    loop {
        let is_cut = {
            let State { pids, cut } = &*state.borrow_and_update();
            if from.is_none() && !cut.is_empty() {
                from = dialler(ports, pids);
            }
            // One whose dialler has gone carries nothing that anyone waits for.
            from.map_or(!cut.is_empty(), |from| cut.contains(&[from.min(to), from.max(to)]))
        };
        tokio::select! {
            biased;
            changed = state.changed() => changed.ok()?,
            _ = &mut copy, if !is_cut => return None,
        }
    }
}

/// All nodes dial the same proxy from the same address, so only the kernel knows which one did.
fn dialler(ports: [u16; 2], pids: &BTreeMap<usize, i32>) -> Option<usize> {
    let [local, remote] = ports.map(|port| format!(":{port:04X}"));
    let sockets = fs::read_to_string("/proc/net/tcp").unwrap();
    let mut rows = sockets.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let row = rows.find(|row| row[1].ends_with(&local) && row[2].ends_with(&remote))?;
    let socket = format!("socket:[{}]", row[9]);
    let has_socket = |pid| {
        let mut files = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        files.any(|file| fs::read_link(file.path()).is_ok_and(|it| it.as_os_str() == &*socket))
    };
    pids.iter().find(|&(_, &pid)| has_socket(pid)).map(|(&node, _)| node)
}

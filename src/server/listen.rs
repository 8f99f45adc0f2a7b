//! Opens listening sockets.

use std::{
    fs, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    os::{
        fd::AsRawFd,
        unix::{fs::PermissionsExt, net::UnixListener},
    },
    path::Path,
};

use anyhow::{Context, Result};
use socket2::{Domain, Socket, Type};

use crate::http::SOCKET_NAME;

/// The kernel lowers this to its own limit.
const BACKLOG: i32 = 65_535;

/// Every interface: IPv6 and IPv4 together or, on a host without IPv6, IPv4.
pub(super) fn everywhere(port: u16) -> SocketAddr {
    match Socket::new(Domain::IPV6, Type::STREAM, None) {
        Ok(_) => (Ipv6Addr::UNSPECIFIED, port).into(),
        Err(_) => (Ipv4Addr::UNSPECIFIED, port).into(),
    }
}

/// Returns the listener with its address, which names the port even if 0 was asked for.
pub(super) fn on(address: SocketAddr, purpose: &str) -> Result<(TcpListener, SocketAddr)> {
    let open = || -> io::Result<_> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        socket.set_reuse_address(true)?;
        // Accepted sockets inherit this. Shards batch their writes themselves.
        socket.set_tcp_nodelay(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        let listener = TcpListener::from(socket);
        listener.local_addr().map(|bound| (listener, bound))
    };
    open().with_context(|| format!("cannot listen for {purpose} on {address}"))
}

/// The socket for `leveretctl`, in a data folder that is locked and private.
pub(super) fn in_folder(path: &Path) -> io::Result<UnixListener> {
    // A socket's path may have only 107 bytes, and this one is short wherever the folder is.
    let folder = fs::File::open(path)?;
    let path = format!("/proc/self/fd/{}/{SOCKET_NAME}", folder.as_raw_fd());
    // If an old one cannot be removed, binding says so.
    drop(fs::remove_file(&path));
    let listener = UnixListener::bind(&path)?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
    listener.set_nonblocking(true).map(|()| listener)
}

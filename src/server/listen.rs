//! Opens listening sockets.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
};

use anyhow::{Context, Result};
use socket2::{Domain, Socket, Type};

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

//! Opens listening sockets.

use std::{
    fs, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    os::{
        fd::AsRawFd,
        unix::{fs::PermissionsExt, net::UnixListener},
    },
    path::Path,
};

use anyhow::{Context, Result};
use socket2::{Domain, Socket, Type};

use crate::{
    config::{Address, Service, SocketOptions},
    http::{Endpoint, SOCKET_NAME},
    tls,
};

/// Opens a protocol's listeners, the plain ones first.
pub(super) fn all(
    service: &Service,
    tls: &Option<tls::Acceptor>,
    options: SocketOptions,
    purpose: &str,
) -> Result<Vec<Endpoint>> {
    let open = |(&address, tls): (_, &Option<_>)| {
        let (listener, address) = on(resolve(address), options, purpose)?;
        Ok(Endpoint { listener, address, tls: tls.clone() })
    };
    let plain = service.plain.iter().map(|address| (address, &None));
    plain.chain(service.secure.iter().map(|address| (address, tls))).map(open).collect()
}

pub(super) fn resolve(Address { ip, port }: Address) -> SocketAddr {
    (ip.unwrap_or_else(everywhere), port).into()
}

/// Every interface: IPv6 and IPv4 together or, on a host without IPv6, IPv4.
fn everywhere() -> IpAddr {
    match Socket::new(Domain::IPV6, Type::STREAM, None) {
        Ok(_) => Ipv6Addr::UNSPECIFIED.into(),
        Err(_) => Ipv4Addr::UNSPECIFIED.into(),
    }
}

/// Returns the listener with its address, which names the port even if 0 was asked for.
pub(super) fn on(
    address: SocketAddr,
    options: SocketOptions,
    purpose: &str,
) -> Result<(TcpListener, SocketAddr)> {
    let open = || -> io::Result<_> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        socket.set_reuse_address(true)?;
        socket.set_nonblocking(true)?;
        // Accepted sockets inherit these.
        socket.set_tcp_nodelay(options.no_delay)?;
        socket.set_keepalive(options.keep_alive)?;
        options.send_buffer_bytes.map_or(Ok(()), |size| socket.set_send_buffer_size(size))?;
        options.receive_buffer_bytes.map_or(Ok(()), |size| socket.set_recv_buffer_size(size))?;
        socket.bind(&address.into())?;
        socket.listen(options.backlog)?;
        let listener = TcpListener::from(socket);
        listener.local_addr().map(|bound| (listener, bound))
    };
    open().with_context(|| format!("cannot listen for {purpose} on {address}"))
}

/// A socket's path may have only 107 bytes, and this one is short wherever the open `folder` is.
pub fn socket_path(folder: &fs::File) -> String {
    format!("/proc/self/fd/{}/{SOCKET_NAME}", folder.as_raw_fd())
}

/// The socket for `leveretctl`, in a data folder that is locked and private.
pub(super) fn in_folder(path: &Path) -> io::Result<UnixListener> {
    let folder = fs::File::open(path)?;
    let path = socket_path(&folder);
    // If an old one cannot be removed, binding says so.
    drop(fs::remove_file(&path));
    let listener = UnixListener::bind(&path)?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
    listener.set_nonblocking(true).map(|()| listener)
}

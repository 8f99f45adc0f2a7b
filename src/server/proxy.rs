//! The PROXY protocol, by which a load balancer names the client that it speaks for.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, bail, ensure};
use ppp::{v1, v2};
use tokio::io::{AsyncRead, AsyncReadExt};

/// Enough to tell the versions apart, and less than a client sends that uses neither.
const START_BYTES: usize = 6;
const V1_MAX_BYTES: usize = 107;
/// The fixed part of version 2, which ends with the length of the rest.
const V2_FIXED_BYTES: usize = 16;
const V2_MAX_BYTES: usize = 4096;

/// The client's address, and the one that it connected to.
pub(super) type Route = (SocketAddr, SocketAddr);

/// Stands for a client that the proxy cannot name, which must not pass for a local one.
const UNKNOWN: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0);

/// Reads the header and not a byte more. `direct` is the route of the proxy's own connection.
pub(super) async fn read_header(
    stream: &mut (impl AsyncRead + Unpin),
    direct: Route,
) -> Result<Route> {
    let mut header = Vec::new();
    read_to(START_BYTES, &mut header, stream).await?;
    let route = if header == b"PROXY " {
        while !header.ends_with(b"\n") {
            ensure!(header.len() < V1_MAX_BYTES, "the PROXY header is too long");
            header.push(stream.read_u8().await?);
        }
        match v1::Header::try_from(&header[..]).context("bad PROXY header")?.addresses {
            v1::Addresses::Tcp4(it) => Some(route_v4(it)),
            v1::Addresses::Tcp6(it) => Some(route_v6(it)),
            v1::Addresses::Unknown => None,
        }
    } else if v2::PROTOCOL_PREFIX.starts_with(&header) {
        read_to(V2_FIXED_BYTES, &mut header, stream).await?;
        let len = V2_FIXED_BYTES + usize::from(u16::from_be_bytes([header[14], header[15]]));
        ensure!(len <= V2_MAX_BYTES, "the PROXY header is too long");
        read_to(len, &mut header, stream).await?;
        let header = v2::Header::try_from(&header[..]).context("bad PROXY header")?;
        match (header.command, header.addresses) {
            (v2::Command::Local, _) => Some(direct),
            (_, v2::Addresses::IPv4(it)) => Some(route_v4(it)),
            (_, v2::Addresses::IPv6(it)) => Some(route_v6(it)),
            _ => None,
        }
    } else {
        bail!("no PROXY header");
    };
    Ok(route.unwrap_or((UNKNOWN, direct.1)))
}

async fn read_to(
    len: usize,
    header: &mut Vec<u8>,
    stream: &mut (impl AsyncRead + Unpin),
) -> Result<()> {
    let start = header.len();
    header.resize(len, 0);
    stream.read_exact(&mut header[start..]).await?;
    Ok(())
}

fn route_v4(it: v1::IPv4) -> Route {
    (
        (it.source_address, it.source_port).into(),
        (it.destination_address, it.destination_port).into(),
    )
}

fn route_v6(it: v1::IPv6) -> Route {
    (
        (it.source_address, it.source_port).into(),
        (it.destination_address, it.destination_port).into(),
    )
}

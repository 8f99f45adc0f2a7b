//! The floor: what it costs to move the bytes and do nothing else.

use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
};

use anyhow::{Context, Result};
use leveret::connection::limits::READ_BUFFER_BYTES;

/// Serves one pair of connections after another, until the process is ended.
pub fn run(port: u16) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("cannot listen on port {port}"))?;
    loop {
        let ((from, _), (to, _)) = (listener.accept()?, listener.accept()?);
        // Either side may hang up at any time, which only ends its pair.
        let _ = copy(from, to);
    }
}

fn copy(mut from: TcpStream, mut to: TcpStream) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut buffer = vec![0; READ_BUFFER_BYTES];
    while let len @ 1.. = from.read(&mut buffer)? {
        to.write_all(&buffer[..len])?;
    }
    Ok(())
}

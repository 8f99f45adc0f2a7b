//! Carries the frames of one link, and notices when the peer falls silent.

use std::{
    convert::Infallible,
    io::{self, IoSlice},
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use bytes::{BufMut, Bytes};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf},
    task::coop::consume_budget,
    time::sleep,
};

use super::{
    Link,
    frame::{HEADER_BYTES, Kind},
    secret::Stream,
};

const PING_INTERVAL: Duration = Duration::from_millis(200);
/// Silence is counted in this node's own pings, so a pause of its own counts as one.
const MAX_SILENT_PINGS: u32 = 9;
const MAX_SLICES: usize = 256;

/// Runs until the link ends, and says why it did.
pub(super) async fn carry(stream: Stream, link: &Link, take: impl Fn(Kind, Bytes)) -> io::Error {
    let ((reader, writer), silent_pings) = (tokio::io::split(stream), AtomicU32::new(0));
    tokio::select! {
        Err(error) = read(reader, &silent_pings, take) => match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("it hung up"),
            _ => error,
        },
        Err(error) = write(writer, link) => error,
        () = ping(link, &silent_pings) => io::Error::other("it has fallen silent"),
        () = link.closed() => io::Error::other("this node hung up"),
    }
}

async fn read(
    mut reader: ReadHalf<Stream>,
    silent_pings: &AtomicU32,
    take: impl Fn(Kind, Bytes),
) -> io::Result<Infallible> {
    let mut header = [0; HEADER_BYTES];
    loop {
        reader.read_exact(&mut header).await?;
        let (kind, length) = Kind::parse(&header)?;
        // Each body has a block of its own, so that one which is kept holds no others.
        let mut body = Vec::with_capacity(length).limit(length);
        loop {
            // Pings wait behind a long frame, so any part of one is a sign of life.
            silent_pings.store(0, Relaxed);
            consume_budget().await;
            if !body.has_remaining_mut() {
                break;
            }
            if reader.read_buf(&mut body).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        take(kind, body.into_inner().into());
    }
}

async fn write(mut writer: WriteHalf<Stream>, link: &Link) -> io::Result<Infallible> {
    loop {
        for chunks in link.take().await.chunks(MAX_SLICES) {
            let mut slices: Vec<_> = chunks.iter().map(|chunk| IoSlice::new(chunk)).collect();
            let mut rest = &mut slices[..];
            while !rest.is_empty() {
                let written = writer.write_vectored(rest).await?;
                if written == 0 {
                    return Err(io::ErrorKind::WriteZero.into());
                }
                link.count_sent(written);
                IoSlice::advance_slices(&mut rest, written);
            }
        }
        writer.flush().await?;
    }
}

async fn ping(link: &Link, silent_pings: &AtomicU32) {
    while silent_pings.fetch_add(1, Relaxed) < MAX_SILENT_PINGS {
        link.push(Kind::Ping, &[]);
        sleep(PING_INTERVAL).await;
    }
}

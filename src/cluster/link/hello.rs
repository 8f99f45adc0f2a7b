//! What two nodes say to each other once both have proved the secret, and who gets a link.

use std::{collections::BTreeMap, io};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Failure, Refusal, secret::Stream};
use crate::routing::NodeId;

const VERSION: u32 = 1;
const MAX_MESSAGE_BYTES: u32 = 1 << 20;

/// The members, as far as this node knows that they are committed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Directory {
    pub cluster: u64,
    /// Rises with each change, on all nodes alike.
    pub edition: u64,
    pub addresses: BTreeMap<NodeId, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Hello {
    pub cluster: u64,
    pub node: NodeId,
    /// Tells one start of a node from the next.
    pub run: u64,
    /// Of a directory that lists the node.
    pub edition: u64,
    pub address: String,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Opening {
    Link(Hello),
    /// One question about membership, which is all that an outsider may ask.
    Inquiry(Vec<u8>),
}

impl Directory {
    /// One that is not listed has been removed, unless it knows of a later edition than this.
    pub(super) fn admit(&self, hello: &Hello) -> Result<(), Refusal> {
        if hello.cluster != self.cluster {
            Err(Refusal::OtherCluster)
        } else if self.addresses.contains_key(&hello.node) || hello.edition > self.edition {
            Ok(())
        } else {
            Err(Refusal::Forgotten)
        }
    }
}

pub(super) async fn agree_on_version(stream: &mut Stream) -> Result<(), Failure> {
    stream.write_u32(VERSION).await?;
    stream.flush().await?;
    match stream.read_u32().await? {
        VERSION => Ok(()),
        other => Err(Failure::OtherVersion(other)),
    }
}

pub(super) async fn say(stream: &mut Stream, message: &impl Serialize) -> io::Result<()> {
    let body = super::encode(message);
    stream.write_all(&[&(body.len() as u32).to_be_bytes(), &*body].concat()).await?;
    stream.flush().await
}

pub(super) async fn hear<T: DeserializeOwned>(stream: &mut Stream) -> io::Result<T> {
    let length = stream.read_u32().await?;
    if length > MAX_MESSAGE_BYTES {
        return Err(io::Error::other("a greeting is too long"));
    }
    let mut body = vec![0; length as usize];
    stream.read_exact(&mut body).await?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}

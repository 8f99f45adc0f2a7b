//! Names are bytes on the wire, and need not be UTF-8.

use std::{
    borrow::{Borrow, Cow},
    fmt,
    ops::Deref,
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

/// An owned name, key or tag that is cheap to share between shards.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Name(Arc<[u8]>);

impl Name {
    /// How many characters [`Self::random`] adds to the prefix.
    pub const RANDOM_LEN: usize = 22;

    /// A name that the broker chooses, which nobody can guess.
    pub fn random(prefix: &str) -> Self {
        let mut name = prefix.to_owned();
        BASE64_URL_SAFE_NO_PAD.encode_string(rand::random::<[u8; 16]>(), &mut name);
        name.as_str().into()
    }

    /// The name without line breaks, which RabbitMQ drops from queue and exchange names.
    pub fn without_line_breaks(name: &[u8]) -> Self {
        Self(name.iter().copied().filter(|byte| !b"\r\n".contains(byte)).collect())
    }
}

impl Name {
    /// For a log, which quotes and escapes it as its format needs.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self)
    }
}

impl From<&[u8]> for Name {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl Deref for Name {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Borrow<[u8]> for Name {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

/// Shows a client's bytes in a reply text.
pub struct Text<'a>(pub &'a [u8]);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(self.0))
    }
}

/// Names a queue or an exchange in a reply text: `queue 'jobs' in vhost '/'`.
#[derive(Clone, Copy)]
pub struct Resource<'a> {
    kind: &'static str,
    name: &'a [u8],
    vhost: &'a [u8],
}

impl<'a> Resource<'a> {
    pub fn queue(name: &'a [u8], vhost: &'a [u8]) -> Self {
        Self { kind: "queue", name, vhost }
    }

    pub fn exchange(name: &'a [u8], vhost: &'a [u8]) -> Self {
        Self { kind: "exchange", name, vhost }
    }

    pub fn not_found(self) -> super::Error {
        super::ReplyCode::NotFound.because(format_args!("no {self}"))
    }
}

impl fmt::Display for Resource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} '{}' in vhost '{}'", self.kind, Text(self.name), Text(self.vhost))
    }
}

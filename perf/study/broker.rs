//! A running broker, and the name that stands for its URI in all output.

use anyhow::{Context, Result, ensure};

use crate::client::{Client, Uri};

pub struct Broker {
    pub name: String,
    pub uri: Uri,
}

impl Broker {
    /// Logs in to each once. The texts are not parsed by `clap`, which would repeat a password.
    pub fn reach_all(texts: &[String]) -> Result<Vec<Self>> {
        let mut brokers = Vec::<Self>::new();
        for text in texts {
            let Self { mut name, uri } = Self::parse(text)?;
            if brokers.iter().any(|other| other.name == name) {
                name = format!("{name} #{}", brokers.len() + 1);
            }
            Client::open(&uri, 0).and_then(Client::close).with_context(|| name.clone())?;
            brokers.push(Self { name, uri });
        }
        Ok(brokers)
    }

    fn parse(text: &str) -> Result<Self> {
        // An `=` after a colon belongs to the URI's password or query.
        let named = text.split_once('=').filter(|(name, _)| !name.contains(':'));
        let (name, uri) = named.unwrap_or(("", text));
        ensure!(!name.contains(char::is_control), "a broker's name cannot hold control characters");
        let uri: Uri = uri.parse()?;
        Ok(Self { name: if name.is_empty() { uri.address.clone() } else { name.into() }, uri })
    }
}

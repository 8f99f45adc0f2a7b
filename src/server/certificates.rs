//! Loads the certificates of the TLS listeners, and keeps them up to date.

use std::{io, thread, time::Duration};

use anyhow::{Context, Result};

use crate::{
    config::{Config, Service},
    tls::{Acceptor, Reloader},
};

const RELOAD_EVERY: Duration = Duration::from_secs(1);

/// A protocol has an acceptor if it has a TLS listener.
pub(super) struct Certificates {
    pub amqp: Option<Acceptor>,
    pub http: Option<Acceptor>,
    pub metrics: Option<Acceptor>,
    reloaders: Vec<Reloader>,
}

impl Certificates {
    pub fn load(config: &Config) -> Result<Self> {
        let mut reloaders = Vec::new();
        let mut load = |(prefix, service): (&'static str, &Service)| -> Result<_> {
            if service.secure.is_empty() {
                return Ok(None);
            }
            let (acceptor, reloader) = Acceptor::new(&service.tls).context(prefix)?;
            reloaders.push(reloader);
            Ok(Some(acceptor))
        };
        let [amqp, http, metrics] = config.services();
        Ok(Self { amqp: load(amqp)?, http: load(http)?, metrics: load(metrics)?, reloaders })
    }

    /// On a thread of its own, since the files may be on a slow mount.
    pub fn keep_reloading(self) -> io::Result<()> {
        let mut reloaders = self.reloaders;
        if reloaders.is_empty() {
            return Ok(());
        }
        let reload = move || {
            loop {
                thread::sleep(RELOAD_EVERY);
                reloaders.iter_mut().for_each(Reloader::check);
            }
        };
        thread::Builder::new().name("certificates".into()).spawn(reload).map(drop)
    }
}

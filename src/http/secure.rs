//! A listener that gives axum connections whose TLS handshake is over.

use std::{io, net::SocketAddr};

use axum::serve::Listener;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::mpsc,
};
use tokio_rustls::server::TlsStream;

use crate::tls;

pub(super) struct SecureListener {
    address: SocketAddr,
    ready: mpsc::UnboundedReceiver<(TlsStream<TcpStream>, SocketAddr)>,
}

impl SecureListener {
    /// Each handshake is a task, so that a silent client holds up no other.
    pub fn spawn(mut listener: TcpListener, tls: tls::Acceptor) -> io::Result<Self> {
        let (address, (sender, ready)) = (listener.local_addr()?, mpsc::unbounded_channel());
        tokio::spawn(async move {
            loop {
                let (socket, peer) = Listener::accept(&mut listener).await;
                let (tls, sender) = (tls.clone(), sender.clone());
                tokio::spawn(async move {
                    match tls.accept(socket).await {
                        Ok(stream) => drop(sender.send((stream, peer))),
                        Err(error) => tls::log_refusal(peer, &error),
                    }
                });
            }
        });
        Ok(Self { address, ready })
    }
}

impl Listener for SecureListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        self.ready.recv().await.expect("the accepting task never ends")
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.address)
    }
}

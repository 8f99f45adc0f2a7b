//! The HTTP listeners and their thread.

use std::{io, net, os::unix, sync::Arc, thread, time::Duration};

use axum::{
    Router, extract::connect_info::Connected, http::HeaderMap, middleware::map_response,
    response::Response, serve::IncomingStream,
};
use tokio::net::{TcpListener, UnixListener};

use super::{Door, api, scrape, secure::SecureListener};
use crate::{admin::Admin, tls};

/// How often the operators' copy of the topology catches up, so that old edits are freed.
const CATCH_UP_EVERY: Duration = Duration::from_secs(1);

pub struct Endpoint {
    pub listener: net::TcpListener,
    pub address: net::SocketAddr,
    pub tls: Option<tls::Acceptor>,
}

impl Connected<IncomingStream<'_, SecureListener>> for Door {
    fn connect_info(stream: IncomingStream<'_, SecureListener>) -> Self {
        Self::Network(*stream.remote_addr())
    }
}

impl Connected<IncomingStream<'_, TcpListener>> for Door {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        Self::Network(*stream.remote_addr())
    }
}

impl Connected<IncomingStream<'_, UnixListener>> for Door {
    fn connect_info(_: IncomingStream<'_, UnixListener>) -> Self {
        Self::DataFolder
    }
}

impl Endpoint {
    fn serve(self, routes: Router) -> io::Result<()> {
        let listener = TcpListener::from_std(self.listener)?;
        let service = routes.into_make_service_with_connect_info::<Door>();
        match self.tls {
            None => tokio::spawn(axum::serve(listener, service).into_future()),
            Some(tls) => {
                let listener = SecureListener::spawn(listener, tls)?;
                tokio::spawn(axum::serve(listener, service).into_future())
            }
        };
        Ok(())
    }
}

/// Serves until the process ends. Every answer of the API gets the `headers`.
pub fn spawn(
    management: Vec<Endpoint>,
    local: unix::net::UnixListener,
    metrics: Vec<Endpoint>,
    headers: HeaderMap,
    admin: Arc<Admin>,
) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    {
        let _context = runtime.enter();
        let api = api::routes(admin.clone()).layer(map_response(move |mut response: Response| {
            response.headers_mut().extend(headers.clone());
            async { response }
        }));
        management.into_iter().try_for_each(|it| it.serve(api.clone()))?;
        metrics.into_iter().try_for_each(|it| it.serve(scrape::routes(admin.clone())))?;
        let api = api.into_make_service_with_connect_info::<Door>();
        tokio::spawn(axum::serve(UnixListener::from_std(local)?, api).into_future());
    }
    let serve = move || {
        runtime.block_on(async {
            loop {
                tokio::time::sleep(CATCH_UP_EVERY).await;
                admin.read(|_| {});
            }
        })
    };
    thread::Builder::new().name("http".into()).spawn(serve).map(drop)
}

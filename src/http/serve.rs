//! The HTTP listeners and their thread.

use std::{io, net, os::unix, sync::Arc, thread, time::Duration};

use axum::{
    Router,
    extract::ConnectInfo,
    http::{HeaderMap, header},
    middleware::map_response,
    response::Response,
    serve::Listener,
};
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, UnixListener},
    sync::Semaphore,
};

use super::{Door, api, scrape, ui};
use crate::{admin::Admin, config::Site, tls};

/// How often the operators' copy of the topology catches up, so that old edits are freed.
const CATCH_UP_EVERY: Duration = Duration::from_secs(1);
/// For the head of each request, so it also ends a connection that is kept alive and not used.
const HEAD_TIMEOUT: Duration = Duration::from_secs(60);
/// On each listener, and no more than this share of the file descriptors: AMQP and the store must
/// not run short because of clients that need no login to connect. Further ones wait.
const MAX_CONNECTIONS: u64 = 1024;
const DESCRIPTOR_SHARE: u64 = 4;

pub struct Endpoint {
    pub listener: net::TcpListener,
    pub address: net::SocketAddr,
    pub tls: Option<tls::Acceptor>,
}

impl Endpoint {
    fn serve(self, routes: Router, most_connections: usize) -> io::Result<()> {
        let mut listener = TcpListener::from_std(self.listener)?;
        let seats = Arc::new(Semaphore::new(most_connections));
        tokio::spawn(async move {
            while let Ok(seat) = seats.clone().acquire_owned().await {
                // This `accept` waits out a lack of descriptors.
                let (socket, peer) = Listener::accept(&mut listener).await;
                let (tls, routes) = (self.tls.clone(), routes.clone());
                let door = Door::Network { peer, is_secure: tls.is_some() };
                tokio::spawn(async move {
                    match tls {
                        None => converse(socket, door, routes).await,
                        Some(tls) => match tls.accept(socket).await {
                            Ok(stream) => converse(stream, door, routes).await,
                            Err(error) => tls::log_refusal(peer, &error),
                        },
                    }
                    drop(seat);
                });
            }
        });
        Ok(())
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, door: Door, routes: Router) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(|mut request| {
        request.extensions_mut().insert(ConnectInfo(door));
        routes.call(request)
    });
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    // It fails when a client goes away or speaks no HTTP, which concerns nobody else.
    let _ = server.serve_connection(TokioIo::new(stream), service).await;
}

fn public_routes(api: Router, site: Site) -> Router {
    let ui = ui::routes(&site.path_prefix);
    let routes = match &*site.path_prefix {
        "" => ui.merge(api),
        prefix => ui.nest(prefix, api),
    };
    routes.layer(map_response(move |mut response: Response| {
        add_configured(response.headers_mut(), &site.headers);
        async { response }
    }))
}

fn add_configured(headers: &mut HeaderMap, configured: &HeaderMap) {
    for (name, value) in configured {
        // Browsers enforce every policy, so one that was written for RabbitMQ loosens nothing.
        if name == header::CONTENT_SECURITY_POLICY {
            headers.append(name, value.clone());
        } else {
            headers.insert(name, value.clone());
        }
    }
}

/// Serves until the process ends.
pub fn spawn(
    management: Vec<Endpoint>,
    local: unix::net::UnixListener,
    metrics: Vec<Endpoint>,
    site: Site,
    admin: Arc<Admin>,
) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    {
        let _context = runtime.enter();
        let api = api::routes(admin.clone(), site.session_lifetime);
        let public = public_routes(api.clone(), site);
        let most = (admin.node.descriptors().1 / DESCRIPTOR_SHARE).min(MAX_CONNECTIONS) as usize;
        management.into_iter().try_for_each(|it| it.serve(public.clone(), most))?;
        metrics.into_iter().try_for_each(|it| it.serve(scrape::routes(admin.clone()), most))?;
        admin.answer_peers();
        let timed = admin.clone();
        tokio::spawn(async move { timed.keep_latency().await });
        let mut local = UnixListener::from_std(local)?;
        tokio::spawn(async move {
            loop {
                let (socket, _) = Listener::accept(&mut local).await;
                tokio::spawn(converse(socket, Door::DataFolder, api.clone()));
            }
        });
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

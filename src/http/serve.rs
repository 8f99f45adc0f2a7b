//! The HTTP listeners and their thread.

use std::{io, net, os::unix, sync::Arc, thread, time::Duration};

use axum::{extract::connect_info::Connected, serve::IncomingStream};
use tokio::net::{TcpListener, UnixListener};

use super::{Door, api, scrape};
use crate::admin::Admin;

/// How often the operators' copy of the topology catches up, so that old edits are freed.
const CATCH_UP_EVERY: Duration = Duration::from_secs(1);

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

/// Serves until the process ends.
pub fn spawn(
    management: net::TcpListener,
    local: unix::net::UnixListener,
    metrics: net::TcpListener,
    admin: Arc<Admin>,
) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    {
        let _context = runtime.enter();
        let api = api::routes(admin.clone()).into_make_service_with_connect_info::<Door>();
        runtime.spawn(axum::serve(TcpListener::from_std(management)?, api.clone()).into_future());
        runtime.spawn(axum::serve(UnixListener::from_std(local)?, api).into_future());
        let scrape = scrape::routes(admin.clone());
        runtime.spawn(axum::serve(TcpListener::from_std(metrics)?, scrape).into_future());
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

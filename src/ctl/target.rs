//! Which broker to talk to, and how to reach it.

use std::{fmt, num::ParseIntError, path::PathBuf, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use clap::Args;
use http::Uri;
use leveret::tls;
use percent_encoding::percent_decode_str;
use ureq::{
    Agent,
    tls::{Certificate, RootCerts, TlsConfig},
};

use crate::{
    failure::{Exit, Result},
    socket::ControlSocket,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_LOGIN: &str = "guest";

#[derive(Args)]
#[command(next_help_heading = "Broker")]
pub struct Target {
    /// The data folder of a broker on this host [default: $LEVERET_DATA_DIR, else the broker's]
    #[arg(long, global = true, value_name = "DIR")]
    data_dir: Option<PathBuf>,

    /// The management API of a broker elsewhere, as in https://USER:PASSWORD@HOST:15671
    #[arg(long, global = true)]
    url: Option<String>,

    /// Who to log in as, if the URL does not say [default: guest]
    #[arg(long = "username", global = true, value_name = "USER", env = "LEVERET_USERNAME")]
    login_user: Option<String>,

    /// That user's password [default: guest]
    #[arg(long = "password", global = true, value_name = "PASSWORD")]
    #[arg(env = "LEVERET_PASSWORD", hide_env_values = true)]
    login_password: Option<String>,

    /// The authorities to trust, in PEM [default: the system's]
    #[arg(long, global = true, value_name = "FILE")]
    cacert: Option<PathBuf>,

    /// Fail unless the broker is this node
    #[arg(short, long, global = true)]
    pub node: Option<String>,

    /// How long to wait for an answer [default: 60, or 300 for a start]
    #[arg(short, long, global = true, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<u32>,

    // Erlang's kind of host name means nothing here.
    #[arg(long, global = true, hide = true)]
    longnames: bool,
}

fn seconds(text: &str) -> std::result::Result<u32, ParseIntError> {
    if text == "infinity" { Ok(u32::MAX) } else { text.parse() }
}

pub enum Endpoint {
    Local(ControlSocket),
    /// `base` holds no login, so it may be shown.
    Remote {
        base: String,
        host: String,
        authorization: String,
    },
}

impl Target {
    pub fn timeout_or(&self, default: Duration) -> Duration {
        self.timeout.map_or(default, |seconds| Duration::from_secs(seconds.into()))
    }

    pub fn timeout(&self) -> Duration {
        self.timeout_or(DEFAULT_TIMEOUT)
    }

    pub fn endpoint(&self) -> Result<Endpoint> {
        match &self.url {
            Some(url) => self.remote(url).ok_or_else(|| {
                // The URL is not repeated, since it may hold a password.
                Exit::Usage.because(
                    "--url must look like http[s]://[USER:PASSWORD@]HOST:PORT, with /, ? and # in \
                     the password written as %2F, %3F and %23",
                )
            }),
            None => leveret::server::data_dir(self.data_dir.as_deref())
                .map(|folder| Endpoint::Local(ControlSocket { folder }))
                .map_err(|error| Exit::Usage.because(error)),
        }
    }

    fn remote(&self, url: &str) -> Option<Endpoint> {
        // An unescaped `/`, `?` or `#` in a password would make the user's name pass for the host.
        if url.split_once("://")?.1.split_once(['/', '?', '#']).is_some_and(|it| it.1.contains('@'))
        {
            return None;
        }
        let url: Uri = url.parse().ok()?;
        let scheme = url.scheme_str().filter(|scheme| ["http", "https"].contains(scheme))?;
        let authority = url.authority()?.as_str();
        let (login, address) = authority.rsplit_once('@').unwrap_or(("", authority));
        if address != url.host()? {
            url.port_u16()?;
        }
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let choose = |in_url: &str, flag: &Option<String>| match in_url {
            "" => flag.as_deref().unwrap_or(DEFAULT_LOGIN).as_bytes().to_vec(),
            _ => percent_decode_str(in_url).collect(),
        };
        let login = [choose(user, &self.login_user), choose(password, &self.login_password)];
        let prefix = url.path().trim_end_matches('/').trim_end_matches("/api");
        Some(Endpoint::Remote {
            base: format!("{scheme}://{address}{prefix}"),
            host: url.host()?.trim_matches(['[', ']']).to_owned(),
            authorization: format!("Basic {}", BASE64_STANDARD.encode(login.join(&b':'))),
        })
    }

    pub fn agent(&self, endpoint: &Endpoint) -> Result<Agent> {
        // The login goes to the host that was named and to no other.
        let config = Agent::config_builder().proxy(None).max_redirects(0);
        let config = config.http_status_as_error(false).timeout_global(Some(self.timeout()));
        Ok(match endpoint {
            Endpoint::Local(socket) => {
                Agent::with_parts(config.build(), socket.clone(), socket.clone())
            }
            Endpoint::Remote { .. } => config.tls_config(self.tls()?).build().into(),
        })
    }

    fn tls(&self) -> Result<TlsConfig> {
        let provider = Arc::new(tls::provider());
        let config = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
        let Some(path) = &self.cacert else {
            return Ok(config.root_certs(RootCerts::PlatformVerifier).build());
        };
        let authorities = tls::certificates(path)
            .map_err(|error| Exit::BadData.because(format_args!("{error:#}")))?;
        let authorities: Vec<_> =
            authorities.iter().map(|it| Certificate::from_der(it).to_owned()).collect();
        Ok(config.root_certs(authorities.into()).build())
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(socket) => write!(f, "the data folder {}", socket.folder.display()),
            Self::Remote { base, .. } => f.write_str(base),
        }
    }
}

//! Who may log in, and with what rights.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use super::{
    Topology,
    records::{PasswordHash, Record, RecordKey, User, Vhost},
};
use crate::{
    connection::{Access, Client, Credential, Pass, Rights, Tunables},
    queue::Kind,
    routing::HashMap,
    wire::{Name, ReplyCode, Result, Text},
};

static RIGHTS_SERIAL: AtomicU64 = AtomicU64::new(1);

impl Topology {
    /// Returns the reason for a refusal, which is for the log and not for the client.
    pub fn authenticate(
        &self,
        name: &[u8],
        credential: Credential<'_>,
        is_loopback: bool,
        tunables: &Tunables,
    ) -> Result<&Arc<User>, &'static str> {
        let user = self.user_named(name);
        let is_proven = match credential {
            Credential::Certificate => true,
            Credential::Password(password) => {
                PasswordHash::verify(user.and_then(|it| it.password.as_ref()), password)
            }
        };
        let user = user.filter(|_| is_proven).ok_or("invalid credentials")?;
        if !is_loopback && tunables.loopback_users.contains(&user.name) {
            return Err("this user can only connect via localhost");
        }
        Ok(user)
    }

    /// Lets a client that has logged in into a vhost.
    pub fn enter(&self, client: &mut Client, name: &[u8], tunables: &Tunables) -> Result<Pass> {
        let refuse = |reason: String| ReplyCode::NotAllowed.because(reason);
        let missing = || refuse(format!("vhost {} not found", Text(name)));
        (client.vhost, client.vhost_name) =
            (self.find_vhost(name).ok_or_else(missing)?, name.into());
        let refused =
            format!("access to vhost '{}' refused for user '{}'", Text(name), Text(&client.user));
        let (user, vhost) = self.records_of(client).ok().ok_or_else(|| refuse(refused.clone()))?;
        client.rights = self.rights(Some(user), vhost, tunables);
        if client.rights.permission.is_none() {
            return Err(refuse(refused));
        }
        let of_vhost = (vhost.connections.take_seat(vhost.max_connections))
            .map_err(|limit| refuse(format!("{refused}: connection limit ({limit}) is reached")))?;
        let of_user = user.connections.take_seat(user.max_connections).map_err(|limit| {
            let user = &user.name;
            refuse(format!(
                "connection refused for user '{user}': user connection limit ({limit}) is reached"
            ))
        })?;
        let of_node = tunables.connections.take_seat(tunables.connection_max).map_err(|limit| {
            refuse(format!("connection refused: node connection limit ({limit}) is reached"))
        })?;
        Ok(Pass { of_user, of_vhost, of_node, user_channels: user.channels.clone() })
    }

    /// Renews a client's rights. Fails if its user or vhost has been deleted since it entered.
    pub fn review(&self, client: &mut Client, pass: &Pass, tunables: &Tunables) -> Result<()> {
        client.rights = Rights::default();
        let deleted = |what: &str, name: &Name| {
            ReplyCode::ConnectionForced.because(format_args!("{what} '{}' is deleted", Text(name)))
        };
        client.rights = match self.records_of(client) {
            Ok((user, vhost)) if pass.of_user.is_on(&user.connections) => {
                self.rights(Some(user), vhost, tunables)
            }
            Err(Missing::Vhost) => return Err(deleted("vhost", &client.vhost_name)),
            _ => return Err(deleted("user", &client.user)),
        };
        Ok(())
    }

    /// A client for one request that comes without a connection. Without a `user`, it is the
    /// broker's own.
    pub fn client(&self, user: Option<&User>, vhost: &str, tunables: &Tunables) -> Result<Client> {
        let missing =
            || ReplyCode::NotFound.because(format_args!("vhost '{vhost}' does not exist"));
        let (id, record) =
            self.find_vhost(vhost.as_bytes()).zip(self.vhost_record(vhost)).ok_or_else(missing)?;
        Ok(Client {
            user: user.map_or("", |it| &it.name).into(),
            rights: self.rights(user, record, tunables),
            ..Client::own(id, vhost.into())
        })
    }

    fn rights(&self, user: Option<&User>, vhost: &Vhost, tunables: &Tunables) -> Rights {
        let kind = vhost.default_queue_type.as_deref().and_then(Kind::from_type);
        let default_queue_kind = kind.unwrap_or(tunables.default_queue_kind);
        let Some(user) = user else {
            return Rights { default_queue_kind, ..Client::own(0, Name::default()).rights };
        };
        let permission = self.permission(&vhost.name, &user.name).cloned();
        let first = RecordKey::TopicPermission {
            vhost: vhost.name.clone(),
            user: user.name.clone(),
            exchange: String::new(),
        };
        let topics = self.records.range(first..).map_while(|(_, record)| match record {
            Record::TopicPermission(it)
                if (&it.patterns.vhost, &it.patterns.user) == (&vhost.name, &user.name) =>
            {
                Some((it.patterns.exchange.as_str().into(), it.rules.clone()))
            }
            _ => None,
        });
        let topics: HashMap<_, _> = topics.collect();
        let all = [Access::Configure, Access::Write, Access::Read];
        Rights {
            is_unrestricted: topics.is_empty()
                && permission
                    .as_ref()
                    .is_some_and(|it| all.iter().all(|&to| it.pattern(to).permits_all())),
            permission,
            topics: (!topics.is_empty()).then(|| Arc::new(topics)),
            serial: RIGHTS_SERIAL.fetch_add(1, Relaxed),
            may_impersonate: user.has_tag("impersonator"),
            max_channels: user.max_channels,
            default_queue_kind,
        }
    }

    fn records_of(&self, client: &Client) -> Result<(&User, &Vhost), Missing> {
        let name = self.space(client.vhost).and_then(|it| str::from_utf8(&it.name).ok());
        let vhost = name.and_then(|name| self.vhost_record(name)).ok_or(Missing::Vhost)?;
        Ok((self.user_named(&client.user).ok_or(Missing::User)?, vhost))
    }

    fn user_named(&self, name: &[u8]) -> Option<&Arc<User>> {
        self.user(str::from_utf8(name).ok()?)
    }
}

enum Missing {
    Vhost,
    User,
}

//! The keys that every TLS listener has, each under its own prefix.

use anyhow::Result;
use rustls::version::{TLS12, TLS13};

use super::{foreign::Effect, value::Value};
use crate::tls::{Settings, cipher_suite};

/// `None` if there is no such key.
pub(super) fn set(tls: &mut Settings, key: &[&str], value: Value) -> Result<Option<Effect>> {
    match key {
        ["certfile"] => tls.certificate_file = Some(value.0.into()),
        ["keyfile"] => tls.key_file = Some(value.0.into()),
        ["cacertfile"] => tls.authorities_file = Some(value.0.into()),
        ["verify"] => {
            tls.verifies_clients =
                value.one_of(&[("verify_peer", true), ("verify_none", false)])?;
        }
        ["fail_if_no_peer_cert"] => tls.requires_certificate = Some(value.flag()?),
        ["depth"] => tls.depth = value.number(0..=u8::MAX)?,
        ["honor_cipher_order"] => tls.prefers_own_order = value.flag()?,
        ["reuse_sessions"] => tls.resumes_sessions = value.flag()?,
        ["versions", _] => {
            let all = [
                ("tlsv1.3", Some(&TLS13)),
                ("tlsv1.2", Some(&TLS12)),
                ("tlsv1.1", None),
                ("tlsv1", None),
            ];
            return Ok(Some(allow(&mut tls.versions, value.one_of(&all)?)));
        }
        ["ciphers", _] => return Ok(Some(allow(&mut tls.cipher_suites, cipher_suite(value.0)))),
        _ => return Ok(None),
    }
    Ok(Some(Effect::Honoured))
}

/// An item that rustls lacks still starts the list, so that what is not named stays forbidden.
fn allow<T>(list: &mut Option<Vec<T>>, item: Option<T>) -> Effect {
    let effect = if item.is_some() { Effect::Honoured } else { Effect::Ignored };
    list.get_or_insert_default().extend(item);
    effect
}

//! Who may log in.

use subtle::ConstantTimeEq;

use crate::connection::Client;

const GUEST: &[u8] = b"guest";

/// Returns the reason for a refusal, which is for the log and not for the client.
pub fn authenticate(client: &Client, password: &[u8]) -> Result<(), &'static str> {
    if *client.user != *GUEST || !bool::from(password.ct_eq(GUEST)) {
        return Err("invalid credentials");
    }
    if !client.is_loopback {
        return Err("user 'guest' can only connect via localhost");
    }
    Ok(())
}

//! Names and values from the wire need not be UTF-8. Those that are not are written as RabbitMQ
//! writes them, and read back as the bytes that they were.

use base64::{Engine, display::Base64Display, prelude::BASE64_STANDARD};
use serde::{Serialize, Serializer};

use super::Json;

const PREFIX: &str = "Not UTF-8, base64 is: ";

impl Serialize for Json<&[u8]> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(self.0) {
            Ok(text) => out.serialize_str(text),
            Err(_) => {
                let encoded = Base64Display::new(self.0, &BASE64_STANDARD);
                out.collect_str(&format_args!("{PREFIX}{encoded}"))
            }
        }
    }
}

/// `None` for a text that stands for itself.
pub(super) fn decode(text: &str) -> Option<Vec<u8>> {
    let bytes = BASE64_STANDARD.decode(text.strip_prefix(PREFIX)?).ok()?;
    str::from_utf8(&bytes).is_err().then_some(bytes)
}

//! What tells apart the bindings between two ends: the escaped routing key, followed by `~` and a
//! hash if there are arguments. An empty key without arguments is a lone `~`.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use xxhash_rust::xxh3::Xxh3;

use crate::wire::Table;

const IN_KEY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
const IN_URL: &AsciiSet = &IN_KEY.remove(b'~');

pub fn of(key: &[u8], arguments: Table<'_>) -> String {
    let (key, hash) =
        (percent_encode(key, IN_KEY).to_string().replace("%20", "+"), hash(arguments));
    if key.is_empty() || !hash.is_empty() { format!("{key}~{hash}") } else { key }
}

/// Compares the key unescaped, since some clients send it that way.
pub fn matches(text: &str, key: &[u8], arguments: Table<'_>) -> bool {
    let (escaped, wanted_hash) = text.split_once('~').unwrap_or((text, ""));
    percent_decode_str(&escaped.replace('+', " ")).eq(key.iter().copied())
        && wanted_hash == hash(arguments)
}

/// As one segment of a URL's path.
pub fn escape(name: &[u8]) -> String {
    percent_encode(name, IN_URL).to_string()
}

fn hash(sorted: Table<'_>) -> String {
    if sorted == Table::default() {
        return String::new();
    }
    let mut hasher = Xxh3::new();
    sorted.entries().for_each(|entry| hasher.update(entry.encoded()));
    BASE64_URL_SAFE_NO_PAD.encode(hasher.digest().to_be_bytes())
}

//! Text as editors and shells save it.

use std::io;

/// Drops a byte-order mark, and tells UTF-16 from the syntax error that it would otherwise cause.
pub fn unmarked(text: &[u8]) -> io::Result<&[u8]> {
    match text {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [_, 0, _, 0, ..] | [0, _, 0, _, ..] => {
            Err(io::Error::other("the text is UTF-16, as PowerShell writes it; save it as UTF-8"))
        }
        _ => Ok(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)),
    }
}

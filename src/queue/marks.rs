//! Notes on a run that spare queues a look at each message's properties.

use serde::{Deserialize, Serialize};

use super::{MAX_MILLIS, MILLISECOND, Nanos};
use crate::{
    routing::{BCC, CC},
    wire::{Properties, ReplyCode, Result, Table, Text, Value},
};

bitflags::bitflags! {
    /// These bits are stored on disk.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    pub struct Marks: u8 {
        /// Some may have an `expiration`.
        const EXPIRING = 1;
        /// Some may have a priority above 0.
        const PRIORITIZED = 2;
        /// Some may have a `CC` or `BCC` header.
        const COPIED = 4;
        /// Some may have a `BCC` header.
        const BLIND = 8;
        /// All have come back to their quorum queue, which has set `x-delivery-count`.
        const RETURNED = 16;
    }
}

impl Marks {
    /// Fails if one of the properties that it looks at is invalid.
    #[inline(always)]
    pub fn of(properties: &Properties<'_>) -> Result<Self> {
        let mut marks = Self::empty();
        marks.set(Self::PRIORITIZED, matches!(properties.priority, Some(1..)));
        if let Some(text) = properties.expiration {
            expiration(text)?;
            marks |= Self::EXPIRING;
        }
        match properties.headers {
            Some(headers) if headers.may_name(b'C') => Ok(marks | Self::of_copies(headers)?),
            _ => Ok(marks),
        }
    }

    #[inline(never)]
    fn of_copies(headers: Table<'_>) -> Result<Self> {
        let mut marks = Self::empty();
        for entry in headers.entries() {
            marks |= match entry.name() {
                name if name == CC.as_bytes() => Self::COPIED,
                name if name == BCC.as_bytes() => Self::COPIED | Self::BLIND,
                _ => continue,
            };
            if !matches!(entry.value(), Value::Array(_)) {
                return Err(ReplyCode::PreconditionFailed.because(format_args!(
                    "invalid message: {{unacceptable_type_in_header,\"{}\",{}}}",
                    Text(entry.name()),
                    entry.value().type_name()
                )));
            }
        }
        Ok(marks)
    }
}

/// Reads the `expiration` property, which is a number of milliseconds.
#[inline(never)]
pub(super) fn expiration(text: &[u8]) -> Result<Nanos> {
    let sign_len = usize::from(matches!(text.first(), Some(b'+' | b'-')));
    let len = text[sign_len..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let (digits, rest) = text[sign_len..].split_at(len);
    let add = |sum: u64, digit: &u8| sum.saturating_mul(10).saturating_add((digit - b'0').into());
    let millis = digits.iter().fold(0, add);
    let problem = match (digits, rest) {
        ([], _) => "no_integer".into(),
        (_, [_, ..]) => format!("{{leftover_string,\"{}\"}}", Text(rest)),
        _ if text[0] == b'-' && millis > 0 => format!("{{value_negative,{}}}", Text(text)),
        _ if millis > MAX_MILLIS => format!("{{value_too_large,{}}}", Text(digits)),
        _ => return Ok(millis * MILLISECOND),
    };
    let reason = format_args!("invalid expiration '{}': {problem}", Text(text));
    Err(ReplyCode::PreconditionFailed.because(reason))
}

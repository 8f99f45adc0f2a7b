//! The regular expressions of permissions and policies.

use std::fmt;

use fancy_regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use crate::wire::{Error, ReplyCode, Result};

const MAX_PATTERN_BYTES: usize = 64 << 10;
/// A match that needs more steps back than this counts as none, so that no name stalls a shard.
const MAX_BACKTRACKS: usize = 100_000;

/// As in RabbitMQ, it may match anywhere in a name.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    text: String,
    /// `None` if it matches everything.
    regex: Option<Regex>,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self> {
        let invalid = |problem: &dyn fmt::Display| {
            ReplyCode::PreconditionFailed
                .because(format_args!("invalid regular expression '{text:.200}': {problem}"))
        };
        if text.len() > MAX_PATTERN_BYTES {
            return Err(invalid(&format_args!("it is longer than {MAX_PATTERN_BYTES} bytes")));
        }
        let regex = match text {
            "" | ".*" | "^.*" => None,
            _ => {
                let built = RegexBuilder::new(text).backtrack_limit(MAX_BACKTRACKS).build();
                Some(built.map_err(|problem| invalid(&problem))?)
            }
        };
        Ok(Self { text: text.into(), regex })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, name: &[u8]) -> bool {
        let matches =
            |regex: &Regex| regex.is_match(&*String::from_utf8_lossy(name)).unwrap_or(false);
        self.regex.as_ref().is_none_or(matches)
    }

    /// As a permission, the empty pattern stands for `^$`.
    pub fn permits(&self, name: &[u8]) -> bool {
        if self.text.is_empty() { name.is_empty() } else { self.matches(name) }
    }

    pub fn permits_all(&self) -> bool {
        self.regex.is_none() && !self.text.is_empty()
    }
}

impl TryFrom<String> for Pattern {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::new(&text)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.text
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

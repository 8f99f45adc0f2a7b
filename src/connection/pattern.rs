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
        Self::with_variables(text, &[])
    }

    /// Each variable is a placeholder, and the plain text that it stands for.
    pub fn with_variables(text: &str, variables: &[(&str, &str)]) -> Result<Self> {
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
                let source = translate(text, variables);
                let built = RegexBuilder::new(&source).backtrack_limit(MAX_BACKTRACKS).build();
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

/// Rewrites what PCRE reads differently. It has `\Q..\E`, no word boundaries in `\<` and `\>`, and
/// neither sets nor their operators within brackets.
fn translate(mut rest: &str, variables: &[(&str, &str)]) -> String {
    let (mut out, mut is_quoted, mut is_in_set) = (String::new(), false, false);
    while let Some(first) = rest.chars().next() {
        if let Some((name, value)) = variables.iter().find(|(name, _)| rest.starts_with(name)) {
            value.chars().for_each(|it| push_literal(&mut out, it));
            rest = &rest[name.len()..];
            continue;
        }
        let whole = rest;
        rest = &rest[first.len_utf8()..];
        match (first, rest.chars().next()) {
            ('\\', Some('E')) => (is_quoted, rest) = (false, &rest[1..]),
            _ if is_quoted => push_literal(&mut out, first),
            ('\\', Some('Q')) => (is_quoted, rest) = (true, &rest[1..]),
            ('\\', Some(escaped)) => {
                rest = &rest[escaped.len_utf8()..];
                match escaped.is_ascii_punctuation() {
                    true => push_literal(&mut out, escaped),
                    false => out.extend(['\\', escaped]),
                }
                // A class such as `\w` starts no range.
                if is_in_set && "dDsSwW".contains(escaped) && rest.starts_with('-') {
                    push_literal(&mut out, '-');
                    rest = &rest[1..];
                }
            }
            ('[', _) if !is_in_set => {
                // A `]` that comes first is a member.
                rest = rest.strip_prefix('^').unwrap_or(rest);
                rest = rest.strip_prefix(']').unwrap_or(rest);
                out.push_str(&whole[..whole.len() - rest.len()]);
                is_in_set = true;
            }
            ('[', Some(':')) if let Some((_, after)) = rest.split_once(":]") => {
                rest = after;
                out.push_str(&whole[..whole.len() - rest.len()]);
            }
            ('[' | '&' | '~', _) if is_in_set => push_literal(&mut out, first),
            _ => {
                is_in_set &= first != ']';
                out.push(first);
            }
        }
    }
    out
}

fn push_literal(out: &mut String, character: char) {
    if character.is_ascii_punctuation() && !matches!(character, '<' | '>') {
        out.push('\\');
    }
    out.push(character);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_do_in_pcre() {
        for (text, matching, other) in [
            (r"^\Qa.b(\å\E$", r"a.b(\å", r"axb(\å"),
            (r"^\Qa*", "a*", "aa"),
            (r"^[\w-.]+$", "a-b.c", "a/b"),
            (r"^[a\-z]$", "-", "m"),
            (r"^[][]+$", "[]", "a"),
            (r"^[^]]$", "a", "]"),
            (r"^[a&&b~~]+$", "a&b~", "c"),
            (r"^[[:digit:]x]+\[$", "1x[", "y["),
            (r"^\<a\>$", "<a>", "a"),
            (r"^(?!amq\.).+", "amqp", "amq.topic"),
        ] {
            let pattern = Pattern::new(text).unwrap();
            assert!(pattern.matches(matching.as_bytes()), "{text}");
            assert!(!pattern.matches(other.as_bytes()), "{text}");
        }
    }

    #[test]
    fn a_variable_is_plain_text_whether_quoted_or_not() {
        let name = r##"\E{user}!"#$%&'()*+,-./:;<=>?@[]^_`|~ å"##;
        for text in [r"^{user}\.$", r"^\Q{user}.\E$"] {
            let pattern = Pattern::with_variables(text, &[("{user}", name)]).unwrap();
            assert!(pattern.matches(format!("{name}.").as_bytes()), "{text}");
            assert!(!pattern.matches(format!("{name}x").as_bytes()), "{text}");
        }
    }
}

//! The syntax of `rabbitmq.conf`: text in, settings out.
//!
//! No error here quotes the text, since any line may hold a password.

use anyhow::{Context, Result, bail, ensure};

const QUOTES: [char; 2] = ['\'', '"'];
const LONG_QUOTE: &str = "'''";
/// Without a limit, a few lines that each double a value would use up the memory.
const MAX_VALUE_BYTES: usize = 64 << 10;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Statement<'a> {
    /// `is_cut` if a comment starts in the middle of a word, as in a password with a `#`.
    Set {
        key: &'a str,
        value: String,
        is_cut: bool,
    },
    Include(&'a str),
}

/// Yields each statement with the number of its first line.
pub(super) fn statements(text: &str) -> impl Iterator<Item = (usize, Result<Statement<'_>>)> {
    let mut lines = (1..).zip(text.lines());
    std::iter::from_fn(move || {
        let (number, line) = lines.find(|(_, line)| !is_empty(line))?;
        Some((number, statement(trim(line), lines.by_ref().map(|(_, line)| line))))
    })
}

/// Splits a key at its dots. `\.` is a dot within a part, as in a user's name.
pub(super) fn parts(key: &str) -> Vec<String> {
    let mut parts: Vec<String> = Vec::new();
    for piece in key.split('.') {
        match parts.pop_if(|last| last.ends_with('\\')) {
            Some(last) => parts.push(format!("{}.{piece}", &last[..last.len() - 1])),
            None => parts.push(piece.into()),
        }
    }
    parts
}

/// Replaces each `$(NAME)`.
pub(super) fn substitute(value: &str, look_up: impl Fn(&str) -> Option<String>) -> Result<String> {
    let (mut result, mut rest) = (String::new(), value);
    while let Some((before, after)) = rest.split_once("$(")
        && let Some((name, after)) = after.split_once(')')
    {
        result += before;
        result += &look_up(name).context("a $(...) names no key and no environment variable")?;
        ensure!(result.len() <= MAX_VALUE_BYTES, "its $(...) make the value too long");
        rest = after;
    }
    Ok(result + rest)
}

fn statement<'a>(line: &'a str, following: impl Iterator<Item = &'a str>) -> Result<Statement<'a>> {
    if let Some(("include", path)) = line.split_once(is_space) {
        return Ok(Statement::Include(short_value(trim(path))?));
    }
    ensure!(!line.starts_with(['[', '{', '%']), "expected `key = value`, not Erlang terms");
    let is_in_key = |it: char| it.is_alphanumeric() || "_-.\\@".contains(it);
    let (key, value) = (line.split_once('=').map(|(key, value)| (trim(key), trim(value))))
        .filter(|(key, _)| !key.is_empty() && key.chars().all(is_in_key))
        .context("expected `key = value`")?;
    let is_cut = !value.starts_with(QUOTES)
        && value.split_once('#').is_some_and(|(kept, _)| !kept.ends_with(is_space));
    let value = match value.strip_prefix(LONG_QUOTE) {
        Some(start) => long_value(start, following)?,
        None => short_value(value)?.into(),
    };
    Ok(Statement::Set { key, value, is_cut })
}

fn short_value(text: &str) -> Result<&str> {
    if let Some(quote) = text.chars().next().filter(|first| QUOTES.contains(first)) {
        return quoted(text[1..].split_once(quote).context("a quote is not closed")?);
    }
    let value = trim(text.split_once('#').map_or(text, |(value, _comment)| value));
    ensure!(!value.is_empty(), "the value is missing");
    Ok(value)
}

fn long_value<'a>(start: &'a str, following: impl Iterator<Item = &'a str>) -> Result<String> {
    let mut value = String::new();
    for line in std::iter::once(start).chain(following) {
        match line.split_once(LONG_QUOTE) {
            Some(end) => return Ok(trim(&(value + quoted(end)?)).into()),
            None => value.extend([line, "\n"]),
        }
    }
    bail!("a quote is not closed")
}

fn quoted<'a>((value, after): (&'a str, &str)) -> Result<&'a str> {
    ensure!(is_empty(after), "only a comment may follow the closing quote");
    Ok(value)
}

fn is_empty(line: &str) -> bool {
    trim(line).chars().next().is_none_or(|first| first == '#')
}

fn trim(text: &str) -> &str {
    text.trim_matches(is_space)
}

/// A byte-order mark counts, wherever the joining of files has left it.
fn is_space(it: char) -> bool {
    it.is_whitespace() || it == '\u{feff}'
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value_of(text: &str) -> Result<String> {
        match statements(text).next().unwrap().1? {
            Statement::Set { key: "a.b", value, .. } => Ok(value),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn values_are_freed_of_what_surrounds_them() {
        for (text, expected) in [
            ("a.b=c", "c"),
            ("\u{feff}# note\r\n\r\n\t a.b\t=  c d  # note\r\n", "c d"),
            ("a.b = x=y#z", "x=y"),
            ("a.b = ' c#\"d ' # it's", " c#\"d "),
            ("a.b = \"c'#d\"", "c'#d"),
            ("a.b = ''", ""),
            ("a.b = '''\r\nc\r\n# d\r\n'''", "c\n# d"),
            ("a.b = søren", "søren"),
        ] {
            assert_eq!(value_of(text).unwrap(), expected, "{text:?}");
        }
    }

    #[test]
    fn malformed_lines_are_errors() {
        for text in ["a.b", "= c", "a b = c", "a.b = # c", "a.b = 'c", "a.b = 'c'd", "a.b = '''c"] {
            assert!(value_of(text).is_err(), "{text:?}");
        }
    }

    #[test]
    fn a_value_cannot_double_for_ever() {
        let double = |value: &String| substitute("$(a)$(a)", |_| Some(value.clone())).ok();
        assert!(std::iter::successors(Some("x".into()), double).nth(20).is_none());
    }

    #[test]
    fn escaped_dot_stays_in_its_part() {
        assert_eq!(parts(r"loopback_users.a\.b\.c.d"), ["loopback_users", "a.b.c", "d"]);
    }
}

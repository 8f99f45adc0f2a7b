//! Finds the files and environment variables that hold settings, and reads them in order.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};

use super::{
    listeners::AMQP,
    syntax::{self, Statement},
};
use crate::encoding;

/// Deeper than this, a file is taken to include itself.
const MAX_INCLUDE_DEPTH: usize = 8;

/// Variables that stand for a key, and beat the files.
const VARIABLES: [(&str, &str); 3] = [
    ("RABBITMQ_DEFAULT_USER", "default_user"),
    ("RABBITMQ_DEFAULT_PASS", "default_pass"),
    ("RABBITMQ_DEFAULT_VHOST", "default_vhost"),
];

/// Endings of `RABBITMQ_` variables by which older container images took their login and their
/// TLS settings. Ignoring them would leave `guest`, or a plain port, in their place.
const RETIRED_VARIABLES: [&str; 4] =
    ["DEFAULT_USER_FILE", "DEFAULT_PASS_FILE", "SSL_CERTFILE", "MANAGEMENT_SSL_CERTFILE"];

/// Not `Debug`, since the value may be a secret.
pub(super) struct Entry {
    /// A file and line, or a variable.
    pub place: String,
    pub key: String,
    pub value: String,
    /// Whether a `#` ended the value in the middle of a word.
    pub is_cut: bool,
}

/// Every key's last entry, in the order in which they were read.
pub(super) fn entries(file: Option<&Path>) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let file = file.map(Path::to_owned).or_else(|| path_in("RABBITMQ_CONFIG_FILE"));
    let file = file.as_deref().map(with_extension);
    let beside = |name| file.as_ref().map(|it| it.with_file_name(name)).filter(|it| it.exists());
    if let Some(advanced) = path_in("RABBITMQ_ADVANCED_CONFIG_FILE").or(beside("advanced.config")) {
        refuse_erlang_terms(&advanced)?;
    }
    // RabbitMQ reads `rabbitmq.config` in place of the `rabbitmq.conf` beside it.
    if let Some(old) = file
        .as_ref()
        .map(|it| it.with_extension("config"))
        .filter(|it| it.is_file() && Some(it) != file.as_ref())
    {
        refuse_erlang_terms(&old)?;
    }
    let more = path_in("RABBITMQ_CONFIG_FILES").or(beside("conf.d"));
    for pattern in file.iter().chain(&more) {
        read_all(pattern, 0, &mut entries)?;
    }
    read_environment(&mut entries)?;
    Ok(entries)
}

fn read_environment(entries: &mut Vec<Entry>) -> Result<()> {
    for variable in RETIRED_VARIABLES.map(|ending| format!("RABBITMQ_{ending}")) {
        ensure!(
            path_in(&variable).is_none(),
            "{variable} is not read; put the setting in a configuration file"
        );
    }
    let entry = |place: &str, key: &str, value| Entry {
        place: place.into(),
        key: key.into(),
        value,
        is_cut: false,
    };
    for (variable, key) in VARIABLES {
        if let Some(value) = text_in(variable)? {
            set(entries, entry(variable, key, value));
        }
    }
    let (ip, port) = ("RABBITMQ_NODE_IP_ADDRESS", "RABBITMQ_NODE_PORT");
    let (place, address) = match (text_in(ip)?, text_in(port)?) {
        (None, None) => return Ok(()),
        (None, Some(number)) => (port.into(), number),
        (Some(host), None) => (ip.into(), format!("{host}:{}", AMQP.plain_port)),
        (Some(host), Some(number)) => (format!("{ip} and {port}"), format!("{host}:{number}")),
    };
    entries.retain(|it| !it.key.starts_with("listeners.tcp."));
    entries.push(entry(&place, "listeners.tcp.default", address));
    Ok(())
}

fn text_in(variable: &str) -> Result<Option<String>> {
    let text = |value: PathBuf| {
        value
            .into_os_string()
            .into_string()
            .ok()
            .with_context(|| format!("{variable} is not UTF-8"))
    };
    path_in(variable).map(text).transpose()
}

/// An empty variable counts as unset, since Compose and Helm write one where a value is missing.
pub fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// RabbitMQ lets the name go without its `.conf`.
fn with_extension(file: &Path) -> PathBuf {
    let longer = file.with_added_extension("conf");
    if !file.is_file() && longer.exists() { longer } else { file.into() }
}

/// Such a file can hold any setting, those for security too.
fn refuse_erlang_terms(file: &Path) -> Result<()> {
    let text = read(file)?;
    let code = text.lines().flat_map(|line| line.chars().take_while(|&it| it != '%'));
    ensure!(
        !code.into_iter().any(char::is_alphanumeric),
        "{}: Erlang terms are not read; write these settings as `key = value` and remove the file",
        file.display()
    );
    Ok(())
}

/// Reads a file, a folder's `.conf` files, or the files that match a pattern.
fn read_all(path: &Path, depth: usize, entries: &mut Vec<Entry>) -> Result<()> {
    let name = path.to_string_lossy();
    let pattern = match path {
        _ if path.is_dir() => format!("{}/*.conf", glob::Pattern::escape(&name)),
        _ if !path.exists() && name.contains('*') => name.into_owned(),
        _ => return read_file(path, depth, entries),
    };
    // Editors and Kubernetes leave hidden files beside the real ones.
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
    glob::glob_with(&pattern, options)?.try_for_each(|file| read_file(&file?, depth, entries))
}

fn read_file(file: &Path, depth: usize, entries: &mut Vec<Entry>) -> Result<()> {
    for (line, statement) in syntax::statements(&read(file)?) {
        let place = format!("{}:{line}", file.display());
        let take = || match statement? {
            Statement::Set { key, value, is_cut } => {
                let value = syntax::substitute(&value, |name| {
                    let earlier = entries.iter().find(|entry| entry.key == name);
                    earlier.map(|entry| entry.value.clone()).or_else(|| env::var(name).ok())
                })?;
                set(entries, Entry { place: place.clone(), key: key.into(), value, is_cut });
                Ok(())
            }
            Statement::Include(path) => {
                ensure!(depth < MAX_INCLUDE_DEPTH, "files include each other");
                read_all(&file.with_file_name(path), depth + 1, entries)
            }
        };
        take().with_context(|| place.clone())?;
    }
    Ok(())
}

fn read(file: &Path) -> Result<String> {
    let decode = || -> Result<_> {
        let bytes = fs::read(file)?;
        let bytes = encoding::unmarked(&bytes)?;
        str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|&it| it == b'\n').count();
            anyhow!("line {line} is not UTF-8")
        })
    };
    decode().with_context(|| format!("cannot read {}", file.display()))
}

fn set(entries: &mut Vec<Entry>, entry: Entry) {
    entries.retain(|earlier| earlier.key != entry.key);
    entries.push(entry);
}

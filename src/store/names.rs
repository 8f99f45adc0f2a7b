//! The names of the files in a data folder.

pub(crate) type FileId = u64;

pub(super) const FORMAT: &str = "format";
pub(super) const DEFINITIONS: &str = "definitions";
pub(super) const CURRENT: &str = "current";
/// A folder, which is the cluster's business.
pub(crate) const CLUSTER: &str = "cluster";
/// Says that the next start is to wipe the folder.
pub(crate) const RESET: &str = "reset";
const DRAFT: &str = ".draft";

pub(crate) fn log(id: FileId) -> String {
    format!("{id:016x}.log")
}

pub(super) fn index(id: FileId) -> String {
    format!("{id:016x}.index")
}

/// Says that a log was deleted on purpose although a manifest lists it.
pub(super) fn spent(id: FileId) -> String {
    format!("{id:016x}.spent")
}

pub(super) fn manifest(generation: u64, shard: usize) -> String {
    format!("{generation}-{shard}.manifest")
}

/// A file's name while it is being written.
pub(crate) fn draft(name: &str) -> String {
    format!("{name}{DRAFT}")
}

pub(crate) fn parse_log(name: &str) -> Option<FileId> {
    parse_id(name.strip_suffix(".log")?)
}

/// A manifest's generation and shard.
pub(super) fn parse_manifest(name: &str) -> Option<(u64, usize)> {
    let (generation, shard) = name.strip_suffix(".manifest")?.split_once('-')?;
    let parts = generation.parse().ok().zip(shard.parse().ok());
    parts.filter(|&(generation, shard)| manifest(generation, shard) == name)
}

/// The broker deletes no file of any other name.
pub(crate) fn is_ours(name: &str) -> bool {
    let name = name.strip_suffix(DRAFT).unwrap_or(name);
    let has_id = |suffix| name.strip_suffix(suffix).and_then(parse_id).is_some();
    [FORMAT, DEFINITIONS, CURRENT].contains(&name)
        || parse_manifest(name).is_some()
        || [".log", ".index", ".spent"].into_iter().any(has_id)
}

fn parse_id(digits: &str) -> Option<FileId> {
    FileId::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 16)
}

//! The fields that a client asked for, as in `columns=name,message_stats.ack`.

use serde_json::Value;

/// Longer paths are cut, which bounds the recursion.
const MAX_DEPTH: usize = 8;

/// A sorted tree of field names. A node without children stands for everything below it.
#[derive(Debug, Default)]
pub struct Columns(Vec<(String, Columns)>);

impl Columns {
    pub const ALL: &Self = &Self(Vec::new());

    pub fn parse(list: &str) -> Self {
        let paths = list.split(',').map(str::trim).filter(|path| !path.is_empty());
        let mut paths: Vec<Vec<_>> =
            paths.map(|path| path.split('.').take(MAX_DEPTH).collect()).collect();
        paths.sort_unstable();
        // `a` covers `a.b`, and is sorted just before it.
        paths.dedup_by(|path, earlier| path.starts_with(earlier));
        let mut root = Self::default();
        for path in paths {
            path.into_iter().fold(&mut root, Self::extend_with);
        }
        root
    }

    fn extend_with(&mut self, name: &str) -> &mut Self {
        if self.0.last().is_none_or(|(last, _)| last != name) {
            self.0.push((name.into(), Self::default()));
        }
        &mut self.0.last_mut().expect("there is a child by now").1
    }

    pub fn is_all(&self) -> bool {
        self.0.is_empty()
    }

    /// What is wanted of a field, if anything.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Self> {
        if self.is_all() {
            return Some(self);
        }
        self.0.binary_search_by_key(&name, |(wanted, _)| wanted).ok().map(|at| &self.0[at].1)
    }

    /// Removes what is not wanted.
    pub(super) fn prune(&self, value: &mut Value) {
        match value {
            Value::Array(members) => members.iter_mut().for_each(|member| self.prune(member)),
            Value::Object(fields) => {
                fields.retain(|name, value| self.get(name).map(|it| it.prune(value)).is_some());
            }
            _ => {}
        }
    }
}

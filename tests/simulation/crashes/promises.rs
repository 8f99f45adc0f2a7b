//! What clients have been told, and so what a restart owes them.

use std::collections::BTreeSet;

use leveret::wire::Method;

use crate::in_process::client::Incoming;

pub type Id = u64;

/// Says which message it is, and shows any change to it.
pub fn body(id: Id, len: usize) -> Vec<u8> {
    id.to_le_bytes().repeat(1 + len / size_of::<Id>())
}

pub fn id_of(message: &Incoming) -> Id {
    let id = Id::from_le_bytes(*message.body.first_chunk().expect("a body of ours"));
    assert!(message.body == body(id, message.body.len() - 1), "message {id} has changed");
    id
}

/// One durable queue, bound to the durable exchange by its name.
#[derive(Default)]
pub struct Promises {
    /// `None` while a declare or a delete is unanswered.
    pub exists: Option<bool>,
    /// Confirmed, and not being removed.
    pub must_have: BTreeSet<Id>,
    /// Persistent, and not known to be durably removed.
    pub may_have: BTreeSet<Id>,
    pub delivered: BTreeSet<Id>,
}

impl Promises {
    /// `found` is `None` if the queue is not there.
    pub fn check(&self, queue: &str, found: Option<&[Incoming]>) {
        assert!(
            self.exists.is_none_or(|it| it == found.is_some()),
            "{queue} was {:?}",
            self.exists
        );
        let ids: Vec<_> = found.unwrap_or_default().iter().map(id_of).collect();
        assert!(ids.is_sorted_by(|a, b| a < b), "{queue} is out of order: {ids:?}");
        let present = BTreeSet::from_iter(ids.iter().copied());
        let (lost, revived) = (&self.must_have - &present, &present - &self.may_have);
        assert!(lost.is_empty(), "{queue} has lost {lost:?}");
        assert!(revived.is_empty(), "{queue} has revived {revived:?}");
        for (message, id) in found.unwrap_or_default().iter().zip(ids) {
            let is_flagged =
                matches!(message.method(), Method::BasicDeliver { redelivered: true, .. });
            assert!(is_flagged || !self.delivered.contains(&id), "{id} of {queue} is not flagged");
        }
    }
}

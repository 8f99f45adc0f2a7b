//! The handlers, in a file for each kind of thing. A `Form` is what a request or a definitions
//! file says of one, and `write` is how it is shown.

pub mod bindings;
pub mod channels;
pub mod cluster;
pub mod connections;
pub mod consumers;
pub mod exchanges;
pub mod features;
pub mod global_parameters;
pub mod health;
mod holders;
pub mod latency;
pub mod limits;
pub mod messages;
pub mod nodes;
pub mod overview;
pub mod parameters;
pub mod permissions;
pub mod policies;
pub mod properties_key;
pub mod queues;
pub mod replicas;
pub mod session;
pub mod topic_permissions;
pub mod users;
pub mod vhosts;

/// What nearly every handler needs.
mod prelude {
    pub(super) use std::sync::Arc;

    pub(super) use http::StatusCode;
    pub(super) use serde::Deserialize;

    pub(super) use crate::{
        http::api::{
            Call, Error, Result,
            json::{self, Document, Json, Object},
            listing,
        },
        topology::{
            Topology,
            records::{Record, RecordKey},
        },
    };
}

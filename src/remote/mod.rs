//! A shard's part in a cluster: queues that are served elsewhere, and those served to others.

pub mod replication;

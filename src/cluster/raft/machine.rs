//! Any state machine behind one type, so that all groups are alike and `openraft` is compiled once.

use std::io;

use bytes::Bytes;
use futures_util::{FutureExt, Stream, future::BoxFuture};
use openraft::{
    RaftSnapshotBuilder,
    storage::{EntryResponder, RaftStateMachine},
    type_config::alias::{LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf},
};

use super::Types;

type Applied = (Option<LogIdOf<Types>>, StoredMembershipOf<Types>);
type Entries<'a> = &'a mut (dyn Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send);
type Meta = SnapshotMetaOf<Types>;
type Snapshot = SnapshotOf<Types, Bytes>;
type Outcome<'a, T> = BoxFuture<'a, io::Result<T>>;

pub struct AnyMachine(Box<dyn Machine>);
pub struct AnyBuilder(Box<dyn Builder>);

impl AnyMachine {
    pub(super) fn new(machine: impl RaftStateMachine<Types, SnapshotData = Bytes>) -> Self {
        Self(Box::new(machine))
    }
}

trait Machine: Send + Sync {
    fn applied(&mut self) -> Outcome<'_, Applied>;
    fn apply_all<'a>(&'a mut self, entries: Entries<'a>) -> Outcome<'a, ()>;
    fn try_builder(&mut self, force: bool) -> BoxFuture<'_, Option<AnyBuilder>>;
    fn builder(&mut self) -> BoxFuture<'_, AnyBuilder>;
    fn install<'a>(&'a mut self, meta: &'a Meta, data: Bytes) -> Outcome<'a, ()>;
    fn current(&mut self) -> Outcome<'_, Option<Snapshot>>;
}

impl<M: RaftStateMachine<Types, SnapshotData = Bytes>> Machine for M {
    fn applied(&mut self) -> Outcome<'_, Applied> {
        self.applied_state().boxed()
    }

    fn apply_all<'a>(&'a mut self, entries: Entries<'a>) -> Outcome<'a, ()> {
        self.apply(entries).boxed()
    }

    fn try_builder(&mut self, force: bool) -> BoxFuture<'_, Option<AnyBuilder>> {
        self.try_create_snapshot_builder(force).map(|it| Some(AnyBuilder(Box::new(it?)))).boxed()
    }

    fn builder(&mut self) -> BoxFuture<'_, AnyBuilder> {
        self.get_snapshot_builder().map(|it| AnyBuilder(Box::new(it))).boxed()
    }

    fn install<'a>(&'a mut self, meta: &'a Meta, data: Bytes) -> Outcome<'a, ()> {
        self.install_snapshot(meta, data).boxed()
    }

    fn current(&mut self) -> Outcome<'_, Option<Snapshot>> {
        self.get_current_snapshot().boxed()
    }
}

impl RaftStateMachine<Types> for AnyMachine {
    type SnapshotData = Bytes;
    type SnapshotBuilder = AnyBuilder;

    async fn applied_state(&mut self) -> io::Result<Applied> {
        self.0.applied().await
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        self.0.apply_all(&mut entries).await
    }

    async fn try_create_snapshot_builder(&mut self, force: bool) -> Option<AnyBuilder> {
        self.0.try_builder(force).await
    }

    async fn get_snapshot_builder(&mut self) -> AnyBuilder {
        self.0.builder().await
    }

    async fn install_snapshot(&mut self, meta: &Meta, data: Bytes) -> io::Result<()> {
        self.0.install(meta, data).await
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        self.0.current().await
    }
}

trait Builder: Send + Sync {
    fn build(&mut self) -> Outcome<'_, Snapshot>;
}

impl<B: RaftSnapshotBuilder<Types, SnapshotData = Bytes>> Builder for B {
    fn build(&mut self) -> Outcome<'_, Snapshot> {
        self.build_snapshot().boxed()
    }
}

impl RaftSnapshotBuilder<Types> for AnyBuilder {
    type SnapshotData = Bytes;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        self.0.build().await
    }
}

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use openraft::{async_runtime::WatchReceiver, raft::VoteRequest};
use tokio::time::sleep;

use super::{
    Group, NoMajority, Payload,
    testing::{IDS, Machine, Node},
    wire::Vote,
};
use crate::{
    cluster::link::testing::{Wiring, soon, until},
    routing::NodeId,
};

/// One group, which node 1 leads at first. Node `n` is at index `n - 1`.
struct Trio {
    wiring: Wiring,
    nodes: Vec<Node>,
    groups: Vec<Group>,
    machines: Vec<Machine>,
}

async fn linked(wiring: &Wiring) -> Vec<Node> {
    let nodes = join_all(IDS.map(|id| Node::start(wiring, id))).await;
    until(|| nodes.iter().all(|it| it.groups.mesh().peers().borrow().len() == 2)).await;
    nodes
}

impl Trio {
    async fn start() -> Self {
        let wiring = Wiring::default();
        let nodes = linked(&wiring).await;
        let members = join_all(nodes.iter().map(|node| node.join(9, 1))).await;
        let (groups, machines) = members.into_iter().unzip();
        let trio = Self { wiring, nodes, groups, machines };
        write(&trio.groups[0], "first").await;
        trio.await_entries(&["first"]).await;
        trio
    }

    async fn await_entries(&self, expected: &[&str]) {
        until(|| self.machines.iter().all(|machine| machine.entries() == expected)).await;
    }

    async fn restart(&mut self, at: usize) {
        let node = self.nodes.remove(at).restart(&self.wiring).await;
        (self.groups[at], self.machines[at]) = node.join(9, 1).await;
        self.nodes.insert(at, node);
    }
}

async fn write(group: &Group, text: &'static str) -> u64 {
    soon(group.propose(Payload(text.into()))).await.unwrap()
}

fn leader(group: &Group) -> Option<NodeId> {
    group.status().borrow().leader
}

fn vote(group: &Group) -> Vote {
    group.server_metrics().vote
}

#[tokio::test]
async fn any_member_proposes_and_all_apply_the_same_without_further_traffic() {
    let trio = Trio::start().await;
    assert_eq!(leader(&trio.groups[2]), Some(1));
    let body = |n: usize| Bytes::from(vec![n as u8; n * 100]);
    let proposals = (0..300).map(|n| trio.groups[n % 3].propose(Payload(body(n))));
    assert!(join_all(proposals).await.iter().all(Result::is_ok));
    until(|| trio.machines.iter().all(|machine| machine.entries().len() == 301)).await;
    let mut entries = trio.machines[0].entries();
    assert!(trio.machines.iter().all(|machine| machine.entries() == entries));
    entries[1..].sort_by_key(Bytes::len);
    assert!(entries[1..].iter().cloned().eq((0..300).map(body)));
}

#[tokio::test]
async fn a_dead_leader_is_replaced_and_on_its_return_catches_up_and_disturbs_nobody() {
    let mut trio = Trio::start().await;
    trio.nodes[0].kill().await;
    write(&trio.groups[1], "second").await;
    trio.restart(0).await;
    let elected = vote(&trio.groups[1]);
    trio.await_entries(&["first", "second"]).await;
    until(|| trio.groups[0].has_majority()).await;
    write(&trio.groups[0], "third").await;
    assert!(trio.groups.iter().all(|group| vote(group) == elected));
}

#[tokio::test]
async fn a_leader_that_is_cut_off_steps_down_refuses_and_heals() {
    let trio = Trio::start().await;
    trio.wiring.cut(1, 2);
    trio.wiring.cut(1, 3);
    let (lost, _) = tokio::join!(
        trio.groups[0].propose(Payload("lost".into())),
        write(&trio.groups[1], "second")
    );
    assert_eq!(lost, Err(NoMajority));
    until(|| leader(&trio.groups[0]).is_none()).await;
    let last = || trio.groups[0].raft().metrics().borrow_watched().last_log_index;
    let (before, elected) = (last(), vote(&trio.groups[1]));
    assert_eq!(trio.groups[0].propose(Payload("refused".into())).await, Err(NoMajority));
    assert_eq!(last(), before);

    trio.wiring.mend();
    trio.await_entries(&["first", "second"]).await;
    assert_eq!(vote(&trio.groups[0]), elected);
}

#[tokio::test]
async fn a_follower_that_has_lost_only_the_leader_causes_no_election() {
    let trio = Trio::start().await;
    let elected = vote(&trio.groups[0]);
    trio.wiring.cut(1, 3);
    until(|| leader(&trio.groups[2]).is_none()).await;
    // Time for several rounds.
    sleep(Duration::from_millis(600)).await;
    write(&trio.groups[1], "second").await;
    assert!(trio.groups.iter().all(|group| vote(group) == elected));

    // Only node 2 can win now, since it has the longer log.
    trio.nodes[0].kill().await;
    write(&trio.groups[2], "third").await;
    assert_eq!(leader(&trio.groups[2]), Some(2));
}

#[tokio::test]
async fn a_member_that_missed_purged_entries_gets_a_snapshot() {
    let mut trio = Trio::start().await;
    trio.nodes[2].kill().await;
    let (index, raft) = (write(&trio.groups[0], "second").await, trio.groups[0].raft());
    raft.trigger().snapshot().await.unwrap();
    until(|| raft.metrics().borrow_watched().snapshot.is_some()).await;
    raft.trigger().purge_log(index).await.unwrap();
    until(|| raft.metrics().borrow_watched().purged.is_some()).await;
    trio.restart(2).await;
    trio.await_entries(&["first", "second"]).await;
    until(|| trio.groups[2].raft().metrics().borrow_watched().snapshot.is_some()).await;
}

#[tokio::test]
async fn the_lead_moves_on_a_handover_a_stop_and_a_failed_handover() {
    let trio = Trio::start().await;
    trio.groups[0].hand_over().await;
    until(|| leader(&trio.groups[0]).is_some_and(|heir| heir != 1)).await;
    let heir = leader(&trio.groups[0]).unwrap();
    write(&trio.groups[0], "second").await;

    trio.groups[heir as usize - 1].stop().await;
    write(&trio.groups[0], "third").await;

    let next = leader(&trio.groups[0]).unwrap();
    trio.groups[next as usize - 1].raft().trigger().transfer_leader(heir).await.unwrap();
    write(&trio.groups[0], "fourth").await;
}

#[tokio::test]
async fn a_group_comes_back_after_all_have_stopped() {
    let mut trio = Trio::start().await;
    join_all(trio.nodes.iter().map(Node::kill)).await;
    for at in 0..3 {
        trio.restart(at).await;
    }
    until(|| trio.groups[2].has_majority()).await;
    write(&trio.groups[2], "second").await;
    trio.await_entries(&["first", "second"]).await;
}

#[tokio::test]
async fn a_group_forms_although_its_first_leader_died_after_asking_for_votes() {
    let wiring = Wiring::default();
    let nodes = linked(&wiring).await;
    let (two, three) = (nodes[1].join(9, 1).await, nodes[2].join(9, 1).await);
    for (group, _) in [&two, &three] {
        let request = VoteRequest::new(Vote::new(1, 1), None);
        assert!(group.answer_vote(request).await.unwrap().vote_granted);
    }
    nodes[0].kill().await;
    until(|| two.0.raft().metrics().borrow_watched().last_applied.is_some()).await;
    write(&two.0, "first").await;
    until(|| three.1.entries() == ["first"]).await;
}

#[tokio::test]
async fn the_groups_of_a_dead_node_are_spread_over_the_others() {
    let wiring = Wiring::default();
    let (nodes, mut groups) = (linked(&wiring).await, Vec::new());
    for id in 1..=40 {
        let members = join_all(nodes.iter().map(|node| node.join(id, 1))).await;
        write(&members[0].0, "first").await;
        groups.push(members[1].0.clone());
    }
    nodes[0].kill().await;
    until(|| groups.iter().all(|group| leader(group).is_some_and(|it| it != 1))).await;
    let led_by_two = groups.iter().filter(|group| leader(group) == Some(2)).count();
    assert!((1..40).contains(&led_by_two), "{led_by_two}");
}

//! A queue's group through failures and changes of its members. The model does most of the checking.

use std::{collections::BTreeSet, ops::Range};

use leveret::queue::{lane_of, lane_start};
use rand::prelude::*;

use crate::{
    block_on,
    in_process::seeds::{Dice, each_seed, magnitude, pick},
    model::Queue,
    until,
};

/// Within one lane, from about where a message is.
fn some_positions(queue: &Queue, dice: &mut Dice) -> Range<u64> {
    let start = queue.messages.keys().choose(dice).map_or(0, |&position| position);
    let start = if dice.random() { start } else { lane_start(lane_of(start)) };
    start..start + magnitude(dice, 2000) as u64
}

fn work(queue: &mut Queue, dice: &mut Dice) {
    for _ in 0..dice.random_range(0..5) {
        let positions = some_positions(queue, dice);
        match dice.random_range(0..12) {
            0..5 => {
                let (count, len) = (magnitude(dice, 20) as u32, pick(dice, &[0, 16, 1000, 9000]));
                let written = queue.write(pick(dice, &[0, 0, 0, 1, 513]), count, len);
                // A few stay behind, and have to be written anew.
                if dice.random_ratio(2, 3) {
                    queue.release(written.start + 1..written.end + 1);
                }
            }
            5 | 6 => queue.release(positions.start..positions.end.min(positions.start + 30)),
            7..10 => queue.load(positions, magnitude(dice, 1 << 20)),
            10 => queue.show(positions, magnitude(dice, 30) - 1, magnitude(dice, 30)),
            _ => queue.weigh(positions),
        }
    }
    queue.submit();
}

/// Leaves the last of it on its way.
async fn keep_busy(queue: &mut Queue, dice: &mut Dice) {
    for _ in 0..magnitude(dice, 150) {
        queue.take_news();
        if queue.leader.is_none() || dice.random_ratio(1, 20) {
            queue.catch_up().await;
        }
        work(queue, dice);
        for _ in 0..magnitude(dice, 16) {
            tokio::task::yield_now().await;
        }
    }
}

async fn disturb(queue: &mut Queue, dice: &mut Dice) {
    let voters: Vec<_> = queue.nodes.voters.iter().copied().collect();
    let victim = queue.leader.filter(|it| voters.contains(it) && dice.random());
    let victim = victim.unwrap_or_else(|| pick(dice, &voters));
    match dice.random_range(0..6) {
        0 => queue.nodes.running[&victim].replica.group().hand_over().await,
        1 | 2 => {
            queue.crash(victim).await;
            keep_busy(queue, dice).await;
        }
        3 => {
            for &node in voters.sample(dice, 3).take(dice.random_range(2..=3)) {
                queue.crash(node).await;
            }
        }
        _ => {
            if dice.random() {
                queue.crash(victim).await;
            }
            let (new, kept) = (queue.nodes.add().await, voters.iter().filter(|it| **it != victim));
            queue.nodes.want(kept.copied().chain([new]).collect());
            keep_busy(queue, dice).await;
            queue.nodes.settle().await;
            queue.take_news();
            queue.leader.take_if(|leader| *leader == victim);
        }
    }
    queue.nodes.restart_all().await;
}

async fn wait_for_disks_below(queue: &Queue, bytes: usize) {
    until(|| queue.nodes.running.values().all(|node| node.disk.used_bytes() < bytes)).await;
}

async fn restart_everything(queue: &mut Queue) {
    while let Some(&node) = queue.nodes.running.keys().next() {
        queue.crash(node).await;
    }
    queue.nodes.restart_all().await;
    queue.catch_up().await;
}

#[test]
fn committed_work_survives_and_the_rest_is_a_prefix() {
    each_seed(4, |dice| {
        block_on(async {
            let mut queue = Queue::found().await;
            for _ in 0..10 {
                keep_busy(&mut queue, dice).await;
                disturb(&mut queue, dice).await;
            }
            restart_everything(&mut queue).await;
        })
    });
}

#[test]
fn the_disks_shrink_although_old_messages_stay_and_a_replica_is_down() {
    block_on(async {
        let mut queue = Queue::found().await;
        let follower = (1..=3).find(|&it| Some(it) != queue.leader).unwrap();
        queue.crash(follower).await;
        for _ in 0..60 {
            queue.write(0, 100, 1000);
            queue.submit();
        }
        queue.catch_up().await;
        assert!(queue.nodes.running.values().all(|node| node.disk.used_bytes() > 6_000_000));
        (0..6).for_each(|at| queue.release(at * 1000 + 1..at * 1000 + 1000));
        queue.submit();
        wait_for_disks_below(&queue, 600_000).await;
        restart_everything(&mut queue).await;
        assert_eq!(queue.messages.len(), 6);
    });
}

#[test]
fn blank_replicas_catch_up_through_a_snapshot_and_take_over() {
    block_on(async {
        let mut queue = Queue::found().await;
        let gone = queue.write(0, 200, 1000);
        queue.submit();
        queue.catch_up().await;
        queue.write(0, 10, 1000);
        queue.release(gone);
        queue.submit();
        until(|| queue.nodes.running.values().all(|node| node.purged() > 0)).await;

        let heirs = BTreeSet::from([queue.nodes.add().await, queue.nodes.add().await]);
        queue.nodes.want(heirs.clone());
        queue.nodes.settle().await;
        while !queue.leader.is_some_and(|leader| heirs.contains(&leader)) {
            queue.wait_for_news().await;
        }
        queue.catch_up().await;
        assert_eq!(queue.messages.len(), 10);
    });
}

#[test]
fn a_leader_without_a_majority_is_demoted_until_it_has_one() {
    block_on(async {
        let mut queue = Queue::found().await;
        queue.write(0, 3, 10);
        queue.submit();
        queue.catch_up().await;
        for follower in queue
            .nodes
            .voters
            .difference(&queue.leader.into_iter().collect())
            .copied()
            .collect::<Vec<_>>()
        {
            queue.crash(follower).await;
        }
        while queue.leader.is_some() {
            queue.wait_for_news().await;
        }
        queue.nodes.restart_all().await;
        queue.catch_up().await;
        assert_eq!(queue.messages.len(), 3);
    });
}

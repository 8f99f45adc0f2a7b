//! Whole client streams through real shards: how a stream is cut into reads changes nothing,
//! and no damage to it harms anybody else.

use std::collections::VecDeque;

use leveret::{
    connection::limits::FRAME_MIN,
    wire::{Method, Properties},
};
use proptest::{
    collection,
    prelude::*,
    sample::{Index, select},
};

use crate::{
    config,
    in_process::{
        client::{self, Incoming},
        methods::{self, Declare},
        world::{ClientId, Login, World},
    },
    methods::every_method,
    mutation::{mutate, mutations},
    oracle,
};

/// One for each channel, since the order between channels is not promised.
const QUEUES: [&str; 2] = ["first", "second"];

#[derive(Clone, Debug)]
enum Action {
    Publish { is_routable: bool, body_len: usize, copies: usize },
    Get { no_ack: bool },
    Count,
    Other(Method<'static>),
}

#[derive(Clone, Debug)]
struct Script {
    channels: [(Method<'static>, Vec<Action>); 2],
    /// How many frames each channel sends before the other's turn.
    turns: Vec<usize>,
}

fn script(body_lens: &'static [usize]) -> impl Strategy<Value = Script> {
    let publish = (proptest::bool::weighted(0.9), select(body_lens), 1usize..4);
    let action = prop_oneof![
        8 => publish.prop_map(|(is_routable, body_len, copies)| {
            Action::Publish { is_routable, body_len, copies }
        }),
        6 => any::<bool>().prop_map(|no_ack| Action::Get { no_ack }),
        2 => Just(Action::Count),
        1 => Just(Action::Other(Method::BasicRecover { requeue: true })),
        1 => Just(Action::Other(Method::TxCommit)),
        1 => (1u64..3, any::<bool>()).prop_map(|(delivery_tag, multiple)| {
            Action::Other(Method::BasicAck { delivery_tag, multiple })
        }),
    ];
    let mode = select(vec![methods::qos(0, false), methods::SELECT_CONFIRMS, Method::TxSelect]);
    let channels = proptest::array::uniform((mode, collection::vec(action, 0..16)));
    (channels, collection::vec(1usize..12, 1..8))
        .prop_map(|(channels, turns)| Script { channels, turns })
}

impl Script {
    fn frames(&self) -> Vec<Vec<u8>> {
        let (mut channels, mut merged) = ([0, 1].map(|index| self.frames_of(index)), Vec::new());
        for (index, &count) in [0, 1].into_iter().cycle().zip(self.turns.iter().cycle()) {
            if channels.iter().all(VecDeque::is_empty) {
                break;
            }
            merged.extend((0..count).map_while(|_| channels[index].pop_front()));
        }
        merged
    }

    fn frames_of(&self, index: usize) -> VecDeque<Vec<u8>> {
        let (channel, queue, (mode, actions)) =
            (index as u16 + 1, QUEUES[index], &self.channels[index]);
        let mut out = Vec::new();
        mode.encode(channel, &mut out);
        for action in actions {
            match *action {
                Action::Publish { is_routable, body_len, copies } => {
                    let method = methods::publish("", if is_routable { queue } else { "none" });
                    for _ in 0..copies {
                        let (body, none) = (vec![out.len() as u8; body_len], Properties::default());
                        out.extend(client::message(channel, method, none, &body, FRAME_MIN));
                    }
                }
                Action::Get { no_ack } => methods::get(queue, no_ack).encode(channel, &mut out),
                Action::Count => methods::declare(queue, Declare::Shared).encode(channel, &mut out),
                Action::Other(method) => method.encode(channel, &mut out),
            }
        }
        client::frames(&out).map(Vec::from).collect()
    }
}

/// Two shards with a queue on each, a client with two channels, and a bystander on its shard.
fn set_up() -> (World, ClientId, ClientId) {
    let mut world = World::new(2);
    let client = world.connect_with(0, Login { frame_max: FRAME_MIN, ..Login::default() });
    let bystander = world.connect(0);
    for queue in QUEUES {
        world.call(bystander, methods::declare(queue, Declare::Shared));
    }
    world[client].send(2, Method::ChannelOpen);
    world.expect(client, "channel.open_ok");
    (world, client, bystander)
}

/// Gives the shard one read for each of `sizes`, in rotation.
fn feed(world: &mut World, client: ClientId, mut stream: &[u8], sizes: &[usize]) {
    for &size in sizes.iter().cycle() {
        let part = stream.split_off(..size.min(stream.len())).expect("within the stream");
        if part.is_empty() {
            break;
        }
        world[client].send_bytes(part);
        world.settle();
    }
}

#[derive(Debug, PartialEq)]
struct ChannelOutcome {
    replies: Vec<Incoming>,
    /// Confirms may be grouped in any way, so only the last one counts.
    last_confirmed: u64,
    left_in_queue: Vec<Incoming>,
}

fn outcome(stream: &[u8], sizes: &[usize]) -> [ChannelOutcome; 2] {
    let (mut world, client, bystander) = set_up();
    feed(&mut world, client, stream, sizes);
    let received = std::mem::take(&mut world[client].inbox);
    assert!(received.iter().all(|incoming| incoming.channel != 0), "{received:?}");
    world.hang_up(client);
    world.settle();
    [1, 2].map(|channel| {
        let left_in_queue = world.drain(bystander, QUEUES[usize::from(channel) - 1]);
        let mut outcome = ChannelOutcome { replies: Vec::new(), last_confirmed: 0, left_in_queue };
        for incoming in received.iter().filter(|incoming| incoming.channel == channel) {
            match incoming.method() {
                Method::BasicAck { delivery_tag, .. } => outcome.last_confirmed = delivery_tag,
                _ => outcome.replies.push(incoming.clone()),
            }
        }
        outcome
    })
}

fn check_harms_nobody(stream: &[u8], sizes: &[usize]) {
    let (mut world, client, bystander) = set_up();
    world.call(bystander, methods::declare("bystander", Declare::Exclusive));
    feed(&mut world, client, stream, sizes);
    world[bystander].send_message(1, methods::publish("", "bystander"), b"served");
    assert_eq!(world.call(bystander, methods::get("bystander", true)).body, b"served");
    world.hang_up(client);
    world.settle();
    assert_eq!(world.connection_count(), 1);
}

fn read_sizes() -> impl Strategy<Value = Vec<usize>> {
    collection::vec(prop_oneof![1usize..10, 1usize..200, 1usize..10_000], 1..8)
}

proptest! {
    #![proptest_config(config(128))]

    #[test]
    fn any_split_gives_the_same_as_the_whole(
        script in script(&[0, 1, 16, 16, 16, 300, FRAME_MIN - 8, FRAME_MIN - 7, 9000]),
        sizes in read_sizes(),
    ) {
        let stream = script.frames().concat();
        prop_assert_eq!(outcome(&stream, &sizes), outcome(&stream, &[usize::MAX]));
    }

    #[test]
    fn damaged_bytes_harm_nobody(
        script in script(&[0, 1, 16]),
        damage in mutations(),
        sizes in read_sizes(),
    ) {
        check_harms_nobody(&mutate(&script.frames().concat(), &damage), &sizes);
    }

    #[test]
    fn frames_out_of_place_harm_nobody(
        script in script(&[0, 16, 5000]),
        mut pool in oracle::pool(),
        strays in collection::vec(any::<(Index, Index)>(), 0..4),
        swaps in collection::vec(any::<(Index, Index)>(), 0..2),
        sizes in read_sizes(),
    ) {
        let (mut frames, samples) = (script.frames(), every_method(&mut pool, 2));
        for (at, which) in strays {
            frames.insert(at.index(frames.len()), which.get(&samples).frame.clone());
        }
        let len = frames.len();
        swaps.iter().for_each(|(a, b)| frames.swap(a.index(len), b.index(len)));
        check_harms_nobody(&frames.concat(), &sizes);
    }

    #[test]
    fn garbage_harms_nobody(
        stream in collection::vec(prop_oneof![0u8..4, any::<u8>()], 0..100),
        sizes in read_sizes(),
    ) {
        check_harms_nobody(&stream, &sizes);
    }
}

//! One connection of the workload: it merges its channels' frames, and ends in one of three ways.

use leveret::{
    connection::limits::{FRAME_MAX, FRAME_MIN},
    wire::Method,
};
use rand::prelude::*;

use super::{Stage, channel::Channel};
use crate::{
    in_process::{
        methods::CLOSE_CONNECTION,
        world::{ClientId, Login},
    },
    seeded::pick,
};

#[derive(Clone, Copy)]
pub struct Habits {
    pub frame_max: usize,
    pub may_vanish: bool,
    /// Whether frames of other channels come between those of a message.
    interleaves: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ending {
    Close,
    ProtocolError,
    Vanish,
}

pub struct Session {
    client: ClientId,
    habits: Habits,
    pub channels: Vec<Channel>,
    ending: Option<Ending>,
}

impl Session {
    pub fn open(Stage { world, dice, .. }: &mut Stage) -> Self {
        let frame_max = pick(dice, &[FRAME_MIN, FRAME_MAX]);
        let login = Login { frame_max, ..Login::default() };
        let channel = |number| Channel { number, ..Channel::default() };
        Self {
            client: world.begin_login(world.any_shard(dice), login),
            habits: Habits { frame_max, may_vanish: dice.random(), interleaves: dice.random() },
            channels: (1..=dice.random_range(1..=3)).map(channel).collect(),
            ending: None,
        }
    }

    pub fn act(&mut self, stage: &mut Stage) {
        if self.ending.is_some() {
            return;
        }
        if stage.dice.random_ratio(1, 120) {
            return self.leave(stage);
        }
        self.channels.choose_mut(stage.dice).expect("one or more").act(self.habits, stage);
        if stage.dice.random_ratio(2, 3) {
            self.flush(stage);
        }
    }

    pub fn leave(&mut self, stage: &mut Stage) {
        if self.ending.is_some() {
            return;
        }
        self.flush(stage);
        let client = &mut stage.world[self.client];
        self.ending = Some(if self.habits.may_vanish && stage.dice.random() {
            Ending::Vanish
        } else if stage.dice.random_ratio(1, 4) {
            client.send(0, Method::ChannelOpen);
            Ending::ProtocolError
        } else {
            client.send(0, CLOSE_CONNECTION);
            Ending::Close
        });
    }

    pub fn flush(&mut self, Stage { world, dice, .. }: &mut Stage) {
        while self.ending.is_none()
            && let Some(channel) =
                self.channels.iter_mut().filter(|it| !it.outbox.is_empty()).choose(dice)
        {
            let count = if self.habits.interleaves { 1 } else { channel.outbox.len() };
            channel.outbox.drain(..count).for_each(|frame| world[self.client].send_bytes(&frame));
        }
    }

    /// Takes in what has arrived. Returns whether the session goes on.
    pub fn react(&mut self, Stage { world, ledger, .. }: &mut Stage) -> bool {
        let mut goes_on = self.ending != Some(Ending::Vanish);
        while let Some(incoming) = world[self.client].inbox.pop_front() {
            match (incoming.channel, incoming.method(), self.ending) {
                (number @ 1.., ..) => {
                    self.channels[usize::from(number) - 1].receive(&incoming, ledger);
                }
                (_, Method::ConnectionCloseOk, Some(Ending::Close)) => {
                    self.channels.iter_mut().for_each(|channel| channel.vouch_for_all(ledger));
                    goes_on = false;
                }
                (_, Method::ConnectionClose { .. }, Some(Ending::ProtocolError)) => goes_on = false,
                (_, Method::ConnectionStart { .. } | Method::ConnectionTune { .. }, _) => {}
                (_, Method::ConnectionOpenOk, _) => {}
                _ => panic!("{incoming:?} was not called for"),
            }
        }
        if !goes_on {
            world.hang_up(self.client);
        }
        goes_on
    }

    pub fn check_all_answered(&self) {
        assert_eq!(self.ending, None, "the connection's end has no answer");
        self.channels.iter().for_each(Channel::check_all_answered);
    }
}

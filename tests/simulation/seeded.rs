//! Turns a seed into a world: its size, who moves next, and how many bytes each move takes.

use leveret::{shard::Pace, store::Settings};
use rand::prelude::*;

pub use crate::in_process::seeds::{Dice, each_seed, magnitude, pick};
use crate::in_process::{
    disk::MemoryDisk,
    world::{ClientId, Move, Schedule, World},
};

pub type Simulation = World<Seeded>;

/// Runs `test` in a new world for each seed.
pub fn simulate(usual_seed_count: u64, test: fn(&mut Simulation, &mut Dice)) {
    each_seed(usual_seed_count, |dice| {
        test(&mut Simulation::seeded(MemoryDisk::new(dice.random()), dice), dice);
    });
}

pub struct Seeded {
    dice: Dice,
    /// The most that any read or write moves.
    pub most_bytes: usize,
    /// A move that is not made, and for how many more steps. A starved shard's rings fill up,
    /// and a starved reader's socket does.
    starved: Option<(Move, usize)>,
    steps_between_starvations: u32,
}

impl Seeded {
    fn new(mut dice: Dice) -> Self {
        let most_bytes = pick(&mut dice, &[1 << 7, 1 << 12, 1 << 16, 1 << 21]);
        let steps_between_starvations = pick(&mut dice, &[10, 100, 1000]);
        Self { dice, most_bytes, starved: None, steps_between_starvations }
    }
}

impl Schedule for Seeded {
    fn choose(&mut self, possible: &[Move]) -> Option<Move> {
        let chosen = pick(&mut self.dice, possible);
        match &mut self.starved {
            None if self.dice.random_ratio(1, self.steps_between_starvations) => {
                self.starved = Some((chosen, pick(&mut self.dice, &[10, 100, 1000])));
            }
            None => {}
            Some((_, 0)) => self.starved = None,
            Some((_, steps)) => *steps -= 1,
        }
        self.starved.is_none_or(|(starved, _)| starved != chosen).then_some(chosen)
    }

    fn byte_limit(&mut self) -> usize {
        magnitude(&mut self.dice, self.most_bytes)
    }
}

impl Simulation {
    /// The sizes are small, so that paging, new files and merges happen all the time.
    pub fn seeded(disk: MemoryDisk, dice: &mut Dice) -> Self {
        let settings = Settings {
            file_bytes: pick(dice, &[1 << 12, 1 << 14, 1 << 16]),
            max_small_records: pick(dice, &[0, 100]),
            memory_bytes: pick(dice, &[1 << 10, 1 << 14, 1 << 18, 1 << 25]),
        };
        Self::with_settings(disk, settings, dice)
    }

    pub fn with_settings(disk: MemoryDisk, settings: Settings, dice: &mut Dice) -> Self {
        let schedule = Seeded::new(Dice::from_rng(dice));
        let mut world = World::open(pick(dice, &[1, 2, 2, 3, 4]), schedule, disk, settings);
        let handoff_messages = pick(dice, &[1, 8, Pace::WHOLE_TURN, Pace::WHOLE_TURN]);
        let pace = Pace { handoff_messages, ..Pace::default() };
        world.shards.iter_mut().for_each(|shard| shard.set_pace(pace));
        world
    }

    pub fn any_shard(&self, dice: &mut Dice) -> usize {
        dice.random_range(0..self.shards.len())
    }

    pub fn connect_anywhere(&mut self, dice: &mut Dice) -> ClientId {
        self.connect(self.any_shard(dice))
    }

    /// Mostly small, and otherwise up to what the schedule moves in a few steps.
    pub fn any_body_len(&self, dice: &mut Dice) -> usize {
        let most = (4 * self.schedule.most_bytes).min(400_000);
        if dice.random_ratio(1, 6) { magnitude(dice, most) } else { pick(dice, &[0, 16, 16, 100]) }
    }
}

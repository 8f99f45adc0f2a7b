//! Tests that a seed decides. A failure names its seed, and `LEVERET_SEEDS` chooses others.

use std::{env, ops::Range, panic};

use rand::{prelude::*, rngs::Xoshiro256PlusPlus};

/// A named generator, so that a seed means the same on every platform.
pub type Dice = Xoshiro256PlusPlus;

const SEEDS_VARIABLE: &str = "LEVERET_SEEDS";

pub fn each_seed(usual_seed_count: u64, test: impl Fn(&mut Dice) + panic::RefUnwindSafe) {
    for seed in chosen_seeds().unwrap_or(0..usual_seed_count) {
        let outcome = panic::catch_unwind(|| test(&mut Dice::seed_from_u64(seed)));
        assert!(outcome.is_ok(), "seed {seed} failed; replay it with {SEEDS_VARIABLE}={seed}");
    }
}

fn chosen_seeds() -> Option<Range<u64>> {
    let text = env::var(SEEDS_VARIABLE).ok()?;
    let number = |text: &str| text.parse::<u64>().expect("a seed, or a range such as 0..5000");
    Some(match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    })
}

pub fn pick<T: Copy>(dice: &mut Dice, choices: &[T]) -> T {
    *choices.choose(dice).expect("something to pick from")
}

/// From 1 to `most`, with every order of magnitude as likely as the next.
pub fn magnitude(dice: &mut Dice, most: usize) -> usize {
    let bound = most >> dice.random_range(0..=most.ilog2());
    dice.random_range(bound.div_ceil(2)..=bound)
}

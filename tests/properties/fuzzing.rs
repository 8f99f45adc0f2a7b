//! A short run of each of the fuzzer's targets.

use proptest::{prelude::*, sample::select};

use crate::{
    config,
    mutation::{mutate, mutations},
    targets::{ALL, Target},
};

#[test]
fn the_targets_take_their_seeds_and_damaged_copies() {
    for Target { name, run, seeds } in ALL {
        println!("target {name}");
        let seeds = seeds();
        seeds.iter().for_each(|seed| run(seed));
        proptest!(config(32), |(seed in select(seeds), damage in mutations())| {
            run(&mutate(&seed, &damage));
        });
    }
}

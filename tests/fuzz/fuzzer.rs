//! Joins libFuzzer to the target that `run` names.

#![no_main]

#[path = "../in_process/mod.rs"]
mod in_process;
mod targets;

use std::{env, fs, sync::LazyLock};

static TARGET: LazyLock<targets::Target> = LazyLock::new(|| {
    let [name, corpus] = ["FUZZ_TARGET", "FUZZ_CORPUS"].map(|it| env::var(it).expect(it));
    let target = targets::ALL.into_iter().find(|it| it.name == name).expect("no such target");
    for (number, seed) in (target.seeds)().into_iter().enumerate() {
        fs::write(format!("{corpus}/seed-{number}"), seed).unwrap();
    }
    target
});

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&TARGET), |input: &[u8]| (TARGET.run)(input));

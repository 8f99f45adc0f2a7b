//! A data folder opens, at the latest after a salvage. Its queues can then be used, and it opens
//! again.

use std::sync::{Arc, LazyLock};

use leveret::{
    queue::SECOND,
    store::{self, Failure, Settings},
};

use super::{files, script};
use crate::in_process::{
    disk::MemoryDisk,
    methods,
    world::{Prompt, World},
};

/// That of a broker that was killed, with sealed files and with active ones.
pub static FOLDER: LazyLock<MemoryDisk> = LazyLock::new(|| {
    let mut world = start(MemoryDisk::new(0));
    let last = [script::messages(2), script::frames_of([methods::get("plain", true)])].concat();
    for frames in [script::declarations(), script::publishes(), last] {
        script::play(&mut world, &frames);
    }
    files::compacted(&world.disk)
});

pub fn run(input: &[u8]) {
    let disk = files::overlaid(&FOLDER, input);
    if open(&disk).is_err() {
        store::salvage(Arc::new(disk.clone()), |_| {}).unwrap();
    }
    let mut world = start(disk);
    script::play(&mut world, &script::publishes());
    world.pass(2 * SECOND);
    script::QUEUES.iter().for_each(|it| script::play(&mut world, &script::consumption(it)));
    world.tidy();
    open(&world.disk).unwrap();
    script::play(&mut world, &script::removals());
}

pub fn seeds() -> Vec<Vec<u8>> {
    files::seeds(&FOLDER)
}

pub fn start(disk: MemoryDisk) -> World {
    World::open(2, Prompt::default(), disk, Settings { file_bytes: 1024, ..Settings::default() })
}

/// Opens a copy.
pub fn open(disk: &MemoryDisk) -> Result<(), Failure> {
    let wakers = vec![Arc::new(|| {}) as _];
    store::open(Arc::new(disk.after_kill()), Settings::default(), wakers, &[]).map(drop)
}

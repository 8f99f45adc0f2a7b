//! Watches memory and disk space, and has the shards block publishers while either is short.

use std::{
    fs, io,
    os::unix::fs::FileExt,
    path::Path,
    sync::{Arc, Mutex},
};

use crate::{
    admin::{MemoryLimit, Resources},
    cluster::broker::Broker,
    config::Watermarks,
    connection::Alarm,
    shard::Handle,
    store::Folder,
};

/// The default memory limit, as a share of what the process may use.
const MEMORY_SHARE: f64 = 0.6;
const DISK_FREE_BYTES: u64 = 50_000_000;

pub(super) struct Alarms {
    /// Kept open, so that the watch goes on when no file can be opened.
    memory_usage: fs::File,
    /// What the shares are of, if not [`usable_memory`].
    total_memory: Option<u64>,
    memory_limit: u64,
    folder: Arc<Folder>,
    disk_free_limit: u64,
    raised: Option<Alarm>,
    /// Only in a cluster.
    broker: Option<Broker>,
    pub resources: Arc<Mutex<Resources>>,
}

impl Alarms {
    pub fn new(marks: Watermarks, folder: Arc<Folder>, broker: Option<Broker>) -> io::Result<Self> {
        let total_memory = marks.total_memory_bytes;
        let part = |share| part_of(total_memory, share);
        let memory_limit =
            marks.memory_bytes.unwrap_or(part(marks.memory_share.unwrap_or(MEMORY_SHARE)));
        let disk_free_limit =
            marks.disk_free_bytes.or(marks.disk_free_share.map(part)).unwrap_or(DISK_FREE_BYTES);
        let memory_usage = fs::File::open("/proc/self/statm")?;
        Ok(Self {
            memory_usage,
            total_memory,
            memory_limit,
            folder,
            disk_free_limit,
            raised: None,
            broker,
            resources: Arc::default(),
        })
    }

    pub fn set_memory_limit(&mut self, limit: MemoryLimit) {
        self.memory_limit = match limit {
            MemoryLimit::Relative(share) => part_of(self.total_memory, share),
            MemoryLimit::Absolute(bytes) => bytes,
        };
    }

    pub fn check(&mut self, shards: &[Handle], is_app_stopped: bool) {
        let Self { memory_limit, disk_free_limit, .. } = *self;
        let memory_used = self.resident_bytes().unwrap_or(0);
        let disk_free = self.folder.free_bytes().unwrap_or(disk_free_limit);
        let (memory_alarm, disk_alarm) = (memory_used > memory_limit, disk_free < disk_free_limit);
        *self.resources.lock().expect("a panic ends the process") = Resources {
            memory_used,
            memory_limit,
            memory_alarm,
            disk_free,
            disk_free_limit,
            disk_alarm,
            is_app_stopped,
        };
        let alarm = if memory_alarm {
            // What has been freed counts until the allocator gives it back.
            shards.iter().for_each(Handle::release_memory);
            Some(Alarm::Memory)
        } else {
            disk_alarm.then_some(Alarm::Disk)
        };
        let alarm = alarm.or(self.broker.as_ref().and_then(|it| it.exchange_alarms(alarm)));
        if alarm != std::mem::replace(&mut self.raised, alarm) {
            match alarm {
                Some(alarm) => tracing::warn!("blocking publishers: {}", alarm.reason()),
                None => tracing::info!("publishers are no longer blocked"),
            }
            shards.iter().for_each(|shard| shard.set_alarm(alarm));
        }
    }

    fn resident_bytes(&self) -> Option<u64> {
        let mut text = [0; 128];
        let len = self.memory_usage.read_at(&mut text, 0).ok()?;
        let pages: u64 = str::from_utf8(&text[..len]).ok()?.split(' ').nth(1)?.parse().ok()?;
        Some(pages * rustix::param::page_size() as u64)
    }
}

fn part_of(total_memory: Option<u64>, share: f64) -> u64 {
    (total_memory.unwrap_or_else(usable_memory) as f64 * share) as u64
}

fn usable_memory() -> u64 {
    let system = rustix::system::sysinfo();
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limit = cgroup_limit(&groups, Path::new("/sys/fs/cgroup"));
    limit.unwrap_or(u64::MAX).min(system.totalram as u64 * u64::from(system.mem_unit))
}

/// The lowest memory limit of the process's control group and those above it, in either version.
fn cgroup_limit(groups: &str, root: &Path) -> Option<u64> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, file) = match controllers {
            "" => ("", "memory.max"),
            "memory" => ("memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        let read = |group| fs::read_to_string(root.join(mount).join(group).join(file)).ok();
        Path::new(group).ancestors().filter_map(|group| read(group)?.trim().parse().ok()).min()
    };
    groups.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lowest_limit_of_a_group_and_its_parents_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("pods/memory.max", "500\n"),
            ("pods/broker/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "700\n"),
        ] {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, limit).unwrap();
        }
        assert_eq!(cgroup_limit("0::/pods/broker\n", root.path()), Some(500));
        assert_eq!(cgroup_limit("5:cpu:/pods\n4:memory:/not/mounted\n", root.path()), Some(700));
        assert_eq!(cgroup_limit("0::/\n", root.path()), None);
    }
}

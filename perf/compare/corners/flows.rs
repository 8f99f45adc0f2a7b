//! The corners that are steady loads. Bodies have 100 bytes unless one says otherwise.

use leveret::wire::{TableBuf, Value};

use crate::{
    compare::scenarios::{acking, direct, fanout, spread},
    workload::{Address, Consuming, Settling, Workload},
};

/// Messages with rich properties take this many forms in turn.
const FORMS: usize = 1000;

pub fn competing(consumers: usize) -> Workload {
    let consumers = vec![vec![vec![0]]; consumers];
    Workload { consumers, consuming: acking(1), ..direct(100, 1, 1) }
}

pub fn sharing(channels: usize) -> Workload {
    let consumers = vec![vec![vec![0]; channels]];
    Workload { consumers, consuming: acking(100), ..direct(100, 1, 1) }
}

pub fn trickle(producers: usize) -> Workload {
    let mut workload = many_producers(producers);
    workload.publishing.is_frame_by_frame = true;
    workload
}

pub fn slow_publishers(producers: usize) -> Workload {
    let mut workload = many_producers(producers);
    workload.publishing.rate = Some(10.0);
    workload
}

fn many_producers(count: usize) -> Workload {
    let workload = direct(100, 1, 1);
    Workload { producers: vec![workload.producers[0].clone(); count], ..workload }
}

pub fn channels(count: usize) -> Workload {
    let mut workload = Workload { consuming: acking(10), ..direct(100, count, 1) };
    workload.producers = vec![workload.producers[0][0].iter().map(|it| vec![it.clone()]).collect()];
    workload.consumers = vec![(0..count).map(|queue| vec![queue]).collect()];
    workload.publishing.max_unconfirmed = Some(10);
    workload
}

pub fn wide_fanout(queues: usize) -> Workload {
    fanout(queues, 4)
}

pub fn wide_durable(queues: usize) -> Workload {
    let mut workload = Workload { consuming: acking(100), ..fanout(queues, 4) };
    (workload.publishing.persistent, workload.publishing.max_unconfirmed) = (true, Some(100));
    workload
}

pub fn huge(kibibytes: usize) -> Workload {
    Workload { in_flight: Some(4), ..direct(kibibytes << 10, 1, 1) }
}

pub fn rich(headers: usize) -> Workload {
    let mut workload = direct(100, 1, 1);
    let plain = workload.producers[0][0][0].clone();
    let address = |form: usize| {
        let text = format!("value-{form}");
        let values = [text.as_str().into(), Value::I64(form as i64), Value::Bool(form % 2 == 1)];
        let field = |at: usize| (format!("header-{at}"), values[at % values.len()]);
        Address { headers: Some((0..headers).map(field).collect::<TableBuf>()), ..plain.clone() }
    };
    workload.producers[0][0] = (0..FORMS).map(address).collect();
    workload.publishing.has_rich_properties = true;
    workload
}

pub fn shuffled_acks(batch: usize) -> Workload {
    let settling = Settling::Shuffled(batch);
    Workload {
        consuming: Consuming { settling, ..acking(prefetch(2 * batch)) },
        ..direct(100, 1, 1)
    }
}

pub fn requeues(size: usize) -> Workload {
    let settling = Settling::RequeuingOnce;
    Workload { consuming: Consuming { settling, ..acking(prefetch(size)) }, ..direct(100, 1, 1) }
}

/// None where it would be more than can be asked for.
fn prefetch(count: usize) -> u16 {
    count.try_into().unwrap_or(0)
}

pub fn hot_queue(idle: usize) -> Workload {
    let mut workload = Workload { consuming: acking(1000), ..direct(100, idle + 1, 1) };
    workload.producers[0][0].truncate(1);
    Workload { consumers: spread(idle + 1, 1), ..workload }
}

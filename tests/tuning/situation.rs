//! Clients that keep up some behaviour until the broker has drawn its conclusion.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::support::*;

/// Longer than the window, so that the start of a test has left it.
const CONCLUDES_WITHIN: Duration = Duration::from_secs(40);

pub fn pause(millis: u64) {
    thread::sleep(Duration::from_millis(millis));
}

/// A client that takes this long over each step of opening its channel, as a distant one would.
/// Its handshake takes twice as long, as that of a program which has just started does.
pub fn distant_client(broker: &Broker, round_trip_millis: u64) -> Raw {
    let mut raw = broker.greeted();
    pause(2 * round_trip_millis);
    raw.send(broker.login()).expect::<connection::Tune>();
    pause(2 * round_trip_millis);
    raw.send((default_tuning(), open_vhost("/"))).expect::<connection::OpenOk>();
    pause(round_trip_millis);
    raw.open_channel(1);
    pause(round_trip_millis);
    raw
}

pub fn distant_consumer(
    broker: &Broker,
    queue: &str,
    prefetch: u16,
    round_trip_millis: u64,
) -> Raw {
    let mut raw = distant_client(broker, round_trip_millis);
    raw.qos(consumer_prefetch(prefetch));
    pause(round_trip_millis);
    raw.subscribe(consume(queue));
    raw
}

/// Repeats `step` until the queue's bottleneck is said to be `expected`, and returns that advice.
#[track_caller]
pub fn advice_while(
    broker: &Broker,
    queue: &str,
    expected: &str,
    mut step: impl FnMut() + Send,
) -> Value {
    let (is_over, deadline) = (AtomicBool::new(false), Instant::now() + CONCLUDES_WITHIN);
    let advice = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) && Instant::now() < deadline {
                step();
            }
        });
        loop {
            pause(700);
            let advice = broker.ctl_json(&["advise", queue, "--seconds", "1"])[0].take();
            if advice["bottleneck"] == expected || Instant::now() > deadline {
                is_over.store(true, Relaxed);
                return advice;
            }
        }
    });
    assert_eq!(advice["bottleneck"], expected, "{advice}");
    advice
}

//! Status, probes, alarms, and stopping and starting.

use serde_json::json;

use crate::{fixture::*, operator::*};

const PROBES: [&str; 8] = [
    "ping",
    "is_running",
    "alarms",
    "check_running",
    "check_local_alarms",
    "check_alarms",
    "check_port_connectivity",
    "check_virtual_hosts",
];

#[test]
fn status_describes_the_process() {
    let broker = Broker::start(2);
    let mut raw = broker.raw();
    raw.declare(declare_queue("jobs"));
    let pid = broker.program().pid().as_raw_nonzero();
    let port = broker.uri.authority.port;

    let status = broker.ctl(&["status"]);
    for part in [
        &format!("Runtime\n\nOS PID: {pid}\n"),
        &format!("Node data directory: {}\n", broker.banner("data")),
        "Alarms\n\n(none)\n",
        &format!("port: {port}, protocol: amqp,"),
    ] {
        assert!(status.contains(part), "{part} is not in {status}");
    }
    let status = broker.ctl_json(&["status"]);
    let totals = json!({ "virtual_host_count": 1, "connection_count": 1, "queue_count": 1 });
    assert_eq!(status["totals"], totals);
    assert!(status["memory"]["total"]["rss"].as_u64() > Some(0));
    assert_eq!(broker.ctl_json(&["cluster_status"])["running_nodes"].as_array().unwrap().len(), 1);
}

#[test]
fn probes_pass_on_a_healthy_broker() {
    let broker = Broker::start(1);
    for probe in PROBES {
        assert_eq!(broker.ctl(&["-q", probe]).lines().count(), 1, "{probe}");
    }
    broker.ctl(&["check_port_listener", &broker.uri.authority.port.to_string()]);
    broker.ctl(&["check_protocol_listener", "amqp"]);
    broker.try_ctl(&["check_protocol_listener", "mqtt"]).assert_fails(69, "No listener");
}

#[test]
fn memory_limit_raises_and_clears_the_alarm() {
    let broker = Broker::start(2);
    let set = |words: &[&str]| broker.try_ctl(&[&["set_vm_memory_high_watermark"], words].concat());
    for (size, bytes) in [("2GB", 2_000_000_000_u64), ("2G", 2 << 30), ("512MiB", 512 << 20)] {
        set(&["absolute", size]).success();
        assert_eq!(broker.ctl_json(&["status"])["vm_memory_high_watermark_limit"], bytes);
    }
    set(&["1.5"]).assert_fails(65, "between 0.0 and 1.0");
    set(&["absolute", "2 hares"]).assert_fails(65, "Invalid units");

    let mut raw = broker.confirming();
    let await_state =
        |state| eventually(state, || broker.rows(&["list_connections", "state"]) == [state]);
    set(&["0"]).success();
    await_state("blocking");
    broker.try_ctl(&["check_local_alarms"]).assert_fails(69, "Memory alarm on node");
    assert!(broker.ctl(&["-q", "alarms"]).starts_with("Memory alarm on node"));
    assert_eq!(broker.ctl_json(&["alarms"])["local"].as_array().unwrap().len(), 1);
    raw.send(publish("", "nowhere", "")).flush();
    await_state("blocked");

    set(&["0.6"]).success();
    await_state("running");
    raw.await_confirms([1]);
    broker.ctl(&["check_local_alarms"]);
    assert_eq!(broker.ctl_json(&["alarms"])["alarms"], json!([]));
}

#[test]
fn batching_is_listed_and_set() {
    let broker = Broker::start(2);
    broker.replay(
        "
        $ -q set_batching leveret.read_batch_size 64KiB sync_delay_us 500
        $ -q set_batching busy_poll_us 5 flush_delay_us -1
        exit 65: flush_delay_us: expected a number from 0 to 100000
        $ -q set_batching shards 2
        exit 65: shards: expected one of the keys read_batch_size,
        $ -q set_batching busy_poll_us 5 flush_delay_us
        exit 64: flush_delay_us has no value
        ",
    );
    assert_eq!(
        broker.rows(&["list_batching"]),
        [
            "leveret.busy_poll_us\t0",
            "leveret.flush_delay_us\t0",
            "leveret.handoff_batch_messages\tinfinity",
            "leveret.read_batch_size\t65536",
            "leveret.sync_delay_us\t500",
        ]
    );
}

#[test]
fn app_stops_and_starts() {
    let broker = Broker::start(2);
    broker.store("jobs", &["kept"]);
    let mut raw = broker.raw();
    broker.ctl(&["stop_app"]);
    raw.expect_close("connection 320 0.0 CONNECTION_FORCED...");
    assert_eq!(broker.ctl_json(&["is_running"])["result"], false);
    broker.replay(
        "
        $ -q stop_app
        $ -q ping
        Ping succeeded
        $ -q check_running
        exit 69: is not running
        $ -q check_port_connectivity
        exit 69: is not running
        $ await_startup --timeout 1
        exit 75: did not start
        $ -q start_app
        $ await_startup
        ",
    );
    assert_eq!(broker.raw().drain_unflagged("jobs"), ["kept"]);
}

#[test]
fn scripts_can_await_the_start_and_the_end() {
    let folder = Folder::new();
    let ctl = |command| {
        let mut ctl = leveretctl(LEVERETCTL);
        ctl.arg("--data-dir").arg(&folder.path).arg(command);
        ctl
    };
    let mut waiting = Program::spawn(&mut ctl("await_startup"));
    let broker = Broker::launch(&mut folder.command(2));
    assert_eq!(waiting.exit_code(), Some(0));

    broker.store("jobs", &["kept"]);
    broker.ctl(&["shutdown"]);
    std::fs::File::open(&folder.path).unwrap().try_lock().expect("the folder is free");
    for probe in PROBES {
        Outcome::of(&mut ctl(probe), "").assert_fails(69, "no answer from a broker");
    }
    assert_eq!(folder.start(2).1.drain("jobs"), ["kept"]);
    // The signal finds a process that has ended; this only collects its exit code.
    assert_eq!(broker.stop(Signal::TERM, || ()), Some(0));
}

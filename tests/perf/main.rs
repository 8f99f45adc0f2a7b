//! `leveret-perf` against the real broker. These check what it counts, never how fast it is.

mod proxy;
mod study;
#[allow(dead_code, unused_imports, unused_macros, reason = "tests/amqp uses the rest")]
#[path = "../amqp/support/mod.rs"]
mod support;

use std::process::{Command, Output};
use std::thread;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use proxy::Fault;
use support::*;

fn command(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_leveret-perf"));
    command.args(arguments.split_whitespace());
    command
}

fn against(address: &str, flags: &str) -> Command {
    command(&format!("--uri amqp://guest:guest@{address}/%2f {flags}"))
}

fn document(output: &Output) -> Value {
    let errors = String::from_utf8_lossy(&output.stderr);
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("no JSON, but: {errors}"))
}

/// Runs to the end, which must be a success.
fn run(broker: &Broker, flags: &str) -> Value {
    let output = against(broker.banner("amqp"), flags).arg("--json").output().unwrap();
    assert!(output.status.success(), "{flags}: {}", String::from_utf8_lossy(&output.stderr));
    document(&output)
}

#[test]
fn flags_shape_the_load() {
    let broker = Broker::start(4);
    for (flags, sent, received) in [
        ("-C 500", 500, 500),
        ("-C 500 -a -x 2 -X 3", 3000, 3000),
        ("-C 500 -y 2 -Y 2 -q 10 -A 5", 500, 2000),
        ("-C 501 -y 3 -u one -Q 7 -A 7", 501, 501),
        ("-C 100 -y 2 -u left,right -k both", 100, 200),
        ("-C 100 -x 4 -y 4 -qp q-%03d -qpf 1 -qpt 4", 400, 400),
        ("-C 100 -y 3 -t fanout --queue-pattern f%d -qpf 1 -qpt 3", 100, 300),
        ("-C 100 -t topic -e events -k a.b -c 1 -f persistent", 100, 100),
        ("-C 100 -e amq.headers -y 2", 100, 200),
        ("-C 100 --exchange= -u plain", 100, 100),
        ("-C 105 -m 10 -X 2 -y 2 --in-flight 4", 210, 420),
        ("-C 100 -qq -u replicated -c 10", 100, 100),
        ("-C 50 -q 10 -A 4 --round-trip 2000", 50, 50),
        ("-C 20 -s 300000 -X 2", 40, 40),
        ("--pmessages 50 --consumer-latency 500 --consumer-rate 1000 --rate 2000", 50, 50),
    ] {
        let result = run(&broker, flags);
        let counts = (&result["summary"]["sent"], &result["summary"]["received"]);
        assert_eq!(counts, (&json!(sent), &json!(received)), "{flags}");
        let clean = json!({ "lost": 0, "duplicated": 0, "out_of_order": 0, "foreign": 0 });
        assert_eq!(result["check"], clean, "{flags}");
    }
}

#[test]
fn confirms_and_returns_are_counted() {
    let summary = &run(&Broker::start(2), "-y 0 -C 300 -c 16 -f mandatory")["summary"];
    assert_eq!((&summary["confirmed"], &summary["returned"]), (&json!(300), &json!(300)));
    assert!(summary["confirm_latency_micros"]["p99"].is_number());
    assert!(summary["latency_micros"].is_null());
}

#[test]
fn one_run_fills_a_queue_and_another_takes_from_it() {
    let broker = Broker::start(2);
    run(&broker, "-y 0 -u jobs -ad false -qa x-max-length=5000,x-overflow=drop-head -C 1000 -s 77");
    let mut raw = broker.raw();
    assert_eq!(raw.inspect("jobs").message_count, 1000);
    let plain = against(broker.banner("amqp"), "-x 0 -u jobs -ad false -D 1").output().unwrap();
    assert!(String::from_utf8_lossy(&plain.stderr).contains("inequivalent arg 'x-max-length'"));

    let result = run(&broker, "-x 0 -y 2 -u jobs -p -D 300 -q 50");
    assert_eq!(result["summary"]["received"], 600);
    assert_eq!(result["check"]["lost"], Value::Null);
    assert_eq!(raw.inspect("jobs").message_count, 400);
    assert_eq!(raw.send(get("jobs")).expect_message::<basic::GetOk>().body.len(), 77);
}

#[test]
fn consumer_that_has_its_count_does_not_hold_up_the_others() {
    let flags = "-qp a%d -qpf 1 -qpt 2 -x 3 -y 2 -D 500 -r 2000 --in-flight 50";
    assert_eq!(run(&Broker::start(1), flags)["summary"]["received"], 1000);
}

#[test]
fn faults_of_the_broker_are_found() {
    let broker = Broker::start(1);
    for (fault, finding) in
        [(Fault::Lose, "lost"), (Fault::Repeat, "duplicated"), (Fault::Delay, "out_of_order")]
    {
        let proxy = proxy::spawn(broker.banner("amqp"), fault);
        let output = against(&proxy, "-a -C 20 -z 1 --json").output().unwrap();
        assert_eq!(document(&output)["check"][finding], 1, "{finding}");
        assert_eq!(output.status.code(), Some(1));
    }
}

#[test]
fn fixed_rate_is_timed_from_when_a_message_was_due() {
    let broker = Broker::start(1);
    let perf = Program::spawn(&mut against(broker.banner("amqp"), "-r 200 -c 1 -C 200 -i 0.01"));
    perf.stdout.line();
    // Only one message can be sent during the stop, but nearly all fall due in it.
    broker.program().signal(Signal::STOP);
    thread::sleep(Duration::from_secs(2));
    broker.program().signal(Signal::CONT);
    let summary = perf.stdout.rest().into_iter().find(|line| line.starts_with("latency")).unwrap();
    let p95 = summary.split(", ").find_map(|it| it.strip_prefix("p95 ")).unwrap();
    assert!(p95.parse::<f64>().unwrap() > 1e6, "{summary}");
}

#[test]
fn interrupt_ends_the_run_with_a_summary() {
    let broker = Broker::start(1);
    let mut perf = Program::spawn(&mut against(broker.banner("amqp"), "-r 100 -i 0.05 --id mine"));
    assert!(perf.stdout.line().starts_with("id: mine, time "));
    perf.signal(Signal::INT);
    assert_eq!(perf.exit_code(), Some(0));
    assert!(perf.stdout.rest().last().unwrap().ends_with("0 lost, 0 duplicated, 0 out of order"));
}

#[test]
fn mistakes_are_named() {
    let broker = Broker::start(1);
    let address = broker.banner("amqp");
    for (mut command, cause) in [
        (command(&format!("--uri amqp://guest:secret@{address}")), "403"),
        (command(&format!("-h amqp://{address}/elsewhere")), "vhost elsewhere not found"),
        (command(&format!("--uri https://guest:secret@{address}")), "amqp://user:password@"),
        (against(broker.banner("metrics"), ""), "not an AMQP 0-9-1 broker"),
        (against(address, "-t unheard-of"), "unknown exchange type"),
        (against(address, "-q 5 -A 6"), "above the prefetch"),
        (against(address, "-qp plain -qpf 1 -qpt 2"), "needs a %d"),
        (against(address, "-qa x-max-length"), "NAME=VALUE"),
        (against(address, "-qq"), "name it with --queue"),
        (against(address, "-r 0"), "--rate"),
        (against(address, "-s 20000000"), "larger than configured max size"),
    ] {
        let output = command.output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && errors.contains(cause), "{command:?}: {errors}");
        assert!(!errors.contains("secret"), "{errors}");
    }
}

#[test]
fn comparison_runs_every_scenario_on_every_broker() {
    let running = Broker::start(1);
    let started = "two=exec \"$0/leveret\" --shards 2 --data-dir {dir} --http-listen 127.0.0.1:{http} \
                   --amqp-listen 127.0.0.1:{amqp} --metrics-listen 127.0.0.1:{metrics}";
    let mut compare = command("compare --unpinned --rounds 1 --seconds 0.5 --json");
    compare.args(["--broker", started, "--broker"]);
    let output =
        compare.arg(format!("running=amqp://{}", running.banner("amqp"))).output().unwrap();
    let result = document(&output);
    let scenarios = result["scenarios"].as_object().unwrap();
    assert_eq!(scenarios.len(), 15);
    for (name, brokers) in scenarios {
        assert!(brokers["leveret"]["cpu_nanos_per_delivery"].is_number(), "{name}");
        assert!(brokers["running"]["deliveries_per_second"].as_f64() > Some(0.0), "{name}");
        assert!(brokers["running"]["cpu_nanos_per_delivery"].is_null(), "{name}");
    }
    assert!(scenarios["small"]["relay"].is_object() && scenarios["topic"]["relay"].is_null());
    assert_eq!(scenarios["crossing"]["two"]["crossings_per_delivery"], 2.0);
    assert!(result["footprints"]["two"]["idle_bytes"].as_u64() > Some(0));
}

#[test]
fn every_feature_is_timed_and_seen_to_act() {
    let flags = "features --unpinned --rounds 1 --seconds 0.1 --depths 10,5000 --json";
    let output = command(flags).output().unwrap();
    let result = document(&output);
    let features = result["features"].as_object().unwrap();
    assert_eq!(features.len(), 15);
    for (name, depths) in features {
        for depth in [10, 5000] {
            let cell = &depths[depth.to_string()]["leveret"];
            assert!(cell["deliveries_per_second"].as_f64() > Some(0.0), "{name}: {cell}");
            if !["expiry", "delay"].contains(&name.as_str()) {
                assert_eq!(cell["waiting"], f64::from(depth), "{name}");
            }
        }
    }
    assert!(output.status.success());
}

#[test]
fn queue_that_does_not_fill_in_time_shows_as_too_slow() {
    let flags = "features --unpinned --feature plain --depths 1000000000 --fill-seconds 0.05";
    let output = command(flags).output().unwrap();
    let table = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && table.contains("too slow"), "{table}");
}

#[test]
fn every_corner_is_timed_beside_other_traffic() {
    let flags = "corners --unpinned --rounds 1 --seconds 0.15 --scales 0.05 --beside --json";
    let output = command(flags).output().unwrap();
    let result = document(&output);
    let corners = result["corners"].as_object().unwrap();
    assert_eq!(corners.len(), 21);
    for (name, sizes) in corners {
        let cell = &sizes.as_object().unwrap().values().next().unwrap()["leveret"];
        assert!(cell["deliveries_per_second"].as_f64() > Some(0.0), "{name}: {cell}");
        assert!(cell["longest_wait_millis"].as_f64() > Some(0.0), "{name}: {cell}");
    }
    assert!(output.status.success());
}

//! That each setting acts.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::thread;
use std::time::Duration;

use rustix::process::Signal;

use crate::api::*;
use crate::fixture::*;

/// A field from the status of each shard's thread.
pub fn shard_status(broker: &Broker, field: &str) -> Vec<String> {
    let threads = fs::read_dir(broker.proc_path("task")).unwrap();
    let all = threads.filter_map(|it| fs::read_to_string(it.ok()?.path().join("status")).ok());
    (all.filter(|status| status.starts_with("Name:\tshard-")))
        .map(|status| status.lines().find_map(|it| it.strip_prefix(field)).unwrap().trim().into())
        .collect()
}

#[test]
fn listeners_come_from_the_file() {
    let site = Site::with(
        "listeners.tcp.1 = 127.0.0.2:0\nlisteners.tcp.2 = 127.0.0.3:0
         management.tcp.port = 0\nmanagement.tcp.ip = 127.0.0.4\nprometheus.tcp.port = 0",
    );
    let broker = Broker::launch(&mut site.prepare(leveret()));
    // Of several lines with one name, the last is kept.
    for (name, ip) in [("amqp", "127.0.0.3:"), ("http", "127.0.0.4:"), ("metrics", "127.0.0.1:")] {
        assert!(broker.banner(name).starts_with(ip), "{name}");
    }
    broker.raw().assert_served();
}

#[test]
fn the_api_and_the_ui_take_a_prefix_a_session_timeout_and_a_further_policy() {
    let site = Site::with(
        "management.path_prefix = /ops/broker/\nmanagement.login_session_timeout = 2
         management.csp.policy = script-src *",
    );
    let broker = site.start();
    let ask = |method, path| Api::of(&broker).send_to(method, path, "");
    assert_eq!(ask("GET", "/api/whoami").status(), 404);
    let login = ask("POST", "/ops/broker/api/session");
    assert!(login.headers()["set-cookie"].to_str().unwrap().contains("Max-Age=120;"));
    for path in ["/", "/ops/broker", "/ops/broker/"] {
        let page = ask("GET", path);
        assert!(page.body().starts_with(b"<!doctype html>"), "{path}");
        assert_eq!(page.headers().get_all("content-security-policy").iter().count(), 2);
    }
    let refusal = Site::with("management.path_prefix = /{name}").refusal();
    assert!(refusal.contains("management.path_prefix: expected a path"), "{refusal}");
}

#[test]
fn protocol_limits_are_enforced() {
    let site = Site::with("max_message_size = 1000\nconsumer_timeout = 200\ncluster_name = warren");
    let broker = site.start();
    let properties = broker.dial().greet().server_properties;
    assert_eq!(properties.inner()["cluster_name"], string("warren"));

    let mut raw = broker.raw();
    let queue = broker.queue(&mut raw);
    raw.send(publish("", &queue, [0; 1000])).round_trip();
    raw.send(publish("", &queue, [0; 1001])).expect_close("channel 406 60.40 ...");
    raw.open_channel(1).subscribe(consume(&queue));
    assert!(raw.next_close().contains("timed out"));
}

#[test]
fn connection_max_counts_over_all_shards() {
    let site = Site::with("connection_max = 2\nleveret.shards = 2");
    let broker = site.start();
    let enter = || broker.enter("guest", "guest", "/");
    let [first, _second] = [(); 2].map(|()| enter().unwrap());
    let close = enter().err().unwrap();
    assert!(close.contains("530") && close.contains("node connection limit (2)"), "{close}");
    drop(first);
    eventually("the place is free", || enter().is_ok());
}

#[test]
fn default_user_has_the_given_permissions_and_replaces_guest_on_the_first_start_only() {
    let site = Site::with("default_user = ann\ndefault_permissions.configure = ^ann-");
    let broker = site.start();
    broker.dial().expect_refusal(guest());
    let mut raw = broker.dial();
    raw.enter(plain_login("ann", "guest"), "/").declare(declare_queue("ann-1"));
    raw.send(declare_queue("bob-1")).expect_close("channel 403 ...");
    drop(raw);
    broker.stop(Signal::TERM, || ());

    let broker = site.write("rabbitmq.conf", "default_user = bob").start();
    broker.dial().expect_refusal(plain_login("bob", "guest"));
    broker.dial().enter(plain_login("ann", "guest"), "/");
}

#[test]
fn default_user_has_the_given_tags_and_the_node_its_name() {
    let site = Site::with("default_user_tags.monitoring = true");
    let broker = Broker::launch(site.command().env("RABBITMQ_NODENAME", "rabbit@burrow"));
    let api = Api::of(&broker);
    assert_eq!(api.read("whoami")["tags"], json!(["monitoring"]));
    assert_eq!(api.read("overview")["node"], "rabbit@burrow");
}

#[test]
fn default_queue_type_applies_to_a_declare_without_one() {
    let site = Site::with("default_queue_type = quorum");
    let broker = site.start();
    let durable = queue::Declare { durable: true, ..declare_queue("q") };
    let arguments = table(&[("x-queue-type", string("quorum"))]);
    let mut raw = broker.raw();
    raw.declare(durable.clone());
    raw.declare(queue::Declare { arguments, ..durable });
}

#[test]
fn watermarks_raise_alarms() {
    for (config, alarm) in [
        (
            "vm_memory_high_watermark.absolute = 1MB\nvm_memory_high_watermark.relative = 1",
            "memory",
        ),
        ("vm_memory_high_watermark.relative = 0", "memory"),
        ("total_memory_available_override_value = 1MB", "memory"),
        ("disk_free_limit.absolute = 1000000GB", "disk"),
        ("disk_free_limit.relative = 1000000", "disk"),
    ] {
        assert!(Site::with(config).start().await_log("blocking publishers").contains(alarm));
    }
}

#[test]
fn flags_have_the_units_of_the_file() {
    let site = Site::with("");
    let broker = Broker::launch(site.command().args(["--memory-limit", "2G"]));
    assert_eq!(Api::of(&broker).read("nodes")[0]["mem_limit"], 2_u64 << 30);
}

#[test]
fn log_has_a_level_and_can_be_json() {
    let site = Site::with("log.console.formatter = json\nlog.console.level = warning");
    let broker = site.start();
    broker.raw().close();
    broker.dial().expect_refusal(plain_login("ann", "hunter2"));
    let line = broker.program().stderr.line();
    let event: serde_json::Value = serde_json::from_str(&line).unwrap();
    assert_eq!([&event["level"], &event["user"]], ["WARN", "ann"]);
    assert!(!line.contains("hunter2"), "{line}");
}

#[test]
fn cpu_list_places_the_shards() {
    let cpu = core_affinity::get_core_ids().unwrap().last().unwrap().id.to_string();
    let site = Site::with(&format!("leveret.cpus = {cpu}"));
    assert_eq!(site.start().banner("shards"), "1");
    let broker = Broker::launch(site.command().args(["--shards", "2"]));
    eventually("both are pinned", || shard_status(&broker, "Cpus_allowed_list:") == [&*cpu; 2]);
    assert!(Site::with("leveret.cpus = 1023").refusal().contains("may not use CPU 1023"));
}

#[test]
fn busy_polling_keeps_a_shard_awake_for_its_time() {
    let site = Site::with("leveret.shards = 1\nleveret.busy_poll_us = 1000000");
    let broker = site.start();
    let mut raw = broker.raw();
    let sleeps = || shard_status(&broker, "voluntary_ctxt_switches:")[0].parse::<u32>().unwrap();
    let before = sleeps();
    for _ in 0..20 {
        thread::sleep(Duration::from_millis(2));
        raw.round_trip();
    }
    assert!(sleeps() - before < 5);
    eventually("it sleeps again", || shard_status(&broker, "State:")[0].starts_with('S'));
}

#[test]
fn hang_up_signal_is_ignored() {
    let broker = Broker::start(1);
    rustix::process::kill_process(broker.program().pid(), Signal::HUP).unwrap();
    broker.raw().assert_served();
    assert_eq!(broker.stop(Signal::TERM, || ()), Some(0));
}

#[test]
fn systemd_hears_of_the_start_and_the_stop() {
    let site = Site::with("");
    let systemd = UnixDatagram::bind(site.path("notify")).unwrap();
    systemd.set_read_timeout(Some(PATIENCE)).unwrap();
    let next = || {
        let mut message = [0; 64];
        let len = systemd.recv(&mut message).unwrap();
        str::from_utf8(&message[..len]).unwrap().to_owned()
    };
    let broker = Broker::launch(site.command().env("NOTIFY_SOCKET", site.path("notify")));
    assert_eq!(next(), "READY=1\n");
    broker.stop(Signal::TERM, || assert_eq!(next(), "STOPPING=1\n"));
}

//! `exchanges` and `sweep`: what they measure, what they write, and how they end.

use std::fs;
use std::net::TcpListener;
use std::process::{Command, Output};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{command, document, support::*};

const BRIEFLY: &str = "--seconds 0.05 --warm-up 0.01 --in-flight 200";

fn uri(broker: &Broker) -> String {
    format!("amqp://guest:guest@{}", broker.banner("amqp"))
}

fn study(broker: &Broker, arguments: &str) -> Command {
    command(&format!("{arguments} --uri {}", uri(broker)))
}

fn errors(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

fn results(command: &mut Command) -> Value {
    let output = command.arg("--json").output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", errors(&output));
    document(&output)
}

fn points(results: &Value) -> Vec<&Value> {
    let series = results["series"].as_array().unwrap();
    series.iter().flat_map(|it| it["points"].as_array().unwrap()).collect()
}

/// The names of the broker's queues or exchanges, without the built-in ones.
fn listed(broker: &Broker, kind: &str) -> Vec<String> {
    let request = ureq::get(format!("http://{}/api/{kind}", broker.banner("http")));
    let request = request.header("authorization", "Basic Z3Vlc3Q6Z3Vlc3Q=").config().proxy(None);
    let text = request.build().call().unwrap().body_mut().read_to_string().unwrap();
    let items: Vec<Value> = serde_json::from_str(&text).unwrap();
    let names = items.iter().map(|it| it["name"].as_str().unwrap().to_owned());
    names.filter(|name| !name.is_empty() && !name.starts_with("amq.")).collect()
}

fn launch(folder: &TempDir, flags: &[&str]) -> Broker {
    let mut command = leveret_on_free_ports();
    Broker::launch(
        command.current_dir(folder).args(["--shards", "1", "--data-dir", "data"]).args(flags),
    )
}

/// A success also means that each message was delivered exactly once.
#[test]
fn every_exchange_is_measured_on_every_broker_and_only_its_own_are_deleted() {
    let (one, two) = (Broker::start(1), Broker::start(2));
    one.raw().declare(declare_queue("perf-mine"));
    let flags = format!("exchanges {BRIEFLY} --rounds 1 --bindings 30,1 --uri two={}", uri(&two));
    let results = results(&mut study(&one, &flags));
    assert_eq!(results["series"][0]["name"], "two, bindings 1");
    assert_eq!(results["series"][3]["broker"], one.banner("amqp"));
    let kinds: Vec<_> = points(&results).iter().map(|it| it["values"][0].clone()).collect();
    assert_eq!(kinds, ["default", "direct", "fanout", "topic", "headers"].repeat(4));
    assert_eq!(listed(&one, "queues"), ["perf-mine"]);
    assert!(listed(&one, "exchanges").is_empty());
}

#[test]
fn grid_is_repeated_and_leaves_out_what_would_never_ack() {
    let flags = format!("sweep {BRIEFLY} --rounds 2 --vary prefetch=10,2 --vary ack-batch=1,5");
    let results = results(&mut study(&Broker::start(1), &flags));
    let values: Vec<_> = points(&results).iter().map(|it| &it["values"]).collect();
    assert_eq!(json!(values), json!([["2", "1"], ["10", "1"], ["10", "5"]]));
    for point in points(&results) {
        assert_eq!(point["rounds"].as_array().unwrap().len(), 2);
        let rates =
            ["slowest", "messages", "fastest"].map(|it| point[format!("{it}_per_second")].as_f64());
        assert!(rates.is_sorted(), "{point}");
    }
}

#[test]
fn every_setting_varies_with_quorum_queues_and_transactions() {
    let broker = Broker::start(2);
    for flags in [
        "--vary confirm-window=1,50 --vary size=12,5000 -qq",
        "--vary producers=1,3 --vary consumers=1,2 -m 150",
        "--vary rate=100,200 --vary prefetch=1,9 -L 100 --round-trip 500 -m 7 -qq",
    ] {
        let results = results(&mut study(&broker, &format!("sweep {BRIEFLY} --rounds 1 {flags}")));
        assert_eq!(points(&results).len(), 4, "{flags}");
    }
    assert!(listed(&broker, "queues").is_empty());
}

/// The simulated consumer sets these rates, not the machine: 10 a second for each prefetched
/// message, and 100 at most. It waits by spinning, which must not pass for a busy generator.
#[test]
fn knee_is_where_the_prefetch_covers_the_round_trip() {
    let flags =
        "sweep --vary prefetch=1,100,200 -L 10000 --round-trip 90000 --rounds 1 --seconds 1";
    let results = results(&mut study(&Broker::start(1), flags));
    let marks = |name| points(&results).iter().map(|it| it[name] == true).collect::<Vec<_>>();
    assert_eq!(marks("knee"), [false, true, false], "{results}");
    assert_eq!(marks("generator_limited"), [false; 3]);
}

#[test]
fn files_keep_text_as_text_and_hold_no_password_over_tls() {
    let folder = TempDir::new().unwrap();
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let config = "listeners.ssl.default = 127.0.0.1:0\ndefault_pass = secret\n\
                  ssl_options.certfile = cert.pem\nssl_options.keyfile = key.pem";
    let (cert, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
    for (name, text) in [("leveret.conf", config), ("cert.pem", &cert), ("key.pem", &key)] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let broker = launch(&folder, &["--config", "leveret.conf"]);
    let uri = format!("amqps://guest:secret@{}?cacertfile=cert.pem", broker.banner("amqps"));
    let flags = format!(
        "sweep {BRIEFLY} --rounds 1 --vary size=20,30 --csv out.csv --html out.html \
         --id <script>& -qa note=<script> --uri {uri} --uri +1,\"<script>={uri}"
    );
    let output = command(&flags).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{}", errors(&output));
    let [csv, html] =
        ["out.csv", "out.html"].map(|it| fs::read_to_string(folder.path().join(it)).unwrap());
    assert!(csv.starts_with("broker,size,messages_per_second,"), "{csv}");
    assert!(csv.lines().last().unwrap().starts_with(r#""'+1,""<script>",30,"#), "{csv}");
    assert!(html.contains("<h1>&lt;script&gt;&amp;</h1>") && html.matches("<svg").count() == 6);
    assert!(["<script", "src=", "href=", "url(", "NaN"].iter().all(|it| !html.contains(it)));
    for text in [errors(&output), String::from_utf8(output.stdout).unwrap(), csv, html] {
        assert!(!text.contains("secret"), "{text}");
    }
}

/// Does something to a long sweep after its first measurement, and returns why the sweep ended.
fn ending_after(uri: &str, event: impl FnOnce(&Program)) -> String {
    let flags = format!("sweep {BRIEFLY} --rounds 255 --vary prefetch=5,50 -qq --json -h {uri}");
    let mut perf = Program::spawn(&mut command(&flags));
    while !perf.stderr.line().starts_with("[1/510] ") {}
    event(&perf);
    let results: Value = serde_json::from_str(&perf.stdout.rest().concat()).unwrap();
    assert_eq!(perf.exit_code(), Some(1));
    assert!(!points(&results).is_empty());
    let reason = results["ended_early"].as_str().unwrap();
    assert_eq!(perf.stderr.rest().last(), Some(&format!("leveret-perf: {reason}")));
    reason.into()
}

#[test]
fn interrupt_cleans_up_and_gives_the_results_so_far() {
    let broker = Broker::start(1);
    assert!(
        ending_after(&uri(&broker), |perf| perf.signal(Signal::INT)).ends_with(": interrupted")
    );
    assert!(listed(&broker, "queues").is_empty() && listed(&broker, "exchanges").is_empty());
}

#[test]
fn lost_broker_gives_the_results_so_far() {
    let broker = Broker::start(1);
    let address = broker.banner("amqp").to_owned();
    let reason = ending_after(&uri(&broker), |_| _ = broker.stop(Signal::KILL, || ()));
    assert!(reason.starts_with(&address), "{reason}");
}

#[test]
fn blocked_connection_is_named_and_cleaned_up_after() {
    let folder = TempDir::new().unwrap();
    let (healthy, full) = (Broker::start(1), launch(&folder, &["--disk-free-limit", "1000TB"]));
    let flags = format!("exchanges --seconds 0.3 --json --uri {}", uri(&healthy));
    let output = study(&full, &flags).output().unwrap();
    assert!(errors(&output).contains("the broker blocked publishing"), "{}", errors(&output));
    assert_eq!((output.status.code(), points(&document(&output)).len()), (Some(1), 1));
    assert!(listed(&full, "queues").is_empty());

    let output = command(&format!("-z 0.5 -i 0.1 --uri {}", uri(&full))).output().unwrap();
    assert!(errors(&output).contains("the broker blocked publishing"), "{}", errors(&output));
}

#[test]
fn mistakes_are_named_before_any_load() {
    let broker = Broker::start(1);
    let closed = TcpListener::bind(ANY_PORT).unwrap().local_addr().unwrap();
    let address = broker.banner("amqp");
    for (flags, cause) in [
        (&*format!("exchanges --uri amqp://guest:secret@{closed}"), "Connection refused"),
        (&format!("exchanges --uri amqp://guest:secret@{address}"), "cannot log in"),
        (&format!("exchanges --uri amqp://127.0.0.1:secret/x@{address}"), "%2F"),
        (&format!("exchanges amqp://guest:secret@{address}"), "out of place"),
        ("exchanges --html /", "cannot write /"),
        ("exchanges -y 0", "a producer and a consumer"),
        ("exchanges -C 5", "runs for --seconds"),
        ("sweep --vary colour=1", "the settings are prefetch, ack-batch"),
        ("sweep --vary prefetch=70000", "from 1 to 65535"),
        ("sweep --vary prefetch=1 -a", "no effect with --autoack"),
        ("sweep --vary size=20 --vary size=30", "twice"),
        ("sweep --vary prefetch=1 -A 2", "above the prefetch"),
    ] {
        let output = study(&broker, flags).output().unwrap();
        let errors = errors(&output);
        assert!(!output.status.success() && errors.contains(cause), "{flags}: {errors}");
        assert!(!errors.contains("secret") && output.stdout.is_empty(), "{errors}");
    }
}

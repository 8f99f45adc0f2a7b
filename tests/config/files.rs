//! Which files are read, and what becomes of lines that are untidy, foreign or wrong.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use rustix::process::Signal;

use crate::fixture::*;
use crate::support::*;

#[test]
fn untidy_file_reads_like_a_clean_one() {
    let site = Site::with(
        "\u{feff}heartbeat=17\r\n\r\n  # default_user = nobody\r\n\
         \tdefault_user\t=  søren   # the operator\r\n\
         default_pass = 'på #1 = \"x\"'\r\ndefault_vhost = \"räv\"",
    );
    let (broker, login) = (site.start(), plain_login("søren", "på #1 = \"x\""));
    assert_eq!(broker.greeted().send(login.clone()).expect::<connection::Tune>().heartbeat, 17);
    broker.dial().enter(login, "räv").assert_served();
}

#[test]
fn later_files_beat_earlier_ones() {
    let site = Site::with("heartbeat = 1\nchannel_max = 1\ninclude more/*.conf\n");
    site.write("more/frames.conf", "frame_max = $(FRAME_BYTES)")
        .write("conf.d/20-last.conf", "heartbeat = 3")
        .write("conf.d/10-first.conf", "heartbeat = 2\nchannel_max = 2")
        .write("conf.d/30-old.conf.bak", "not read");
    let tune = Broker::launch(site.command().env("FRAME_BYTES", "8192")).tune();
    assert_eq!((tune.heartbeat, tune.channel_max, tune.frame_max), (3, 2, 8192));
}

#[test]
fn flag_names_the_file_before_the_variable_and_may_omit_the_extension() {
    let site = Site::with("heartbeat = 1");
    site.write("other.conf", "heartbeat = 2");
    assert_eq!(Broker::launch(site.command().args(["--config", "other"])).tune().heartbeat, 2);
}

#[test]
fn flags_and_variables_beat_the_file() {
    let site = Site::with("leveret.shards = 3\ndefault_user = ann\ndefault_pass = file");
    let mut command = site.command();
    command.args(["--shards", "2"]).env("RABBITMQ_DEFAULT_PASS", "env");
    let broker = Broker::launch(command.env("RABBITMQ_DEFAULT_VHOST", "shop"));
    assert_eq!(broker.banner("shards"), "2");
    broker.dial().enter(plain_login("ann", "env"), "shop");
    broker.dial().expect_refusal(plain_login("ann", "file"));
}

#[test]
fn variables_replace_the_plain_amqp_listeners() {
    let site = Site::with(
        "listeners.tcp.1 = 127.0.0.3:0\nmanagement.tcp.port = 0\nprometheus.tcp.port = 0",
    );
    let mut command = site.prepare(leveret());
    command.env("RABBITMQ_NODE_IP_ADDRESS", "127.0.0.2").env("RABBITMQ_NODE_PORT", "0");
    assert!(Broker::launch(&mut command).banner("amqp").starts_with("127.0.0.2:"));
}

#[test]
fn login_that_cannot_be_read_does_not_become_guest() {
    for (variable, value) in
        [("RABBITMQ_DEFAULT_PASS_FILE", &b"/run/secret"[..]), ("RABBITMQ_DEFAULT_PASS", b"p\xe5")]
    {
        let site = Site::with("");
        let mut program = Program::spawn(site.command().env(variable, OsStr::from_bytes(value)));
        assert_eq!(program.exit_code(), Some(1));
        assert!(program.stderr.line().contains(variable));
    }
}

#[test]
fn empty_variables_count_as_unset() {
    let site = Site::with("");
    let mut command = leveret_on_free_ports();
    command.envs([("RABBITMQ_CONFIG_FILE", ""), ("LEVERET_DATA_DIR", "")]);
    let broker = Broker::launch(command.env("RABBITMQ_MNESIA_BASE", site.path("base")));
    assert!(broker.banner("data").ends_with("base/leveret"));
}

#[test]
fn foreign_keys_get_a_warning_without_their_value() {
    let site = Site::with("auth_backends.1 = internal\nmqtt.default_pass = hunter2\n");
    let warning = site.start().await_log("WARN");
    assert!(warning.contains("rabbitmq.conf:2: mqtt.default_pass: has no effect"), "{warning}");
    assert!(!warning.contains("hunter2"));
}

#[test]
fn lines_that_do_less_than_they_seem_to_get_a_warning() {
    for (line, expected) in [
        ("default_pass = hunter2#hunter2", "default_pass: the value ends at its #"),
        ("default_users.ann.password = hunter2", "this user is not made"),
        ("default_limits.vhosts.1.max_queues = 1", "new vhosts lack this limit"),
        ("management.ssl.certfile = cert.pem", "management.ssl: has no effect, since no TLS"),
        ("default_pass = 'a#b'# note\nheartbeat = 1 # note", "the configuration is usable"),
    ] {
        let site = Site::with(line);
        let first = Program::spawn(site.command().arg("check-config")).stdout.line();
        assert!(first.contains(expected) && !first.contains("hunter2"), "{first}");
    }
}

#[test]
fn bad_line_stops_the_start_and_is_named_but_not_quoted() {
    let unsafe_to_ignore = "cannot honour this security setting";
    for (line, expected) in [
        ("heartbeet = hunter2", "heartbeet: unknown key"),
        ("ssl_options.verfy = hunter2", "unknown key"),
        ("heartbeat = hunter2", "heartbeat: expected a number from 0 to 65535"),
        ("frame_max = 100", "expected 4096 to"),
        ("vm_memory_high_watermark.relative = NaN", "expected a number"),
        ("listeners.tcp.1 = hunter2", "expected a port"),
        ("default_permissions.read = (hunter2", "expected a regular expression"),
        ("default_pass hunter2", "expected `key = value`"),
        ("default_pass = 'hunter2", "a quote is not closed"),
        ("default_pass = $(hunter2)", "names no key"),
        ("default_pass = encrypted:hunter2", "encrypted"),
        ("[{rabbit, [{loopback_users, []}]}].", "Erlang terms"),
        ("include rabbitmq.conf", "files include each other"),
        ("include missing.conf", "cannot read missing.conf"),
        ("auth_backends.1 = ldap", unsafe_to_ignore),
        ("auth_ldap.dn_lookup_bind.password = hunter2", unsafe_to_ignore),
        ("auth_oauth2.issuer = hunter2", unsafe_to_ignore),
        ("credential_validator.min_length = 12", unsafe_to_ignore),
        ("ssl_options.crl_check = true", unsafe_to_ignore),
        ("management.ssl.password = hunter2", unsafe_to_ignore),
        ("management.disable_basic_auth = true", unsafe_to_ignore),
        ("prometheus.authentication.enabled = true", unsafe_to_ignore),
    ] {
        let refusal = Site::with(&format!("# A comment.\n{line}\n")).refusal();
        assert!(refusal.contains("rabbitmq.conf:2: ") && refusal.contains(expected), "{refusal}");
        assert!(!refusal.contains("hunter2"), "{refusal}");
    }
}

#[test]
fn unreadable_files_stop_the_start() {
    let site = Site::with("");
    assert!(site.write("rabbitmq.conf", b"\n# s\xf8ren").refusal().contains("line 2 is not UTF-8"));
    let wide = utf16("heartbeat = 1");
    for text in [&wide[..], &wide[2..], &wide[3..]] {
        assert!(site.write("rabbitmq.conf", text).refusal().contains("UTF-16"));
    }
    std::fs::remove_file(site.path("rabbitmq.conf")).unwrap();
    assert!(site.refusal().contains("cannot read rabbitmq.conf"));
}

#[test]
fn erlang_files_stop_the_start_unless_they_are_empty() {
    for name in ["advanced.config", "rabbitmq.config"] {
        let site = Site::with("");
        site.write(name, "[{rabbit, [{auth_backends, [rabbit_auth_backend_ldap]}]}].");
        assert!(site.refusal().contains(name));
        site.write(name, "% Nothing yet.\n[].\n");
        assert_eq!(site.start().stop(Signal::TERM, || ()), Some(0));
    }
}

#[test]
fn check_config_judges_without_starting() {
    for (config, code) in [("hipe_compile = true", 0), ("listeners.ssl.1 = 0", 1), ("a = b", 1)] {
        let site = Site::with(config);
        assert_eq!(Program::spawn(site.command().arg("check-config")).exit_code(), Some(code));
        assert!(!site.path("data").exists());
    }
}

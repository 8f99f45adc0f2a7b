//! A configuration file is taken, or refused with the place of its fault.

use std::fs;

use leveret::config::Config;

pub fn run(input: &[u8]) {
    // It would have any file on the machine read.
    if memchr::memmem::find(input, b"include").is_some() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("fuzzed.conf");
    fs::write(&file, input).unwrap();
    match Config::load(Some(&file)) {
        Ok(config) => assert!(!config.seed.records().is_empty()),
        Err(error) => assert!(format!("{error:#}").contains("fuzzed.conf"), "{error:#}"),
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let files = [
        "\u{feff}listeners.tcp.a\\.b = ::1:5672 # note\r\nlisteners.ssl.1 = 5671\nproxy_protocol = true",
        "default_user = 'a#b'\ndefault_pass = '''\n$(default_user)\n'''\nloopback_users.a = false",
        "default_permissions.read = ^(a|(?!b).*)$\ndefault_user_tags.monitoring = true",
        "vm_memory_high_watermark.absolute = 1.5GiB\ndisk_free_limit.relative = 2.0",
        "frame_max = 8k\nconsumer_timeout = 99999999999\nhandshake_timeout = 10\nchannel_max = 0",
        "management.path_prefix = /a/b\nmanagement.csp.policy = x\nmanagement.ssl.port = 1",
        "management.login_session_timeout = 5\nprometheus.tcp.ip = ::\nlog.console.level = debug",
        "ssl_options.versions.1 = tlsv1.2\nssl_options.ciphers.1 = TLS_AES_128_GCM_SHA256",
        "ssl_options.depth = 2\nssl_options.verify = verify_peer\nauth_backends.1 = internal",
        "leveret.cpus = 0-3,8\nleveret.read_batch_size = 64KiB\nleveret.flush_delay_us = 7",
        "leveret.cluster_listen = [::]\ncluster_formation.classic_config.nodes.1 = a@b:7",
        "leveret.node_name = a@b\ntcp_listen_options.sndbuf = 1M\nauth_mechanisms.1 = EXTERNAL",
    ];
    files.map(Vec::from).into()
}

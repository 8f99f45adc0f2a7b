//! RabbitMQ's keys for what Leveret does not have, and whether each can safely be ignored.
//!
//! In these lists `*` stands for one part of a key, a final `**` for any further parts or none,
//! and `a|b` for either.

use anyhow::{Result, bail};

/// Ignoring one of these would let in someone whom the operator means to keep out. Each comes with
/// the values that say what Leveret does anyway.
const GUARDS: &[(&str, &[&str])] = &[
    ("auth_backends.*", INTERNAL),
    ("auth_backends.*.authn|authz", INTERNAL),
    ("http_dispatch.auth_backends.**", INTERNAL),
    ("auth_cache|auth_http|auth_ldap|auth_oauth2|trust_store.**", &[]),
    ("credential_validator.validation_backend", &["rabbit_credential_validator_accept_everything"]),
    ("credential_validator.min_length|regexp", &[]),
    ("password_hashing_module", &["rabbit_password_hashing_sha256"]),
    // Without its definitions, a new node would have `guest` in place of the operator's users.
    ("definitions.import_backend", &["local_filesystem", "local"]),
    ("definitions.https|tls.**", &[]),
    ("management.disable_basic_auth|oauth_enabled", &["false"]),
    ("management.restrictions.operator_policy_changes.disabled", &["false"]),
    ("prometheus.authentication.enabled", &["false"]),
    ("ssl_allow_poodle_attack", &["false"]),
];
const INTERNAL: &[&str] = &["internal", "rabbit_auth_backend_internal"];

/// Likewise, after the prefix of any TLS listener.
const TLS_GUARDS: &[(&str, &[&str])] = &[
    ("crl_check", &["false"]),
    ("crl_sources.**", &[]),
    ("cert|password|psk_identity", &[]),
    ("key.*", &[]),
    // rustls never renegotiates, which is stricter than any choice.
    ("client_renegotiation|secure_renegotiate", &["true", "false"]),
];

const IDLE: &[&str] = &[
    // The Erlang runtime.
    "erlang|sysmon_handler|distribution|credentials_obfuscation.**",
    "hipe_compile|net_ticktime|delegate_count|default_worker_pool_size",
    "background_gc_enabled|background_gc_target_interval|vhost_restart_strategy",
    "socket_writer.gc_threshold",
    "num_acceptors.tcp|ssl",
    "tcp_listen_options",
    "tcp_listen_options.buffer|delay_send|dontroute|exit_on_close|fd|port|priority|tos",
    "tcp_listen_options.high_watermark|low_watermark|high_msgq_watermark|low_msgq_watermark",
    "tcp_listen_options.send_timeout|send_timeout_close",
    "tcp_listen_options.linger.on|timeout",
    // Storage and clusters.
    "raft|quorum_queue|classic_queue|metadata_store|queue_types|exchange_types.**",
    "cluster_formation|cluster_partition_handling|cluster_tags|node_tags|aws.**",
    "cluster_keepalive_interval|queue_leader_locator|queue_master_locator",
    "mirroring_sync_batch_size|mirroring_sync_max_throughput|prevent_startup_if_node_was_reset",
    "mnesia_table_loading_retry_limit|mnesia_table_loading_retry_timeout",
    "message_store_shutdown_timeout|queue_index_embed_msgs_below",
    "memory_monitor_interval|vm_memory_calculation_strategy|vm_memory_high_watermark_paging_ratio",
    // Other protocols and plugins.
    "mqtt|stomp|web_mqtt|web_stomp|stream|federation|shovel|tracing|event_exchange.**",
    "session_max_per_connection|link_max_per_session|anonymous_login_user|anonymous_login_pass",
    // Limits and defaults.
    "ranch_connection_max|channel_max_per_node|consumer_max_per_channel",
    "vhost_max|cluster_queue_limit|cluster_exchange_limit|initial_frame_max",
    "default_users|default_policies|default_limits|runtime_parameters|message_interceptors.**",
    "deprecated_features.permit.*",
    "definitions.skip_if_unchanged",
    "definitions.hashing.algorithm",
    // Logs and monitoring.
    "log.dir|summarize_process_state|error_logger_format_depth",
    "log.console|file|default|exchange|journald|syslog.**",
    "log.connection|channel|queue|mirroring|federation|upgrade|ra.**",
    "reverse_dns_lookups|motd_file|collect_statistics|collect_statistics_interval",
    "product.name|version",
    "management_agent.**",
    "management.cors|sample_retention_policies|restrictions|oauth_resource_servers.**",
    "management.oauth_authorization_endpoint_params|oauth_token_endpoint_params.*",
    "management.oauth_client_id|oauth_client_secret|oauth_provider_url|oauth_metadata_url",
    "management.oauth_scopes|oauth_response_type|oauth_initiated_logon_type",
    "management.oauth_disable_basic_auth|require_auth_for_api_reference",
    "management.http_log_dir|rates_mode|disable_stats|enable_queue_totals",
    "management.db_cache_multiplier|delegate_count",
    "management.http.max_body_size",
    "management.listener.server.*",
    "management.listener.ssl_opts",
    "management|prometheus.tcp|ssl.compress|max_keepalive|backlog|shutdown_timeout",
    "management|prometheus.tcp|ssl.idle_timeout|inactivity_timeout|request_timeout",
    "prometheus.path|return_per_object_metrics|filter_aggregated_queue_metrics_pattern",
];

const TLS_IDLE: &[&str] = &["dh|dhfile|honor_ecc_order|log_alert|log_level|bypass_pem_cache"];

/// What became of a setting that did not stop the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Honoured,
    Ignored,
}

/// Judges a key that Leveret has no setting for. `tls_key` is what follows a TLS prefix in it.
pub(super) fn judge(key: &[&str], tls_key: Option<&[&str]>, value: &str) -> Result<Effect> {
    let lists = [(key, GUARDS, IDLE), (tls_key.unwrap_or_default(), TLS_GUARDS, TLS_IDLE)];
    for (key, guards, idle) in lists {
        match guards.iter().find(|(pattern, _)| matches(pattern, key)) {
            Some((_, harmless)) if harmless.contains(&value) => return Ok(Effect::Honoured),
            Some(_) => bail!("Leveret cannot honour this security setting"),
            None if idle.iter().any(|pattern| matches(pattern, key)) => return Ok(Effect::Ignored),
            None => {}
        }
    }
    bail!("unknown key")
}

/// What to add to the warning about an ignored key. These keys make things in each new vhost.
/// Without them nobody gains access, and an export has what they made, so the start goes on.
pub(super) fn advice(key: &str) -> &'static str {
    match key.split('.').next() {
        Some("default_users") => "; this user is not made, so use add_user or load_definitions",
        Some("default_policies") => "; new vhosts lack this policy until set_operator_policy",
        Some("default_limits") => "; new vhosts lack this limit until set_vhost_limits",
        _ => "",
    }
}

fn matches(pattern: &str, key: &[&str]) -> bool {
    let mut parts = key.iter();
    let (pattern, is_open) = pattern.strip_suffix(".**").map_or((pattern, false), |it| (it, true));
    let fits = |choices: &str| {
        parts.next().is_some_and(|part| choices.split('|').any(|it| it == "*" || it == *part))
    };
    pattern.split('.').all(fits) && (is_open || parts.next().is_none())
}

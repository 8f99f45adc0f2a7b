//! The series of RabbitMQ that its dashboards and alerts query.

use crate::support::*;

broker_tests!(own:
    overview_dashboard_finds_its_series,
    totals_outlive_their_queue,
    queues_are_labelled_with_their_names_as_text,
);

const OVERVIEW: &str = "identity_info build_info erlang_uptime_seconds queue_messages_ready \
    queue_messages_unacked queues queues_declared_total queues_created_total queues_deleted_total \
    connections channels connections_opened_total connections_closed_total channels_opened_total \
    channels_closed_total process_open_fds process_max_fds process_resident_memory_bytes \
    resident_memory_limit_bytes disk_space_available_bytes disk_space_available_limit_bytes \
    message_size_bytes_bucket global_publishers global_consumers alarms_memory_used_watermark \
    alarms_free_disk_space_watermark queue_messages queue_consumers";

/// The sum of the samples whose line starts with `rabbitmq_{series}`. There must be one.
#[track_caller]
fn total(page: &Scrape, series: &str) -> f64 {
    let is_sample = |rest: &&str| rest.starts_with([' ', '{']);
    let lines = page.0.lines().filter_map(|it| it.strip_prefix("rabbitmq_")?.strip_prefix(series));
    let values = lines.filter(is_sample).map(|it| it.rsplit(' ').next().unwrap().parse::<f64>());
    values.map(Result::unwrap).reduce(|a, b| a + b).unwrap_or_else(|| panic!("no {series}"))
}

fn overview_dashboard_finds_its_series(broker: &Broker) {
    let mut raw = broker.raw();
    let queue = broker.filled_queue(&mut raw, 3);
    raw.hold(&queue, 1);
    let page = Scrape::of(broker);
    OVERVIEW.split(' ').for_each(|series| assert!(total(&page, series) >= 0.0));
    for (series, expected) in [
        ("queue_messages_ready", 2.0),
        ("queue_messages_unacked", 1.0),
        ("queue_messages_bytes", 3.0),
        ("connections", 1.0),
        ("channels", 1.0),
        ("queues", 1.0),
        ("global_publishers", 1.0),
    ] {
        assert_eq!(total(&page, series), expected, "{series}");
    }
    assert!(total(&page, "process_resident_memory_bytes") > 1e6);
    assert!(page.0.contains(r#"rabbitmq_endpoint="aggregated""#));
}

fn totals_outlive_their_queue(broker: &Broker) {
    let mut raw = broker.confirming();
    let queue = broker.queue_with(&mut raw, Quorum, &[]);
    raw.fill(&queue, &["small", &"large".repeat(100)]).hold(&queue, 2);
    raw.send((ack(1), requeue(2))).hold(&queue, 1).send(ack(3));
    raw.send(get(&queue)).expect::<basic::GetEmpty>();
    raw.send(delete_queue(&queue)).expect::<queue::DeleteOk>();
    let page = Scrape::of(broker);
    let of_quorum = r#"_total{protocol="amqp091",queue_type="rabbit_quorum_queue"}"#;
    for (series, expected) in [
        (format!("delivered_get_manual_ack{of_quorum}"), 3.0),
        (format!("redelivered{of_quorum}"), 1.0),
        (format!("acknowledged{of_quorum}"), 2.0),
        (format!("get_empty{of_quorum}"), 1.0),
        ("received_confirm_total".into(), 2.0),
        ("routed_total".into(), 2.0),
    ] {
        assert_eq!(total(&page, &format!("global_messages_{series}")), expected, "{series}");
    }
    assert_eq!(total(&page, "message_size_bytes_sum"), 505.0);
    assert_eq!(total(&page, r#"message_size_bytes_bucket{le="100.0",protocol="amqp091"}"#), 1.0);
}

fn queues_are_labelled_with_their_names_as_text(broker: &Broker) {
    let mut raw = broker.confirming();
    let queue = raw.declare(declare_queue(r#"a"} 9 \"#));
    raw.fill(&queue, &["one"]);
    let sample = r#"queue_messages{vhost="/",queue="a\"} 9 \\"}"#;
    assert_eq!(total(&Scrape::at(broker, "/per-object"), sample), 1.0);
    let coarse = Scrape::at(broker, "/detailed?family=queue_coarse_metrics&vhost=%2F");
    assert_eq!(total(&coarse, &format!("detailed_{sample}")), 1.0);
    assert!(!coarse.0.contains("consumers"));
    let elsewhere = Scrape::at(broker, "/detailed?family=queue_coarse_metrics&vhost=other");
    assert!(!elsewhere.0.contains("queue=\""));
}

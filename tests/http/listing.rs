//! Paging, filters, sorting, columns and rates.

use crate::api::*;

/// Queues `q0` to `q4`, of which the later hold fewer messages, and `Other`.
fn filled() -> (Broker, Api) {
    let (broker, api) = start();
    let mut raw = broker.raw();
    for number in 0..5 {
        let queue = raw.declare(declare_queue(&format!("q{number}")));
        raw.publish_numbered("", &queue, 0..12 - 2 * number).await_ready(&queue, 12 - 2 * number);
    }
    api.put("queues/%2F/Other", json!({"arguments": {"a": 1, "b": 2}})).is(201);
    (broker, api)
}

#[test]
fn pages_carry_their_counts() {
    let (_broker, api) = filled();
    let expected = json!({
        "filtered_count": 5, "item_count": 1, "items": [{"name": "q4"}],
        "page": 3, "page_count": 3, "page_size": 2, "total_count": 6,
    });
    assert_eq!(api.read("queues?page=3&page_size=2&name=q&columns=name"), expected);
    assert_has(&api.read("queues?page=1&name=absent"), json!({"items": [], "page_count": 0}));
    api.get("queues?page=2").refuses(400, "out of range");
    api.get("queues?page=0").refuses(400, "pagination");
    api.get("queues?page=1&page_size=501").refuses(400, "pagination");
    api.get("queues?page=x").refuses(400, "page");
}

#[test]
fn names_are_filtered_by_text_or_pattern() {
    let (_broker, api) = filled();
    let names =
        |query: &str| column(&api.read(&format!("queues/%2F?page=1&{query}"))["items"], "name");
    assert_eq!(names("name=oTH"), json!(["Other"]));
    assert_eq!(names("name=q."), json!([]));
    assert_eq!(names("use_regex=true&pagination=false&name=%5Eq%5B13%5D"), json!(["q1", "q3"]));
    api.get("queues?page=1&use_regex=true&name=(").refuses(400, "filter");
}

#[test]
fn any_field_sorts_and_any_can_be_selected() {
    let (_broker, api) = filled();
    assert_eq!(api.column("queues", "name"), json!(["Other", "q0", "q1", "q2", "q3", "q4"]));
    assert_eq!(api.column("queues?sort=messages", "messages"), json!([0, 4, 6, 8, 10, 12]));
    let sorted = api.column("queues?sort=message_stats.publish&sort_reverse=true", "name");
    assert_eq!(sorted, json!(["q0", "q1", "q2", "q3", "q4", "Other"]));
    assert_eq!(
        api.read("queues/%2F/Other?columns=name,arguments.b,message_stats.ack,absent,name.x"),
        json!({"name": "Other", "arguments": {"b": 2}, "message_stats": {"ack": 0}})
    );
}

#[test]
fn rates_show_at_once_and_history_on_request() {
    let (_broker, api) = filled();
    for (path, lengths) in
        [("queues/%2F/q0", ""), ("vhosts/%2F", ""), ("overview", "/queue_totals")]
    {
        let plain = api.read(path);
        let details = &plain["message_stats"]["publish_details"];
        assert!(details["rate"].as_f64().unwrap() > 0.0 && details["samples"].is_null(), "{plain}");
        let query = "msg_rates_age=60&msg_rates_incr=5&lengths_age=20&lengths_incr=10";
        let full = api.read(&format!("{path}?{query}"));
        let samples = &full["message_stats"]["publish_details"]["samples"];
        assert_eq!(samples.as_array().unwrap().len(), 13);
        assert_eq!(samples[0]["sample"], full["message_stats"]["publish"]);
        assert_eq!(samples[12]["sample"], 0);
        let lengths = full.pointer(&format!("{lengths}/messages_details/samples")).unwrap();
        assert_eq!(lengths.as_array().unwrap().len(), 3);
    }
    api.get("overview?lengths_age=1000000000&lengths_incr=1").refuses(400, "samples");
    api.get("overview?lengths_age=10&lengths_incr=0").refuses(400, "lengths_incr");
}

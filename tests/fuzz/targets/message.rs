//! Properties and their tables, from a content header or from JSON: amended, turned into a dead
//! letter, and to JSON and back.

use leveret::{
    http::api::json::{self, Columns, PropertiesBuf},
    queue::{Death, Label, Marks, Outlet, Reason, Run, Span},
    wire::{ContentHeader, Message, Properties, Value},
};

use super::script;
use crate::in_process::{client, methods};

pub fn run(input: &[u8]) {
    if let Ok(header) = ContentHeader::decode(input) {
        check(header.properties);
    } else if let Ok(read) = json::parse::<PropertiesBuf>(input) {
        check(read.as_properties());
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let frames = script::messages(1);
    let message = Message::first(&frames);
    vec![message.header_payload().into(), to_json(message.properties())]
}

/// Splits and amends a run as queues do, and checks all that comes of it.
pub fn put_to_use(mut run: Run) {
    let mut runs = vec![run.with_header("BCC", None), run.with_header("x", Some(Value::Void))];
    runs.extend((run.count > 1).then(|| run.split_to(run.count / 2)));
    let (queue, exchange) = ("limited".into(), "topic".into());
    let to = Outlet { vhost: 0, queue, exchange, routing_key: None, is_insistent: false };
    for message in run.messages() {
        let (death, mut letter) =
            (Death { reason: Reason::Expired, time: 0, to: &to, was_returned: true }, Vec::new());
        death.put_head(&message, &mut letter);
        letter.extend(message.body_frame());
        assert_eq!(Message::measure(&letter), Some((1, message.body_size())));
        assert!(Message::first(&letter).headers().members("x-death").next().is_some());
    }
    for run in runs.into_iter().chain([run]) {
        let expected = (run.count as usize, run.body_bytes as usize);
        assert_eq!(Message::measure(&run.frames), Some(expected));
    }
}

fn check(properties: Properties<'_>) {
    let frames = client::message(1, methods::publish("", "key"), properties, b"body", usize::MAX);
    assert_eq!(Message::first(&frames).properties(), properties);
    let marks = Marks::of(&properties).unwrap_or_default();
    let label = Label { count: 2, body_bytes: 8, marks, ..Label::default() };
    put_to_use(label.on(Span::copy_of(&frames.repeat(2))));

    // The first trip loses types and repeated names. A timestamp may not fit JSON's integers.
    let trip =
        |text: &[u8]| Some(to_json(json::parse::<PropertiesBuf>(text).ok()?.as_properties()));
    let shown = to_json(properties);
    serde_json::from_slice::<serde_json::Value>(&shown).unwrap();
    if let Some(once) = trip(&shown) {
        assert_eq!(trip(&once), Some(once));
    }
}

fn to_json(properties: Properties<'_>) -> Vec<u8> {
    json::object(Columns::ALL, |object| json::write_properties(object, &properties)).0
}

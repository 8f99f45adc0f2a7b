//! Feature flags and plugins, which tools ask about before they start.

use super::prelude::*;

/// Those of RabbitMQ's that clients look for. NServiceBus does not start without `stream_queue`,
/// which it takes as a sign of the broker's age, although it declares no stream.
const FLAGS: [&str; 6] = [
    "detailed_queues_endpoint",
    "implicit_default_bindings",
    "quorum_queue",
    "stream_queue",
    "user_limits",
    "virtual_host_metadata",
];

pub async fn flags(call: Call) -> Result<Document> {
    listing::list(
        &call.query,
        FLAGS.into(),
        |name| name.as_bytes(),
        |out, name| {
            out.put("name", name)
                .put("desc", "")
                .put("doc_url", "")
                .put("state", "enabled")
                .put("stability", "required")
                .put("provided_by", "leveret");
        },
    )
}

pub async fn enable(call: Call) -> Result<StatusCode> {
    let name = &call.path["name"];
    let unknown = || Error::bad_request(format_args!("there is no feature flag '{name}'"));
    FLAGS.contains(&name).then_some(StatusCode::NO_CONTENT).ok_or_else(unknown)
}

/// For the lists of things that this broker never has.
pub async fn none(_: Call) -> Document {
    json::value([(); 0])
}

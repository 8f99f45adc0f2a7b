//! Publishing, getting and browsing messages, and asking where one would go.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::de::{IntoDeserializer, value};

use super::prelude::*;
use crate::{
    admin::{Fetched, Published},
    http::api::json::{Arguments, Columns, Number, PropertiesBuf, Short},
    wire::{Properties, Verdict},
};

const DEFAULT_BROWSE_COUNT: usize = 20;
const MAX_COUNT: usize = 50_000;

#[derive(Deserialize)]
struct Publish {
    routing_key: Short,
    #[serde(default, deserialize_with = "PropertiesBuf::lenient")]
    properties: PropertiesBuf,
    payload: String,
    #[serde(default)]
    payload_encoding: Encoding,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Encoding {
    /// A body that is not UTF-8 is shown as base64 all the same.
    #[default]
    #[serde(alias = "auto")]
    String,
    Base64,
}

#[derive(Deserialize)]
struct Get {
    count: Number<usize>,
    ackmode: AckMode,
    #[serde(default)]
    encoding: Encoding,
    truncate: Option<Number<usize>>,
}

#[derive(Deserialize)]
enum AckMode {
    #[serde(rename = "ack_requeue_false")]
    Ack,
    #[serde(rename = "ack_requeue_true", alias = "reject_requeue_true")]
    Requeue,
    #[serde(rename = "reject_requeue_false")]
    Reject,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Question {
    routing_key: Short,
    headers: Option<Arguments>,
}

pub async fn publish(call: Call) -> Result<Document> {
    let form: Publish = call.form()?;
    let body = match form.payload_encoding {
        Encoding::String => form.payload.into_bytes(),
        Encoding::Base64 => {
            let mut encoded = form.payload.into_bytes();
            // Many encoders wrap their lines.
            encoded.retain(|byte| !byte.is_ascii_whitespace());
            let decoded = BASE64_STANDARD.decode(encoded);
            decoded.map_err(|it| Error::bad_request(format_args!("payload is not base64: {it}")))?
        }
    };
    if call.admin.has_alarm() || call.admin.node.resources().is_app_stopped {
        return Err(Error::unavailable(
            "the broker has an alarm or is stopped, and takes no messages",
        ));
    }
    let (actor, address) = (&call.caller.actor, (call.path.exchange("name"), &*form.routing_key));
    let properties = form.properties.as_properties();
    match call.admin.publish(actor, &call.path["vhost"], address, properties, &body).await? {
        Published::Refused => {
            Err(Error::bad_request("Unable to publish message. Check queue limits."))
        }
        outcome => Ok(json::object(Columns::ALL, |out| {
            out.put("routed", outcome == Published::Accepted);
        })),
    }
}

pub async fn route(call: Call) -> Result<Document> {
    let Question { routing_key, headers } = call.form()?;
    let headers = headers.as_ref().map(Arguments::as_table);
    let (actor, address) = (&call.caller.actor, (call.path.exchange("name"), &*routing_key));
    let properties = Properties { headers, ..Properties::default() };
    let ids = call.admin.route(actor, &call.path["vhost"], address, properties)?;
    call.admin.read(|topology| {
        let queues = ids.into_iter().filter_map(|id| Some(&topology.queue(id)?.definition));
        let mut names: Vec<_> =
            queues.filter(|it| !it.is_hidden).map(|it| Json(&*it.name)).collect();
        names.sort_unstable_by_key(|name| name.0);
        Ok(json::object(Columns::ALL, |out| {
            out.put("queues", names);
        }))
    })
}

pub async fn get(call: Call) -> Result<Document> {
    let Get { count, ackmode, encoding, truncate } = call.form()?;
    let verdict = match ackmode {
        AckMode::Ack => Verdict::Ack,
        AckMode::Requeue => Verdict::Requeue,
        AckMode::Reject => Verdict::Discard,
    };
    let count = count.0.min(MAX_COUNT);
    let fetched = call.admin.get(&call.caller.actor, call.path.queue(), count, verdict).await?;
    Ok(reply(&call, &fetched, encoding, truncate.map(|it| it.0)))
}

pub async fn browse(call: Call) -> Result<Document> {
    let query = &call.query;
    let encoding =
        Encoding::deserialize(query.text("encoding").unwrap_or("auto").into_deserializer());
    let encoding = encoding.map_err(|error: value::Error| Error::bad_request(error))?;
    let (offset, truncate) = (query.get("offset")?.unwrap_or(0), query.get("truncate")?);
    let count = query.get("count")?.unwrap_or(DEFAULT_BROWSE_COUNT).min(MAX_COUNT);
    let fetched = call.admin.browse(&call.caller.actor, call.path.queue(), offset, count).await?;
    Ok(reply(&call, &fetched, encoding, truncate))
}

fn reply(call: &Call, all: &[Fetched], encoding: Encoding, truncate: Option<usize>) -> Document {
    json::array(&call.query.columns(), all, |out, fetched| {
        let message = fetched.message();
        let publish = message.publish().expect("it was checked when it was published");
        out.put("payload_bytes", message.body().len())
            .put("redelivered", fetched.redelivered)
            .text("exchange", publish.exchange)
            .text("routing_key", publish.routing_key)
            .put("message_count", fetched.remaining)
            .object("properties", |out| json::write_properties(out, &message.properties()));
        let body = truncate.and_then(|len| message.body().get(..len)).unwrap_or(message.body());
        match str::from_utf8(body).ok().filter(|_| encoding == Encoding::String) {
            Some(text) => out.put("payload", text).put("payload_encoding", "string"),
            None => {
                out.put("payload", BASE64_STANDARD.encode(body)).put("payload_encoding", "base64")
            }
        };
    })
}

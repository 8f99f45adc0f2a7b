//! A message's properties to and from JSON.

use serde::{Deserialize, Deserializer, de::Error};

use super::{Arguments, Fields, Json, Number, Object, Short};
use crate::wire::Properties;

/// As in RabbitMQ, a name that is no property is ignored.
#[derive(Debug, Default, Deserialize)]
pub struct PropertiesBuf {
    content_type: Option<Short>,
    content_encoding: Option<Short>,
    headers: Option<Arguments>,
    delivery_mode: Option<Number<u8>>,
    priority: Option<Number<u8>>,
    correlation_id: Option<Short>,
    reply_to: Option<Short>,
    expiration: Option<Short>,
    message_id: Option<Short>,
    timestamp: Option<Number<u64>>,
    #[serde(rename = "type")]
    kind: Option<Short>,
    user_id: Option<Short>,
    app_id: Option<Short>,
    cluster_id: Option<Short>,
}

impl PropertiesBuf {
    /// Also takes the `[]` that RabbitMQ shows for a message without properties.
    pub fn lenient<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let Fields(fields) = Fields::deserialize(input)?;
        serde_path_to_error::deserialize(fields).map_err(D::Error::custom)
    }

    pub fn as_properties(&self) -> Properties<'_> {
        Properties {
            content_type: self.content_type.as_deref(),
            content_encoding: self.content_encoding.as_deref(),
            headers: self.headers.as_ref().map(Arguments::as_table),
            delivery_mode: self.delivery_mode.map(|it| it.0),
            priority: self.priority.map(|it| it.0),
            correlation_id: self.correlation_id.as_deref(),
            reply_to: self.reply_to.as_deref(),
            expiration: self.expiration.as_deref(),
            message_id: self.message_id.as_deref(),
            timestamp: self.timestamp.map(|it| it.0),
            kind: self.kind.as_deref(),
            user_id: self.user_id.as_deref(),
            app_id: self.app_id.as_deref(),
            cluster_id: self.cluster_id.as_deref(),
        }
    }
}

pub fn write_properties(out: &mut Object, properties: &Properties<'_>) {
    out.put_some("content_type", properties.content_type.map(Json))
        .put_some("content_encoding", properties.content_encoding.map(Json))
        .put_some("headers", properties.headers.map(Json))
        .put_some("delivery_mode", properties.delivery_mode)
        .put_some("priority", properties.priority)
        .put_some("correlation_id", properties.correlation_id.map(Json))
        .put_some("reply_to", properties.reply_to.map(Json))
        .put_some("expiration", properties.expiration.map(Json))
        .put_some("message_id", properties.message_id.map(Json))
        .put_some("timestamp", properties.timestamp)
        .put_some("type", properties.kind.map(Json))
        .put_some("user_id", properties.user_id.map(Json))
        .put_some("app_id", properties.app_id.map(Json))
        .put_some("cluster_id", properties.cluster_id.map(Json));
}

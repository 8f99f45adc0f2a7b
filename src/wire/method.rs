//! Every method of AMQP 0-9-1 and RabbitMQ's extensions, declared once for both directions.

use std::fmt;

use super::{
    FrameKind, LongStr, ReplyCode, Result, Table,
    codec::{Reader, Writer},
    frame,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MethodId {
    pub class: u16,
    pub method: u16,
}

impl MethodId {
    /// What a close frame names when no method is at fault.
    pub const NONE: Self = Self { class: 0, method: 0 };
    pub const BASIC_PUBLISH: Self = Self { class: 60, method: 40 };
    pub const BASIC_DELIVER: Self = Self { class: 60, method: 60 };
    pub const BASIC_ACK: Self = Self { class: 60, method: 80 };
    pub const BASIC_REJECT: Self = Self { class: 60, method: 90 };
    pub const BASIC_NACK: Self = Self { class: 60, method: 120 };

    /// The id that starts a method frame's payload; `NONE` if it is too short for one.
    #[inline]
    pub fn of(payload: &[u8]) -> Self {
        payload.first_chunk().map_or(Self::NONE, |&[c0, c1, m0, m1]| Self {
            class: u16::from_be_bytes([c0, c1]),
            method: u16::from_be_bytes([m0, m1]),
        })
    }
}

/// One line a method. Types in brackets are reserved fields, before or after the real ones.
macro_rules! methods {
    ($(
        $class:literal $method:literal $name:literal $variant:ident $([$($before:ty),*])?
        $({ $($field:ident: $type:ty),* } $([$($after:ty),*])?)?;
    )*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Method<'a> {
            $($variant $({ $($field: $type),* })?,)*
        }

        impl<'a> Method<'a> {
            /// Decodes a method frame's payload.
            pub fn decode(payload: &'a [u8]) -> Result<Self> {
                let mut reader = Reader::new(payload);
                let method = match (reader.read::<u16>()?, reader.read::<u16>()?) {
                    $(($class, $method) => {
                        $($(reader.read::<$before>()?;)*)?
                        let method = Self::$variant $({ $($field: reader.read()?),* })?;
                        $($($(reader.read::<$after>()?;)*)?)?
                        method
                    })*
                    (class, method) => {
                        let reason = format_args!("unknown method {class}.{method}");
                        return Err(ReplyCode::CommandInvalid.because(reason));
                    }
                };
                reader.finish().map(|()| method)
            }

            /// Appends the method as a frame.
            pub fn encode(&self, channel: u16, out: &mut Vec<u8>) {
                frame::wrap(FrameKind::Method, channel, out, |out| {
                    let (id, mut writer) = (self.id(), Writer::new(out));
                    writer.write(&id.class).write(&id.method);
                    match self {
                        $(Self::$variant $({ $($field),* })? => {
                            $($(writer.write(&<$before>::default());)*)?
                            $($(writer.write($field);)* $($(writer.write(&<$after>::default());)*)?)?
                        })*
                    }
                });
            }

            pub fn id(&self) -> MethodId {
                match self {
                    $(Self::$variant { .. } => MethodId { class: $class, method: $method },)*
                }
            }
        }

        impl fmt::Display for Method<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant { .. } => $name,)*
                })
            }
        }
    };
}

type Short<'a> = &'a [u8];

methods! {
    10 10 "connection.start" ConnectionStart {
        version_major: u8, version_minor: u8, server_properties: Table<'a>,
        mechanisms: LongStr<'a>, locales: LongStr<'a>
    };
    10 11 "connection.start_ok" ConnectionStartOk {
        client_properties: Table<'a>, mechanism: Short<'a>, response: LongStr<'a>, locale: Short<'a>
    };
    10 20 "connection.secure" ConnectionSecure { challenge: LongStr<'a> };
    10 21 "connection.secure_ok" ConnectionSecureOk { response: LongStr<'a> };
    10 30 "connection.tune" ConnectionTune { channel_max: u16, frame_max: u32, heartbeat: u16 };
    10 31 "connection.tune_ok" ConnectionTuneOk {
        channel_max: u16, frame_max: u32, heartbeat: u16
    };
    10 40 "connection.open" ConnectionOpen { vhost: Short<'a> } [Short, bool];
    10 41 "connection.open_ok" ConnectionOpenOk [Short];
    10 50 "connection.close" ConnectionClose {
        reply_code: u16, reply_text: Short<'a>, class_id: u16, method_id: u16
    };
    10 51 "connection.close_ok" ConnectionCloseOk;
    10 60 "connection.blocked" ConnectionBlocked { reason: Short<'a> };
    10 61 "connection.unblocked" ConnectionUnblocked;
    10 70 "connection.update_secret" ConnectionUpdateSecret {
        secret: LongStr<'a>, reason: Short<'a>
    };
    10 71 "connection.update_secret_ok" ConnectionUpdateSecretOk;

    20 10 "channel.open" ChannelOpen [Short];
    20 11 "channel.open_ok" ChannelOpenOk [LongStr];
    20 20 "channel.flow" ChannelFlow { active: bool };
    20 21 "channel.flow_ok" ChannelFlowOk { active: bool };
    20 40 "channel.close" ChannelClose {
        reply_code: u16, reply_text: Short<'a>, class_id: u16, method_id: u16
    };
    20 41 "channel.close_ok" ChannelCloseOk;

    30 10 "access.request" AccessRequest {
        realm: Short<'a>, exclusive: bool, passive: bool, active: bool, write: bool, read: bool
    };
    30 11 "access.request_ok" AccessRequestOk { ticket: u16 };

    40 10 "exchange.declare" ExchangeDeclare [u16] {
        exchange: Short<'a>, kind: Short<'a>, passive: bool, durable: bool, auto_delete: bool,
        internal: bool, no_wait: bool, arguments: Table<'a>
    };
    40 11 "exchange.declare_ok" ExchangeDeclareOk;
    40 20 "exchange.delete" ExchangeDelete [u16] {
        exchange: Short<'a>, if_unused: bool, no_wait: bool
    };
    40 21 "exchange.delete_ok" ExchangeDeleteOk;
    40 30 "exchange.bind" ExchangeBind [u16] {
        destination: Short<'a>, source: Short<'a>, routing_key: Short<'a>, no_wait: bool,
        arguments: Table<'a>
    };
    40 31 "exchange.bind_ok" ExchangeBindOk;
    40 40 "exchange.unbind" ExchangeUnbind [u16] {
        destination: Short<'a>, source: Short<'a>, routing_key: Short<'a>, no_wait: bool,
        arguments: Table<'a>
    };
    40 51 "exchange.unbind_ok" ExchangeUnbindOk;

    50 10 "queue.declare" QueueDeclare [u16] {
        queue: Short<'a>, passive: bool, durable: bool, exclusive: bool, auto_delete: bool,
        no_wait: bool, arguments: Table<'a>
    };
    50 11 "queue.declare_ok" QueueDeclareOk {
        queue: Short<'a>, message_count: u32, consumer_count: u32
    };
    50 20 "queue.bind" QueueBind [u16] {
        queue: Short<'a>, exchange: Short<'a>, routing_key: Short<'a>, no_wait: bool,
        arguments: Table<'a>
    };
    50 21 "queue.bind_ok" QueueBindOk;
    50 30 "queue.purge" QueuePurge [u16] { queue: Short<'a>, no_wait: bool };
    50 31 "queue.purge_ok" QueuePurgeOk { message_count: u32 };
    50 40 "queue.delete" QueueDelete [u16] {
        queue: Short<'a>, if_unused: bool, if_empty: bool, no_wait: bool
    };
    50 41 "queue.delete_ok" QueueDeleteOk { message_count: u32 };
    50 50 "queue.unbind" QueueUnbind [u16] {
        queue: Short<'a>, exchange: Short<'a>, routing_key: Short<'a>, arguments: Table<'a>
    };
    50 51 "queue.unbind_ok" QueueUnbindOk;

    60 10 "basic.qos" BasicQos { prefetch_size: u32, prefetch_count: u16, global: bool };
    60 11 "basic.qos_ok" BasicQosOk;
    60 20 "basic.consume" BasicConsume [u16] {
        queue: Short<'a>, consumer_tag: Short<'a>, no_local: bool, no_ack: bool, exclusive: bool,
        no_wait: bool, arguments: Table<'a>
    };
    60 21 "basic.consume_ok" BasicConsumeOk { consumer_tag: Short<'a> };
    60 30 "basic.cancel" BasicCancel { consumer_tag: Short<'a>, no_wait: bool };
    60 31 "basic.cancel_ok" BasicCancelOk { consumer_tag: Short<'a> };
    60 40 "basic.publish" BasicPublish [u16] {
        exchange: Short<'a>, routing_key: Short<'a>, mandatory: bool, immediate: bool
    };
    60 50 "basic.return" BasicReturn {
        reply_code: u16, reply_text: Short<'a>, exchange: Short<'a>, routing_key: Short<'a>
    };
    60 60 "basic.deliver" BasicDeliver {
        consumer_tag: Short<'a>, delivery_tag: u64, redelivered: bool, exchange: Short<'a>,
        routing_key: Short<'a>
    };
    60 70 "basic.get" BasicGet [u16] { queue: Short<'a>, no_ack: bool };
    60 71 "basic.get_ok" BasicGetOk {
        delivery_tag: u64, redelivered: bool, exchange: Short<'a>, routing_key: Short<'a>,
        message_count: u32
    };
    60 72 "basic.get_empty" BasicGetEmpty [Short];
    60 80 "basic.ack" BasicAck { delivery_tag: u64, multiple: bool };
    60 90 "basic.reject" BasicReject { delivery_tag: u64, requeue: bool };
    60 100 "basic.recover_async" BasicRecoverAsync { requeue: bool };
    60 110 "basic.recover" BasicRecover { requeue: bool };
    60 111 "basic.recover_ok" BasicRecoverOk;
    60 120 "basic.nack" BasicNack { delivery_tag: u64, multiple: bool, requeue: bool };

    85 10 "confirm.select" ConfirmSelect { no_wait: bool };
    85 11 "confirm.select_ok" ConfirmSelectOk;

    90 10 "tx.select" TxSelect;
    90 11 "tx.select_ok" TxSelectOk;
    90 20 "tx.commit" TxCommit;
    90 21 "tx.commit_ok" TxCommitOk;
    90 30 "tx.rollback" TxRollback;
    90 31 "tx.rollback_ok" TxRollbackOk;
}

//! Every method, paired with the oracle's form of it.

use amq_protocol::{
    frame::AMQPFrame,
    protocol::{AMQPClass, access, basic, channel, confirm, connection, exchange, queue, tx},
};
use leveret::wire::Method;

use crate::oracle::{self, Agrees, Pool};

/// A method as the oracle encodes it, and a test of whether ours has the same fields.
pub struct Sample {
    pub frame: Vec<u8>,
    pub agrees: Box<dyn Fn(Method<'_>) -> bool>,
}

macro_rules! their_field {
    ($method:ident, $same_name:ident) => {
        $method.$same_name
    };
    ($method:ident, $ours:ident $theirs:ident) => {
        $method.$theirs
    };
}

/// `as` gives the oracle's name for a field. It fixes the value of those in brackets.
macro_rules! pairs {
    ($($class:ident $module:ident {$(
        $ours:ident $theirs:ident $({ $($field:ident $(as $alias:ident)?),* })?
        $([$fixed:ident = $value:literal])?;
    )*})*) => {
        /// Methods of class `connection` go on channel 0, and the others on `channel`.
        pub fn every_method(pool: &mut Pool, channel: u16) -> Vec<Sample> {
            vec![$($({
                #[allow(unused_mut, reason = "some methods have no fields")]
                let mut theirs = $module::$theirs::default();
                $($(their_field!(theirs, $field $($alias)?) = pool.draw();)*)?
                let method = AMQPClass::$class($module::AMQPMethod::$theirs(theirs.clone()));
                let channel = if method.is_channel0_only() { 0 } else { channel };
                Sample {
                    frame: oracle::encode(&AMQPFrame::Method(channel, method)),
                    agrees: Box::new(move |ours| matches!(ours,
                        Method::$ours { $($($field,)*)? $($fixed: $value)? }
                        if true $($(&& $field.agrees(&their_field!(theirs, $field $($alias)?)))*)?
                    )),
                }
            },)*)*]
        }
    };
}

pairs! {
    Connection connection {
        ConnectionStart Start {
            version_major, version_minor, server_properties, mechanisms, locales
        };
        ConnectionStartOk StartOk { client_properties, mechanism, response, locale };
        ConnectionSecure Secure { challenge };
        ConnectionSecureOk SecureOk { response };
        ConnectionTune Tune { channel_max, frame_max, heartbeat };
        ConnectionTuneOk TuneOk { channel_max, frame_max, heartbeat };
        ConnectionOpen Open { vhost as virtual_host };
        ConnectionOpenOk OpenOk;
        ConnectionClose Close { reply_code, reply_text, class_id, method_id };
        ConnectionCloseOk CloseOk;
        ConnectionBlocked Blocked { reason };
        ConnectionUnblocked Unblocked;
        ConnectionUpdateSecret UpdateSecret { secret as new_secret, reason };
        ConnectionUpdateSecretOk UpdateSecretOk;
    }
    Channel channel {
        ChannelOpen Open;
        ChannelOpenOk OpenOk;
        ChannelFlow Flow { active };
        ChannelFlowOk FlowOk { active };
        ChannelClose Close { reply_code, reply_text, class_id, method_id };
        ChannelCloseOk CloseOk;
    }
    Access access {
        AccessRequest Request { realm, exclusive, passive, active, write, read };
        AccessRequestOk RequestOk [ticket = 1];
    }
    Exchange exchange {
        ExchangeDeclare Declare {
            exchange, kind, passive, durable, auto_delete, internal, no_wait as nowait, arguments
        };
        ExchangeDeclareOk DeclareOk;
        ExchangeDelete Delete { exchange, if_unused, no_wait as nowait };
        ExchangeDeleteOk DeleteOk;
        ExchangeBind Bind { destination, source, routing_key, no_wait as nowait, arguments };
        ExchangeBindOk BindOk;
        ExchangeUnbind Unbind { destination, source, routing_key, no_wait as nowait, arguments };
        ExchangeUnbindOk UnbindOk;
    }
    Queue queue {
        QueueDeclare Declare {
            queue, passive, durable, exclusive, auto_delete, no_wait as nowait, arguments
        };
        QueueDeclareOk DeclareOk { queue, message_count, consumer_count };
        QueueBind Bind { queue, exchange, routing_key, no_wait as nowait, arguments };
        QueueBindOk BindOk;
        QueuePurge Purge { queue, no_wait as nowait };
        QueuePurgeOk PurgeOk { message_count };
        QueueDelete Delete { queue, if_unused, if_empty, no_wait as nowait };
        QueueDeleteOk DeleteOk { message_count };
        QueueUnbind Unbind { queue, exchange, routing_key, arguments };
        QueueUnbindOk UnbindOk;
    }
    Basic basic {
        BasicQos Qos { prefetch_count, global } [prefetch_size = 0];
        BasicQosOk QosOk;
        BasicConsume Consume {
            queue, consumer_tag, no_local, no_ack, exclusive, no_wait as nowait, arguments
        };
        BasicConsumeOk ConsumeOk { consumer_tag };
        BasicCancel Cancel { consumer_tag, no_wait as nowait };
        BasicCancelOk CancelOk { consumer_tag };
        BasicPublish Publish { exchange, routing_key, mandatory, immediate };
        BasicReturn Return { reply_code, reply_text, exchange, routing_key };
        BasicDeliver Deliver { consumer_tag, delivery_tag, redelivered, exchange, routing_key };
        BasicGet Get { queue, no_ack };
        BasicGetOk GetOk { delivery_tag, redelivered, exchange, routing_key, message_count };
        BasicGetEmpty GetEmpty;
        BasicAck Ack { delivery_tag, multiple };
        BasicReject Reject { delivery_tag, requeue };
        BasicRecoverAsync RecoverAsync { requeue };
        BasicRecover Recover { requeue };
        BasicRecoverOk RecoverOk;
        BasicNack Nack { delivery_tag, multiple, requeue };
    }
    Confirm confirm {
        ConfirmSelect Select { no_wait as nowait };
        ConfirmSelectOk SelectOk;
    }
    Tx tx {
        TxSelect Select;
        TxSelectOk SelectOk;
        TxCommit Commit;
        TxCommitOk CommitOk;
        TxRollback Rollback;
        TxRollbackOk RollbackOk;
    }
}

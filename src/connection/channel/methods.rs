//! Sends each of a client's methods to the part of the channel that carries it out.

use super::{Channel, assembly::Assembly};
use crate::{
    connection::{
        Broker,
        link::{Cx, Farewell},
    },
    wire::{Method, ReplyCode, Result},
};

impl Channel {
    pub(super) fn execute(&mut self, payload: &[u8], cx: &mut Cx<impl Broker>) -> Result<()> {
        let method = Method::decode(payload)?;
        if is_set_up(&method) {
            cx.link.trips.asked(self.number, cx.env.now);
        }
        match method {
            Method::BasicPublish { .. } => {
                self.assembly = Some(Assembly::new(self.number, payload))
            }
            Method::BasicAck { .. } | Method::BasicNack { .. } | Method::BasicReject { .. } => {
                self.acknowledge(&method, cx)?;
            }
            Method::BasicRecover { requeue } => self.recover(requeue, false, cx)?,
            Method::BasicRecoverAsync { requeue } => self.recover(requeue, true, cx)?,
            Method::BasicQos { prefetch_size, prefetch_count, global } => {
                self.qos(prefetch_size, prefetch_count, global, cx)?;
            }
            Method::BasicConsume { .. } | Method::BasicCancel { .. } | Method::BasicGet { .. } => {
                self.start_consume_method(&method, cx)?;
            }
            Method::ExchangeDeclare { .. }
            | Method::ExchangeDelete { .. }
            | Method::ExchangeBind { .. }
            | Method::ExchangeUnbind { .. }
            | Method::QueueDeclare { .. }
            | Method::QueueBind { .. }
            | Method::QueueUnbind { .. }
            | Method::QueuePurge { .. }
            | Method::QueueDelete { .. } => self.start_declare_method(&method, cx)?,
            Method::ConfirmSelect { no_wait } => self.select_confirms(no_wait, cx)?,
            Method::TxSelect => self.select_transactions(cx)?,
            Method::TxCommit => self.commit(cx)?,
            Method::TxRollback => self.roll_back(cx)?,
            Method::ChannelFlow { active: true } => {
                self.reply(&Method::ChannelFlowOk { active: true }, cx)
            }
            Method::ChannelFlow { .. } => {
                return Err(ReplyCode::NotImplemented.because("active=false"));
            }
            Method::AccessRequest { .. } => self.reply(&Method::AccessRequestOk { ticket: 1 }, cx),
            Method::ChannelClose { .. } => self.close(Farewell::CloseOk, cx),
            // Answers that need none: to a close that crossed the client's own, or to our cancel.
            Method::ChannelCloseOk | Method::BasicCancelOk { .. } => {}
            Method::ChannelOpen => {
                return Err(ReplyCode::ChannelError.because("second 'channel.open' seen"));
            }
            _ => return Err(ReplyCode::CommandInvalid.because("unimplemented method")),
        }
        Ok(())
    }
}

/// Whether it is one of the requests, or answers, that clients take strictly in turn.
pub(super) fn is_set_up(method: &Method<'_>) -> bool {
    use Method::*;
    matches!(
        method,
        BasicQos { .. }
            | BasicQosOk
            | BasicConsume { .. }
            | BasicConsumeOk { .. }
            | ExchangeDeclare { .. }
            | ExchangeDeclareOk
            | QueueDeclare { .. }
            | QueueDeclareOk { .. }
            | QueueBind { .. }
            | QueueBindOk
            | ConfirmSelect { .. }
            | ConfirmSelectOk
    )
}

//! What a client says to the connection itself: the protocol header, and channel 0.

use bytes::{Buf, BytesMut};

use super::{
    Broker, Connection, Env, Phase, Profile,
    channel::{self, Intake},
    handshake::{self, Progress},
    heartbeat::Heartbeat,
    link::{Cx, During, Farewell, Fault},
};
use crate::wire::{Error, Frame, FrameKind, Method, MethodId, PROTOCOL_HEADER, ReplyCode};

impl Connection {
    pub(super) fn receive_header(
        &mut self,
        input: &mut BytesMut,
        env: &mut Env<impl Broker>,
    ) -> Intake {
        let Some(header) = input.first_chunk() else { return Intake::Incomplete };
        // Like RabbitMQ, we answer the header of 0-9 with 0-9-1.
        if header == PROTOCOL_HEADER || header == b"AMQP\x01\x01\x00\x09" {
            self.phase = Phase::Handshake(handshake::greet(&mut Cx { link: &mut self.link, env }));
        } else {
            self.link.output.raw(PROTOCOL_HEADER);
            self.wind_down(Phase::Lingering, env.now);
        }
        input.advance(PROTOCOL_HEADER.len());
        Intake::Took
    }

    /// Takes a frame that is the connection's own business.
    pub(super) fn receive_frame(
        &mut self,
        frame: &Frame<'_>,
        env: &mut Env<impl Broker>,
    ) -> Result<(), Fault> {
        let is_closing = matches!(self.phase, Phase::Parting);
        match (frame.kind, frame.channel) {
            (FrameKind::Method, 0) => {}
            (FrameKind::Heartbeat, 0) => return Ok(()),
            _ if is_closing => return Ok(()),
            (_, 0) => return Err(channel::expected_method().into()),
            _ => return Err(ReplyCode::ChannelError.because("the connection is not open").into()),
        }
        let id = MethodId::of(frame.payload);
        match (Method::decode(frame.payload).during(id)?, &self.phase) {
            (Method::ConnectionClose { .. }, Phase::Parting) => {
                self.link.output.method(0, &Method::ConnectionCloseOk);
            }
            (Method::ConnectionClose { .. }, _) => {
                tracing::info!(connection = %self.origin(), "connection closed by the client");
                self.end(Farewell::CloseOk, env);
            }
            (Method::ConnectionCloseOk, Phase::Parting) => self.phase = Phase::Closed,
            (_, Phase::Parting) => {}
            (method, &Phase::Handshake(step)) => {
                let cx = &mut Cx { link: &mut self.link, env };
                match handshake::advance(step, &method, cx).map_err(|error| blame(error, id))? {
                    Progress::Next(step) => self.phase = Phase::Handshake(step),
                    Progress::HangUp => self.wind_down(Phase::Lingering, env.now),
                    Progress::Opened => {
                        let Profile { origin, user, vhost, heartbeat_seconds, .. } =
                            &*self.link.profile;
                        let (user, vhost) = (&*user.text(), &*vhost.text());
                        tracing::info!(connection = %origin, user, vhost, "connection opened");
                        env.tally.churn.connections_opened += 1;
                        self.heartbeat = Heartbeat::new(*heartbeat_seconds, env.now);
                        self.phase = Phase::Open;
                    }
                }
            }
            // A password does not expire, so there is nothing to renew.
            (Method::ConnectionUpdateSecret { .. }, _) => {
                self.link.output.method(0, &Method::ConnectionUpdateSecretOk);
            }
            _ => {
                let reason = "unexpected method in connection state running";
                return Err(ReplyCode::ChannelError.because(reason)).during(id);
            }
        }
        Ok(())
    }
}

/// RabbitMQ names no method when it refuses a login.
fn blame(error: Error, method: MethodId) -> Fault {
    let method = if error.code() == ReplyCode::AccessRefused { MethodId::NONE } else { method };
    Fault { error, method }
}

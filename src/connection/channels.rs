//! A connection's channels: deals frames to them, and parks the frames of those that wait.

use std::collections::BTreeSet;

use bytes::{Buf, BytesMut};

use super::{
    Broker, Event,
    channel::{Channel, Intake},
    link::{Cx, During, Fault},
};
use crate::{
    queue::{NEVER, SECOND},
    wire::{Frame, FrameKind, Method, MethodId, ReplyCode, Text, frame},
};

#[derive(Default)]
pub(super) struct Channels {
    by_number: Vec<Option<Box<Channel>>>,
    len: usize,
    /// Channels whose parked frames wait for credit, or for the client to read.
    stalled: BTreeSet<u16>,
}

impl Channels {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn iter(&self) -> impl Iterator<Item = &Channel> {
        self.by_number.iter().filter_map(Option::as_deref)
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn get(&mut self, number: u16) -> Option<&mut Channel> {
        self.by_number.get_mut(usize::from(number))?.as_deref_mut()
    }

    /// Takes frames of one channel from `input`, which starts with a frame header not for 0.
    #[inline]
    pub fn receive(
        &mut self,
        input: &mut BytesMut,
        cx: &mut Cx<impl Broker>,
    ) -> Result<Intake, Fault> {
        let number = frame::channel(input);
        if let Some(channel) = self.get(number)
            && channel.is_ready()
            && channel.parked.is_empty()
        {
            let intake = channel.receive(input, cx);
            channel.resume_starved(cx.env);
            self.remove_if_closed(number, cx);
            return intake;
        }
        let Some(frame) = Frame::parse(input, cx.link.output.frame_max)? else {
            return Ok(Intake::Incomplete);
        };
        let size = frame.size();
        match self.get(number) {
            Some(channel) => {
                channel.parked.extend_from_slice(&input[..size]);
                cx.link.credit.parked_bytes += size;
            }
            None => self.open(&frame, cx)?,
        }
        input.advance(size);
        Ok(Intake::Took)
    }

    #[inline]
    pub fn handle(
        &mut self,
        number: u16,
        event: Event,
        cx: &mut Cx<impl Broker>,
    ) -> Result<(), Fault> {
        let channel = self.get(number).expect("a channel outlives all it waits for");
        if let Err(fault) = channel.handle(event, cx) {
            // They may rest on what has failed.
            cx.link.credit.parked_bytes -= std::mem::take(&mut channel.parked).len();
            return Err(fault);
        }
        channel.resume_starved(cx.env);
        if channel.parked.is_empty() && !channel.is_closed() && !cx.link.is_ending {
            return Ok(());
        }
        self.resume(number, cx)
    }

    #[inline]
    pub fn has_stalled(&self) -> bool {
        !self.stalled.is_empty()
    }

    /// On a fault the connection ends, which resumes the rest.
    pub fn resume_stalled(&mut self, cx: &mut Cx<impl Broker>) -> Result<(), Fault> {
        std::mem::take(&mut self.stalled).into_iter().try_for_each(|number| self.resume(number, cx))
    }

    /// Closes those that must not go on, and sets the time of the next check.
    pub fn police(&mut self, cx: &mut Cx<impl Broker>) {
        let channels = self.by_number.iter_mut().flatten();
        let next = channels.map(|channel| channel.police(cx)).min().unwrap_or(NEVER);
        // A check looks at every unacknowledged message.
        cx.link.police_at = next.max(cx.env.now + SECOND);
    }

    /// Has every channel close once it has worked through its parked frames.
    pub fn end_all(&mut self, cx: &mut Cx<impl Broker>) {
        cx.link.is_ending = true;
        for number in 0..self.by_number.len() {
            // The connection already has its reason to end.
            let _ = self.resume(number as u16, cx);
        }
    }

    /// Works through a channel's parked frames until it has to wait again.
    fn resume(&mut self, number: u16, cx: &mut Cx<impl Broker>) -> Result<(), Fault> {
        let Some(channel) = self.get(number) else { return Ok(()) };
        let mut parked = std::mem::take(&mut channel.parked);
        cx.link.credit.parked_bytes -= parked.len();
        let result = self.replay(number, &mut parked, cx);
        if result.is_err() {
            parked.clear();
        }
        if let Some(channel) = self.get(number) {
            if !parked.is_empty() {
                cx.link.credit.parked_bytes += parked.len();
                channel.parked = parked;
            } else if cx.link.is_ending && channel.is_ready() {
                channel.abandon(cx);
                self.remove_if_closed(number, cx);
            }
        }
        result
    }

    fn replay(
        &mut self,
        number: u16,
        frames: &mut BytesMut,
        cx: &mut Cx<impl Broker>,
    ) -> Result<(), Fault> {
        self.remove_if_closed(number, cx);
        while !frames.is_empty() {
            if let Some(channel) = self.get(number) {
                if !channel.is_ready() {
                    break;
                }
                if !cx.link.can_replay() {
                    self.stalled.insert(number);
                    break;
                }
            }
            if self.receive(frames, cx)? == Intake::Incomplete {
                // The rest of this message is still to be read.
                self.get(number).expect("whole frames only").receive_frame(frames, cx)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn remove_if_closed(&mut self, number: u16, cx: &mut Cx<impl Broker>) {
        if self.by_number[usize::from(number)].take_if(|channel| channel.is_closed()).is_some() {
            self.len -= 1;
            cx.env.tally.churn.channels_closed += 1;
        }
    }

    /// Takes a frame for a channel that is not open.
    fn open(&mut self, frame: &Frame<'_>, cx: &mut Cx<impl Broker>) -> Result<(), Fault> {
        let (number, unexpected) = (frame.channel, "expected 'channel.open'");
        match frame.kind {
            FrameKind::Method => {}
            FrameKind::Heartbeat => return Err(super::channel::stray_heartbeat().into()),
            _ => return Err(super::channel::expected_method().into()),
        }
        let id = MethodId::of(frame.payload);
        match Method::decode(frame.payload).during(id)? {
            Method::ChannelOpen if number > cx.link.profile.channel_max => {
                let reason = format_args!(
                    "channel number {number} is higher than the negotiated channel_max ({})",
                    cx.link.profile.channel_max
                );
                return Err(ReplyCode::NotAllowed.because(reason).into());
            }
            Method::ChannelOpen => {}
            // Both sides closed the channel at once, and this answers ours.
            Method::ChannelCloseOk => return Ok(()),
            _ => return Err(ReplyCode::ChannelError.because(unexpected)).during(id),
        }
        let (client, pass) = (&cx.link.client, cx.link.pass.as_ref().expect("it is open"));
        let seat = pass.user_channels.take_seat(client.rights.max_channels).map_err(|limit| {
            ReplyCode::NotAllowed.because(format_args!(
                "number of channels opened for user '{}' has reached the maximum allowed user \
                 limit of ({limit})",
                Text(&client.user)
            ))
        });
        let channel = Box::new(Channel::new(number, seat.during(id)?));
        cx.env.tally.churn.channels_opened += 1;
        if self.by_number.len() <= number.into() {
            self.by_number.resize_with(usize::from(number) + 1, || None);
        }
        self.by_number[usize::from(number)] = Some(channel);
        self.len += 1;
        cx.link.trips.asked(number, cx.env.now);
        cx.link.output.method(number, &Method::ChannelOpenOk);
        cx.link.trips.answered(number, cx.env.now);
        Ok(())
    }
}

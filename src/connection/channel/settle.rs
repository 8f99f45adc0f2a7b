//! Acknowledging, rejecting and requeueing delivered messages.

use bytes::{Buf, BytesMut};

use super::{
    Awaits, Channel, Intake, Mode, Purpose,
    unacked::{Claim, Source},
};
use crate::{
    connection::{Broker, Env, Stage, limits::SWEEP_BYTES, link::Cx},
    queue::Request,
    wire::{Error, Method, MethodId, ReplyCode, Result, SingleAcks, Verdict},
};

/// A channel that holds no more messages than this settles them at once, however busy its shard.
const FEW_UNACKED: u64 = 256;
/// Settling a claim takes about as long as copying this much.
const CLAIM_COST_BYTES: usize = 256;

/// The open tags up to `last` are yet to be given this verdict.
#[derive(Clone, Copy)]
pub(super) struct Sweep {
    last: u64,
    verdict: Verdict,
}

impl Channel {
    /// Takes a series of single acks or rejections for consecutive tags as one range.
    #[inline]
    pub(super) fn ack_stream(
        &mut self,
        input: &mut BytesMut,
        cx: &mut Cx<impl Broker>,
    ) -> Result<Option<Intake>> {
        let Some(acks) = SingleAcks::scan(input) else { return Ok(None) };
        input.advance(acks.size);
        self.judge_each(acks.first_tag, acks.last_tag, acks.verdict, cx)?;
        Ok(Some(Intake::Took))
    }

    pub(super) fn acknowledge(
        &mut self,
        method: &Method<'_>,
        cx: &mut Cx<impl Broker>,
    ) -> Result<()> {
        let rejection = |requeue| if requeue { Verdict::Requeue } else { Verdict::Discard };
        let (tag, multiple, verdict) = match *method {
            Method::BasicAck { delivery_tag, multiple } => (delivery_tag, multiple, Verdict::Ack),
            Method::BasicNack { delivery_tag, multiple, requeue } => {
                (delivery_tag, multiple, rejection(requeue))
            }
            Method::BasicReject { delivery_tag, requeue } => {
                (delivery_tag, false, rejection(requeue))
            }
            _ => unreachable!("not an acknowledgement"),
        };
        let last = match tag {
            _ if !multiple => return self.judge_each(tag, tag, verdict, cx),
            0 => self.next_delivery_tag - 1,
            _ if self.unacked.is_open(tag) => tag,
            _ => return Err(unknown_tag(tag)),
        };
        if let Mode::Transaction(transaction) = &mut self.mode {
            let claims = std::iter::from_fn(|| self.unacked.claim_oldest(last));
            transaction.claims.extend(claims.map(|claim| (claim, verdict)));
        } else {
            self.start_sweep(Sweep { last, verdict }, true, cx);
        }
        Ok(())
    }

    pub(super) fn recover(
        &mut self,
        requeue: bool,
        no_wait: bool,
        cx: &mut Cx<impl Broker>,
    ) -> Result<()> {
        if !requeue {
            return Err(ReplyCode::NotImplemented.because("requeue=false"));
        }
        // At once even within a transaction.
        self.start_sweep(self.requeue_of_all(), no_wait, cx);
        Ok(())
    }

    pub(super) fn requeue_of_all(&self) -> Sweep {
        Sweep { last: self.next_delivery_tag - 1, verdict: Verdict::Requeue }
    }

    #[inline]
    fn start_sweep(&mut self, sweep: Sweep, no_wait: bool, cx: &mut Cx<impl Broker>) {
        if let Some(awaits) = self.continue_sweep(sweep, no_wait, cx) {
            self.wait(MethodId::NONE, no_wait, awaits);
        }
    }

    /// Only a recover waits for an answer.
    #[inline]
    pub(super) fn continue_sweep(
        &mut self,
        sweep: Sweep,
        no_wait: bool,
        cx: &mut Cx<impl Broker>,
    ) -> Option<Awaits> {
        match self.sweep(sweep, cx) {
            true => self.finish(no_wait, &Method::BasicRecoverOk, cx),
            false => Some(Awaits::Sweep(sweep)),
        }
    }

    /// Returns whether it is finished. If not, it is to go on once a fence has passed.
    #[inline]
    pub(super) fn sweep(&mut self, sweep: Sweep, cx: &mut Cx<impl Broker>) -> bool {
        while cx.env.swept_bytes < SWEEP_BYTES || self.unacked.len() <= FEW_UNACKED {
            let Some(claim) = self.unacked.claim_oldest(sweep.last) else { return true };
            let is_moved = sweep.verdict != Verdict::Ack;
            cx.env.swept_bytes +=
                CLAIM_COST_BYTES + if is_moved { self.unacked.run_bytes(claim) } else { 0 };
            self.settle(claim, sweep.verdict, cx);
        }
        self.raise_fence(Purpose::Proceed, cx);
        false
    }

    /// Judges the tags from `tag` to `last`, every one of which must be open.
    #[inline]
    fn judge_each(
        &mut self,
        mut tag: u64,
        last: u64,
        verdict: Verdict,
        cx: &mut Cx<impl Broker>,
    ) -> Result<()> {
        while tag <= last {
            let claim = self.unacked.claim_from(tag, last).ok_or_else(|| unknown_tag(tag))?;
            tag += u64::from(claim.count());
            self.judge(claim, verdict, cx);
        }
        Ok(())
    }

    #[inline]
    fn judge(&mut self, claim: Claim, verdict: Verdict, cx: &mut Cx<impl Broker>) {
        match &mut self.mode {
            Mode::Transaction(transaction) => transaction.claims.push((claim, verdict)),
            _ => self.settle(claim, verdict, cx),
        }
    }

    #[inline]
    pub(super) fn settle(&mut self, claim: Claim, verdict: Verdict, cx: &mut Cx<impl Broker>) {
        let (count, env) = (claim.count(), &mut *cx.env);
        if verdict != Verdict::Ack {
            let request =
                if verdict == Verdict::Requeue { Request::Requeue } else { Request::Reject };
            self.unacked.copies(claim, |queue, taken| env.broker.send(queue, request(taken)));
        } else if self.unacked.is_persistent(claim) {
            self.unacked.positions(claim, |queue, it| env.broker.send(queue, Request::Release(it)));
        }
        let (source, delivered_at) = self.unacked.release(claim);
        match verdict {
            Verdict::Ack => {
                self.acked += u64::from(count);
                env.tally.counters.acked += u64::from(count);
                env.tally.acked.add(delivered_at, count);
                env.tally.timings.add(source.queue, Stage::Ack, env.now - delivered_at, count);
            }
            Verdict::Discard => {
                env.tally.counters.rejected += u64::from(count);
                self.has_discarded = true;
            }
            Verdict::Requeue => env.tally.counters.requeued += u64::from(count),
        }
        self.free_places(source, count, if verdict == Verdict::Ack { count } else { 0 }, env);
    }

    /// Frees the places that `count` messages took under the prefetch limits.
    #[inline(always)]
    pub(super) fn free_places(
        &mut self,
        source: Source,
        count: u32,
        acked: u32,
        env: &mut Env<impl Broker>,
    ) {
        self.fences.touch(source.queue.shard);
        env.broker.send(source.queue, Request::Settle { consumer: source.consumer, count, acked });
        if source.consumer.is_some() {
            self.subscriptions.release(count);
        }
    }
}

fn unknown_tag(tag: u64) -> Error {
    ReplyCode::PreconditionFailed.because(format_args!("unknown delivery tag {tag}"))
}

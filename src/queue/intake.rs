//! How a queue takes in, or refuses, what is published to it.

use super::{Fate, Host, Notice, Overflow, Queue, Reason, Run, Sender, Taken};

impl Queue {
    /// Without a `sender`, nobody hears of a refusal.
    #[inline(always)]
    pub(super) fn publish(
        &mut self,
        run: Run,
        sender: Option<Sender>,
        host: &mut impl Host,
    ) -> Fate {
        self.counters.published += u64::from(run.count);
        let run = Run { persistent: self.id().stores(run.persistent), ..run };
        if self.contents.is_clear()
            && let Some(taker) = self.consumers.claim_taker(&run)
        {
            let taken = self.contents.pass(run, host);
            self.consumers.hand(taker, taken, &mut self.counters, host);
            return Fate::Rests;
        }
        self.arrears.incur(run.frames.len());
        if let Some(wheel) = &mut self.wheel {
            wheel.add(&run, &mut self.contents, host);
        } else if self.contents.is_patient(&run) {
            self.contents.push(run, host);
        } else {
            self.publish_with_care(run, sender, host);
        }
        Fate::Lives
    }

    /// What goes straight to a consumer neither counts against a limit nor expires, so a run is
    /// taken in parts with a deal after each.
    #[inline(never)]
    fn publish_with_care(&mut self, run: Run, sender: Option<Sender>, host: &mut impl Host) {
        let (mut offset, mut rest) = (0, Some(run));
        while let Some(mut run) = rest.take() {
            self.deal(host);
            let fit = self.contents.fit(&run);
            if matches!(sender, Some(Sender::Insistent))
                && (fit.is_err() || self.contents.has_lobby())
            {
                return self.contents.push_to_lobby(run, host);
            }
            let (Ok(count) | Err(count)) = fit;
            if count < run.count {
                let first = run.split_to(count);
                rest = Some(std::mem::replace(&mut run, first));
            }
            if fit.is_ok() {
                self.accept(run, host);
            } else {
                self.refuse(run, sender, offset, host);
            }
            offset += u64::from(count);
        }
    }

    fn accept(&mut self, mut run: Run, host: &mut impl Host) {
        run.limit_waste(super::PASSING_WASTE);
        let are_first = self.contents.len() == 0;
        self.contents.push(run, host);
        if are_first {
            self.contents.are_fresh = true;
            self.deal(host);
            self.contents.are_fresh = false;
        }
    }

    /// `offset` is how many of the sender's messages came before these.
    fn refuse(&mut self, run: Run, sender: Option<Sender>, offset: u64, host: &mut impl Host) {
        if let Some(Sender::Channel { id, first_number }) = sender {
            let first = first_number + offset;
            host.notify(id, Notice::Refused(first..first + u64::from(run.count)));
        }
        if self.contents.settings.overflow != Overflow::RefuseAndDeadLetter {
            return;
        }
        if let Some(Sender::Channel { .. }) = sender {
            // The nack promises nothing, so they are not stored and have no position to release.
            let run = Run { persistent: false, ..run };
            let taken = Taken { run, position: 0, redelivered: false };
            self.contents.bury(taken, Reason::Overflow, host);
        } else {
            self.contents.store_and_bury(run, host);
        }
    }
}

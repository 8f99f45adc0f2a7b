//! Messages that come back from a consumer. A classic queue puts them in their old place. A
//! quorum queue takes them in anew with their count in a header, so that a restart keeps it.

use super::{Contents, RETURNED_LANE};
use crate::{
    queue::{Host, Kind, Marks, Reason, Taken},
    wire::{Message, Value},
};

pub(in crate::queue) const DELIVERY_COUNT: &str = "x-delivery-count";

impl Contents {
    pub fn take_back(&mut self, taken: Taken, host: &mut impl Host) {
        if self.settings.kind != Kind::Quorum {
            return self.restore(taken);
        }
        // The first time, any such header is the publisher's.
        let is_counted = taken.run.marks.contains(Marks::RETURNED);
        let count_of = |message: &Message<'_>| {
            let header = is_counted.then(|| message.headers().get(DELIVERY_COUNT)?.as_integer());
            header.flatten().unwrap_or(0) + 1
        };
        for (count, taken) in taken.stretches(count_of) {
            if self.settings.delivery_limit.is_some_and(|limit| count as u64 > limit) {
                self.bury(taken, Reason::DeliveryLimit, host);
                self.may_forward(host);
                continue;
            }
            let mut run = taken.run.with_header(DELIVERY_COUNT, Some(Value::I64(count)));
            run.marks |= Marks::RETURNED;
            // Without a limit, a message that always fails would block those behind it.
            match self.settings.delivery_limit {
                Some(_) => self.push_to(RETURNED_LANE, run, host),
                None => self.push(run, host),
            }
            self.supersede(&taken, host);
        }
    }
}

//! The messages that a channel has delivered and that are not yet settled, by delivery tag.
//! An entry covers up to 64 consecutive tags with bit masks, so acknowledging in any order
//! touches no message.

use std::{collections::VecDeque, ops::Range};

use crate::{
    queue::{ConsumerKey, MILLISECOND, Nanos, PASSING_WASTE, Run, STAYING_WASTE, Span, Taken},
    routing::QueueId,
};

/// An entry counts as left behind once a tag this much later is settled.
const OVERTAKEN_TAGS: u64 = 256;
/// In a run of up to this size, messages are taken to be equally large when waste is judged.
const EVEN_BYTES: usize = 32 << 10;
const SPARE_ENTRIES: usize = 64;

/// Where messages came from. A `basic.get` has no consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Source {
    pub queue: QueueId,
    pub consumer: Option<ConsumerKey>,
    pub ack_timeout_millis: u32,
}

impl Source {
    #[inline]
    pub fn timeout_after(&self, delivered_at: Nanos) -> Nanos {
        delivered_at + Nanos::from(self.ack_timeout_millis) * MILLISECOND
    }
}

/// Tags of one entry that the client has named.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim {
    first_tag: u64,
    mask: u64,
    /// Where the entry was, which saves a search unless entries have been dropped since.
    index: usize,
}

impl Claim {
    #[inline]
    pub fn count(self) -> u32 {
        self.mask.count_ones()
    }
}

/// Bit `n` of a mask stands for tag `first_tag + n`. Each mask is a subset of the one before.
struct Entry {
    first_tag: u64,
    /// The messages in `run`.
    stored: u64,
    /// Those that are not settled.
    held: u64,
    /// Those that the client has not named in a pending transaction.
    open: u64,
    /// `None` once nothing is held.
    run: Option<Run>,
    position: u64,
    source: Source,
    delivered_at: Nanos,
}

impl Entry {
    /// Each stored message's bit number and place in the run.
    fn layout(&self) -> impl Iterator<Item = (u32, Range<usize>)> {
        let (mut bits, mut offset) = (self.stored, 0);
        self.run.iter().flat_map(Run::messages).map(move |message| {
            let bit = bits.trailing_zeros();
            bits &= bits - 1;
            offset += message.size();
            (bit, offset - message.size()..offset)
        })
    }

    /// Copies the held messages out of a block that is mostly settled or someone else's.
    fn repack(&mut self) {
        let Some(run) = &self.run else { return };
        let even_share = run.frames.len() * self.held.count_ones() as usize / run.count as usize;
        if run.frames.len() <= EVEN_BYTES && run.frames.held() <= even_share * STAYING_WASTE {
            return;
        }
        let held = || self.layout().filter(|(bit, _)| self.held >> bit & 1 == 1).map(|(_, at)| at);
        if run.frames.held() > held().map(|at| at.len()).sum::<usize>() * STAYING_WASTE {
            let frames = held().map(|at| &run.frames[at]).collect::<Vec<_>>().concat();
            let (frames, count) = (Span::copy_of(&frames), self.held.count_ones());
            self.run = Some(run.part(frames, count));
            self.stored = self.held;
        }
    }
}

#[derive(Default)]
pub(super) struct Unacked {
    entries: VecDeque<Entry>,
    /// How many messages they hold.
    len: u64,
    /// How many entries hold nothing and wait to be dropped.
    spent: usize,
    /// Entries that start below this tag have been left behind and repacked.
    overtaken_below: u64,
    /// No tag below this is open.
    closed_below: u64,
}

impl Unacked {
    #[inline(always)]
    pub fn add(&mut self, first_tag: u64, taken: Taken, source: Source, now: Nanos) {
        if taken.run.count > u64::BITS || taken.run.is_wasteful(PASSING_WASTE) {
            self.add_in_parts(first_tag, taken, source, now);
        } else {
            self.push(first_tag, taken, source, now);
        }
    }

    #[inline(never)]
    fn add_in_parts(&mut self, mut first_tag: u64, mut taken: Taken, source: Source, now: Nanos) {
        taken.run.limit_waste(PASSING_WASTE);
        while taken.run.count > u64::BITS {
            self.push(first_tag, taken.split_to(u64::BITS), source, now);
            first_tag += u64::from(u64::BITS);
        }
        self.push(first_tag, taken, source, now);
    }

    #[inline(always)]
    fn push(&mut self, first_tag: u64, taken: Taken, source: Source, delivered_at: Nanos) {
        self.len += u64::from(taken.run.count);
        let (all, Taken { run, position, .. }) = (low_bits(taken.run.count), taken);
        let (stored, held, open, run) = (all, all, all, Some(run));
        self.entries.push_back(Entry {
            first_tag,
            stored,
            held,
            open,
            run,
            position,
            source,
            delivered_at,
        });
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// How many of the held messages went to consumers.
    pub fn held_by_consumers(&self) -> u64 {
        let consumed = self.entries.iter().filter(|entry| entry.source.consumer.is_some());
        consumed.map(|entry| u64::from(entry.held.count_ones())).sum()
    }

    /// When the first of the open tags times out, and after how many milliseconds that is.
    pub fn first_timeout(&self) -> Option<(Nanos, u32)> {
        let open = self.entries.iter().filter(|entry| entry.open != 0);
        open.map(|it| (it.source.timeout_after(it.delivered_at), it.source.ack_timeout_millis))
            .min()
    }

    pub fn is_open(&self, tag: u64) -> bool {
        self.open_from(tag).is_some()
    }

    /// Claims `first` and as many of the tags that follow it, up to `last`, as one entry has
    /// open without a gap. `None` if `first` is not open.
    #[inline]
    pub fn claim_from(&mut self, first: u64, last: u64) -> Option<Claim> {
        let (index, bit, open) = self.open_from(first)?;
        let count = u64::from(open).min(last - first + 1) as u32;
        Some(self.claim(index, low_bits(count) << bit))
    }

    /// Claims the open tags up to `last` of the oldest entry that has any.
    #[inline]
    pub fn claim_oldest(&mut self, last: u64) -> Option<Claim> {
        let from = self.index_of(self.closed_below).unwrap_or(0);
        let (index, mask) = (from..self.entries.len())
            .map(|index| (index, &self.entries[index]))
            .take_while(|(_, entry)| entry.first_tag <= last)
            .map(|(index, entry)| {
                let reach = (last - entry.first_tag).min(63) as u32 + 1;
                (index, entry.open & low_bits(reach))
            })
            .find(|&(_, mask)| mask != 0)?;
        self.closed_below = self.entries[index].first_tag;
        Some(self.claim(index, mask))
    }

    pub fn unclaim(&mut self, claim: Claim) {
        let index = self.locate(claim);
        self.entries[index].open |= claim.mask;
        self.closed_below = self.closed_below.min(claim.first_tag);
    }

    /// Gives each stretch of the claimed messages as it would go back into its queue.
    pub fn copies(&self, claim: Claim, mut each: impl FnMut(QueueId, Taken)) {
        let entry = &self.entries[self.locate(claim)];
        let run = entry.run.as_ref().expect("claimed messages are held");
        let mut give = |first: u32, run| {
            let position = entry.position + u64::from(first);
            each(entry.source.queue, Taken { run, position, redelivered: true });
        };
        let first = claim.mask.trailing_zeros();
        if claim.mask == entry.stored && claim.mask >> first == low_bits(run.count) {
            return give(first, run.clone());
        }
        let claimed = entry.layout().filter(|(bit, _)| claim.mask >> bit & 1 == 1);
        let mut claimed = claimed.take(claim.count() as usize).peekable();
        while let Some((first, mut at)) = claimed.next() {
            let mut count = 1;
            while let Some((_, next)) = claimed.next_if(|&(bit, _)| bit == first + count) {
                (at.end, count) = (next.end, count + 1);
            }
            give(first, run.part(run.frames.slice(at), count));
        }
    }

    /// The size of the run that the claimed messages are in.
    pub fn run_bytes(&self, claim: Claim) -> usize {
        self.entries[self.locate(claim)].run.as_ref().map_or(0, |run| run.frames.len())
    }

    #[inline]
    pub fn is_persistent(&self, claim: Claim) -> bool {
        self.entries[self.locate(claim)].run.as_ref().is_some_and(|run| run.persistent)
    }

    /// Gives the positions of each stretch of the claimed messages.
    pub fn positions(&self, claim: Claim, mut each: impl FnMut(QueueId, Range<u64>)) {
        let (entry, mut mask) = (&self.entries[self.locate(claim)], claim.mask);
        while mask != 0 {
            let first = mask.trailing_zeros();
            let count = (mask >> first).trailing_ones();
            let start = entry.position + u64::from(first);
            each(entry.source.queue, start..start + u64::from(count));
            mask &= !(low_bits(count) << first);
        }
    }

    /// Lets go of claimed messages. Returns where they came from and when they were delivered.
    #[inline]
    pub fn release(&mut self, claim: Claim) -> (Source, Nanos) {
        let index = self.locate(claim);
        let entry = &mut self.entries[index];
        let origin = (entry.source, entry.delivered_at);
        entry.held &= !claim.mask;
        self.len -= u64::from(claim.count());
        if entry.held == 0 {
            entry.run = None;
            self.spent += 1;
        } else if entry.first_tag < self.overtaken_below {
            entry.repack();
        }
        if index > 0 {
            self.repack_overtaken(claim.first_tag.saturating_sub(OVERTAKEN_TAGS));
        }
        self.drop_spent();
        origin
    }

    fn repack_overtaken(&mut self, below: u64) {
        if below > self.overtaken_below {
            let from = self.entries.partition_point(|it| it.first_tag < self.overtaken_below);
            let overtaken = self.entries.range_mut(from..).take_while(|it| it.first_tag < below);
            overtaken.for_each(Entry::repack);
            self.overtaken_below = below;
        }
    }

    #[inline]
    fn drop_spent(&mut self) {
        while self.entries.pop_front_if(|entry| entry.held == 0).is_some() {
            self.spent -= 1;
        }
        if self.spent > SPARE_ENTRIES.max(self.entries.len() / 2) {
            self.entries.retain(|entry| entry.held != 0);
            self.spent = 0;
        }
        if self.entries.capacity() > 64 * SPARE_ENTRIES.max(self.entries.len()) {
            self.entries.shrink_to(SPARE_ENTRIES);
        }
    }

    #[inline]
    fn claim(&mut self, index: usize, mask: u64) -> Claim {
        let entry = &mut self.entries[index];
        entry.open &= !mask;
        Claim { first_tag: entry.first_tag, mask, index }
    }

    /// If `tag` is open: its entry, its bit, and how many open tags start there.
    #[inline]
    fn open_from(&self, tag: u64) -> Option<(usize, u32, u32)> {
        let index = self.index_of(tag)?;
        let entry = &self.entries[index];
        let bit = u32::try_from(tag - entry.first_tag).ok()?;
        let open = entry.open.checked_shr(bit)?.trailing_ones();
        (open > 0).then_some((index, bit, open))
    }

    #[inline]
    fn locate(&self, claim: Claim) -> usize {
        match self.entries.get(claim.index) {
            Some(entry) if entry.first_tag == claim.first_tag => claim.index,
            _ => self.index_of(claim.first_tag).expect("claimed messages are held"),
        }
    }

    /// The last entry that starts at or before `tag`.
    #[inline]
    fn index_of(&self, tag: u64) -> Option<usize> {
        if self.entries.get(1).is_none_or(|second| tag < second.first_tag) {
            return (self.entries.front()?.first_tag <= tag).then_some(0);
        }
        Some(self.entries.partition_point(|entry| entry.first_tag <= tag) - 1)
    }
}

/// A mask of the lowest `count` bits, for 1 to 64.
#[inline]
fn low_bits(count: u32) -> u64 {
    u64::MAX >> (u64::BITS - count)
}

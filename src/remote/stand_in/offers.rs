//! The publishes that a stand-in has taken and that have had no verdict. Dead letters never get a
//! bad one, since their old queue has let them go: they stay until the queue is back.

use std::{collections::VecDeque, mem::take, ops::Range};

use super::Cx;
use crate::{
    queue::{Host, Notice, Run, Sender},
    remote::Up,
};

struct Offer {
    first: u64,
    run: Option<Run>,
    sender: Option<Sender>,
    fences: Vec<usize>,
}

impl Offer {
    fn end(&self) -> u64 {
        self.first + self.run.as_ref().map_or(1, |run| run.count.into())
    }

    fn weight(&self) -> usize {
        self.run.as_ref().map_or(size_of::<Self>(), Run::weight)
    }

    fn is_patient(&self) -> bool {
        matches!(self.sender, Some(Sender::Patient | Sender::Insistent))
    }

    fn letter(&self) -> Up {
        Up::Offer { first: self.first, run: self.run.clone(), sender: self.sender }
    }

    fn refuse(&self, numbers: Range<u64>, host: &mut impl Host) {
        if let Some(Sender::Channel { id, first_number }) = self.sender {
            let own = |number| first_number + (number - self.first);
            host.notify(id, Notice::Refused(own(numbers.start)..own(numbers.end)));
        }
    }
}

#[derive(Default)]
pub(super) struct Offers {
    open: VecDeque<Offer>,
    next_number: u64,
    pub bytes: usize,
}

impl Offers {
    /// Returns its number and its letter.
    pub fn add(&mut self, run: Option<Run>, sender: Option<Sender>) -> (u64, Up) {
        let offer = Offer { first: self.next_number, run, sender, fences: Vec::new() };
        let added = (offer.first, offer.letter());
        (self.next_number, self.bytes) = (offer.end(), self.bytes + offer.weight());
        self.open.push_back(offer);
        added
    }

    pub fn each(&self) -> impl Iterator<Item = Up> {
        self.open.iter().map(Offer::letter)
    }

    pub fn add_fence(&mut self, number: u64, key: usize) -> bool {
        let found = self.open.binary_search_by_key(&number, |it| it.first);
        found.map(|at| self.open[at].fences.push(key)).is_ok()
    }

    /// The queue refuses from one offer at a time.
    pub fn refuse(&self, numbers: Range<u64>, host: &mut impl Host) {
        let at = self.open.partition_point(|it| it.end() <= numbers.start);
        self.open.get(at).into_iter().for_each(|offer| offer.refuse(numbers.clone(), host));
    }

    pub fn finish_below(&mut self, end: u64, cx: &mut Cx<impl Host>) {
        while let Some(offer) = self.open.pop_front_if(|it| it.end() <= end) {
            self.finish(offer, cx);
        }
    }

    /// Refuses all that it must not keep. The acks that an offer without messages stands for have
    /// ended with their session.
    pub fn fail(&mut self, keeps_messages: bool, cx: &mut Cx<impl Host>) {
        for mut offer in take(&mut self.open) {
            if !offer.is_patient() && !keeps_messages {
                self.fail_one(offer, cx);
                continue;
            }
            if !offer.is_patient() && offer.run.is_none() {
                // It stays, since its fence also waits for the messages before it.
                offer.refuse(offer.first..offer.end(), cx.host);
                offer.sender = None;
            }
            self.open.push_back(offer);
        }
    }

    pub fn fail_last(&mut self, cx: &mut Cx<impl Host>) {
        if let Some(offer) = self.open.pop_back_if(|it| !it.is_patient()) {
            self.fail_one(offer, cx);
        }
    }

    fn fail_one(&mut self, offer: Offer, cx: &mut Cx<impl Host>) {
        offer.refuse(offer.first..offer.end(), cx.host);
        self.finish(offer, cx);
    }

    fn finish(&mut self, offer: Offer, cx: &mut Cx<impl Host>) {
        self.bytes -= offer.weight();
        cx.freed.extend(offer.fences);
    }
}

//! Plays the queue on whichever node is promoted, and checks all that it is told against a map.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};

use leveret::{
    queue::{
        Backlog, Browse, Label, Lane, Loaded, Marks, Paging, Span, Taken, lane_of, lane_start,
    },
    remote::replication::{Accepted, Progress, Reign, Work},
    routing::NodeId,
};
use tokio::sync::mpsc;

use crate::{
    in_process::{client, methods},
    nodes::Nodes,
    soon,
};

/// The mark of its work, which is also its time and all of its body, and the body's length.
type Message = (u64, usize);
type Messages = BTreeMap<u64, Message>;

enum Answer {
    /// Some of the first of these, and at least one if there are any.
    Loaded(Lane, Vec<(u64, Message)>),
    Whole(Lane, Vec<(u64, Message)>),
    Weighed(u64),
}

pub struct Queue {
    pub nodes: Nodes,
    pub leader: Option<NodeId>,
    /// With all the work so far.
    pub messages: Messages,
    news: mpsc::UnboundedReceiver<(NodeId, Progress)>,
    shows: mpsc::UnboundedSender<(NodeId, Progress)>,
    reign: Reign,
    work: Work,
    has_changed: bool,
    next_position: u64,
    /// After each mark that may be the last to have taken effect.
    history: BTreeMap<u64, Messages>,
    /// The marks of the work that wrote or released something.
    changes: Vec<u64>,
    /// Those that a later leader knew nothing of.
    lost: Vec<Range<u64>>,
    committed: u64,
    expected: VecDeque<Answer>,
}

impl Queue {
    pub async fn found() -> Self {
        let (shows, news) = mpsc::unbounded_channel();
        let mut queue = Self {
            nodes: Nodes::found(shows.clone()).await,
            leader: None,
            messages: Messages::new(),
            news,
            shows,
            reign: 0,
            work: Work { mark: 1, ..Work::default() },
            has_changed: false,
            next_position: 0,
            history: [(0, Messages::new())].into(),
            changes: Vec::new(),
            lost: Vec::new(),
            committed: 0,
            expected: VecDeque::new(),
        };
        queue.catch_up().await;
        queue
    }

    pub fn write(&mut self, lane: Lane, count: u32, body_len: usize) -> Range<u64> {
        let (position, mark) = (lane_start(lane) + self.next_position, self.work.mark);
        let body = vec![mark as u8; body_len];
        let frames =
            client::message(1, methods::publish("", "q"), Default::default(), &body, 1 << 20);
        let body_bytes = count * body_len as u32;
        let label = Label { count, body_bytes, persistent: true, marks: MARKS, published_at: mark };
        let run = label.on(Span::copy_of(&frames.repeat(count as usize)));
        let taken = Taken { run, position, redelivered: false };
        let positions = taken.positions();
        self.messages.extend(positions.clone().map(|position| (position, (mark, body_len))));
        // Each lane numbers on from the highest, which leaves gaps but keeps the model simple.
        (self.next_position, self.has_changed) = (self.next_position + u64::from(count), true);
        self.work.pagings.push(Paging::Write(taken));
        positions
    }

    pub fn release(&mut self, positions: Range<u64>) {
        self.messages.extract_if(positions.clone(), |_, _| true).for_each(drop);
        self.has_changed = true;
        self.work.pagings.push(Paging::Release(positions));
    }

    pub fn load(&mut self, positions: Range<u64>, bytes: usize) {
        self.expected.push_back(Answer::Loaded(lane_of(positions.start), self.at(&positions)));
        self.work.pagings.push(Paging::Load { positions, bytes });
    }

    pub fn show(&mut self, positions: Range<u64>, from: usize, count: usize) {
        let wanted = self.at(&positions).into_iter().skip(from).take(count).collect();
        let (shows, leader) = (self.shows.clone(), self.leader.unwrap());
        self.expected.push_back(Answer::Loaded(Lane::MAX, wanted));
        let show = Box::new(move |it| drop(shows.send((leader, Progress::Loaded(Lane::MAX, it)))));
        let browse = Browse { from: from as u64, count: count as u64, show };
        self.work.pagings.push(Paging::Show(positions, Box::new(browse)));
    }

    pub fn weigh(&mut self, positions: Range<u64>) {
        let bytes = self.at(&positions).iter().map(|(_, (_, len))| *len as u64).sum();
        self.expected.push_back(Answer::Weighed(bytes));
        self.work.pagings.push(Paging::Weigh(positions));
    }

    /// Ends one piece of work.
    pub fn submit(&mut self) {
        let mark = self.work.mark;
        let mut work =
            std::mem::replace(&mut self.work, Work { mark: mark + 1, ..Work::default() });
        work.reign = self.reign;
        work.accepted.push(Accepted { node: 1, stand_in: 1, through: mark });
        self.history.insert(mark, self.messages.clone());
        self.changes.extend(std::mem::take(&mut self.has_changed).then_some(mark));
        if let Some(node) = self.leader.and_then(|it| self.nodes.running.get(&it)) {
            node.replica.submit(work);
        }
    }

    pub async fn crash(&mut self, node: NodeId) {
        self.take_news();
        self.leader.take_if(|leader| *leader == node);
        self.nodes.crash(node).await;
    }

    /// Waits until there is a leader, and it has committed and answered everything.
    pub async fn catch_up(&mut self) {
        self.take_news();
        while self.leader.is_none()
            || self.committed + 1 < self.work.mark
            || !self.expected.is_empty()
        {
            self.wait_for_news().await;
        }
    }

    pub async fn wait_for_news(&mut self) {
        let (node, progress) = soon(self.news.recv()).await.unwrap();
        self.hear(node, progress);
    }

    pub fn take_news(&mut self) {
        while let Ok((node, progress)) = self.news.try_recv() {
            self.hear(node, progress);
        }
    }

    fn at(&self, positions: &Range<u64>) -> Vec<(u64, Message)> {
        self.messages.range(positions.clone()).map(|(&position, &it)| (position, it)).collect()
    }

    fn hear(&mut self, node: NodeId, progress: Progress) {
        match progress {
            Progress::Promoted { reign, first_position, backlogs, accepted }
                if reign > self.reign =>
            {
                (self.leader, self.reign, self.next_position) = (Some(node), reign, first_position);
                self.go_back_to(accepted.first().map_or(0, |it| it.through));
                self.check_all(&backlogs);
            }
            Progress::Committed(mark) => {
                assert!(!self.lost.iter().any(|it| it.contains(&mark)), "{mark} was lost");
                self.committed = self.committed.max(mark);
                let last_change = self.changes.iter().rfind(|&&it| it <= self.committed);
                self.history = self.history.split_off(last_change.unwrap_or(&0));
            }
            Progress::Promoted { .. } => {}
            _ if self.leader != Some(node) => {}
            Progress::Demoted => self.leader = None,
            Progress::Loaded(lane, loaded) => self.check_loaded(lane, loaded),
            Progress::Weighed(bytes) => {
                assert!(
                    matches!(self.expected.pop_front(), Some(Answer::Weighed(it)) if it == bytes)
                );
            }
        }
    }

    fn go_back_to(&mut self, mark: u64) {
        self.messages = self.history.get(&mark).expect("committed work was lost").clone();
        self.history = [(mark, self.messages.clone())].into();
        let undone = self.changes.split_off(self.changes.partition_point(|&it| it <= mark));
        self.lost.extend(undone.first().map(|&first| first..self.work.mark));
        self.expected.clear();
    }

    fn check_all(&mut self, backlogs: &[Backlog]) {
        let count: u64 = backlogs.iter().map(|backlog| backlog.count).sum();
        assert_eq!(count, self.messages.len() as u64);
        for backlog in backlogs {
            let lane = lane_of(backlog.first_position);
            let (positions, all) = (lane_start(lane)..lane_start(lane + 1), self.messages.clone());
            let ends = all.range(positions.clone()).map(|(&position, _)| position);
            assert_eq!(Some(backlog.first_position), ends.clone().next());
            assert_eq!(Some(backlog.end_position - 1), ends.clone().next_back());
            assert_eq!(backlog.delivered_below, backlog.end_position);
            assert!(backlog.end_position <= positions.start + self.next_position);
            self.expected.push_back(Answer::Whole(lane, self.at(&positions)));
            self.work.pagings.push(Paging::Load { positions, bytes: usize::MAX });
        }
        self.submit();
    }

    fn check_loaded(&mut self, lane: Lane, loaded: Loaded) {
        let mut found = Vec::new();
        for Taken { run, position, .. } in loaded.unwrap() {
            assert_eq!((run.marks, run.persistent), (MARKS, true));
            assert_eq!(run.messages().count(), run.count as usize);
            assert_eq!(run.body_sizes().sum::<u64>(), u64::from(run.body_bytes));
            for (position, message) in (position..).zip(run.messages()) {
                assert!(message.body() == vec![run.published_at as u8; message.body_size()]);
                found.push((position, (run.published_at, message.body_size())));
            }
        }
        match self.expected.pop_front() {
            Some(Answer::Whole(of, all)) => assert_eq!((lane, found), (of, all)),
            Some(Answer::Loaded(of, all)) => {
                assert_eq!((lane, found.is_empty()), (of, all.is_empty()));
                assert!(all.starts_with(&found), "{found:?} are not the first of {all:?}");
            }
            _ => panic!("nothing was to be loaded"),
        }
    }
}

const MARKS: Marks = Marks::EXPIRING;

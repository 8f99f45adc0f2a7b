//! When a member stands for election, and when a leader gives up.
//!
//! Groups have no heartbeats and no timers, so an idle one costs nothing. A follower takes its
//! leader to be alive while the link on which it last heard from it is up, and it has not resigned.
//! `openraft`'s leases are made endless to match, and are ended from here. All of this decides only
//! when elections are held; who may win one is `openraft`'s business.

use std::{collections::BTreeSet, mem, sync::atomic::Ordering::Relaxed, time::Duration};

use openraft::{
    LogId, ServerState,
    async_runtime::WatchReceiver,
    metrics::RaftServerMetrics,
    raft::{TransferLeaderRequest, VoteRequest, VoteResponse},
};
use tokio::time::{Instant, sleep_until};

use super::{
    Group, Types,
    group::Status,
    wire::{Message, Vote},
};
use crate::{
    cluster::link::{Service, encode},
    routing::NodeId,
};

/// No member has this id, and a vote for it beats any other of its term.
pub const NOBODY: NodeId = NodeId::MAX;
/// Between one voter's standing and the next one's.
const STAGGER: Duration = Duration::from_millis(40);
/// Doubles, so that elections end even where a thousand run at once on slow disks. It can grow
/// long, because whatever improves the odds cuts it short.
const FIRST_RETRY: Duration = Duration::from_millis(100);
const MAX_DOUBLINGS: u32 = 8;
/// How much longer a member waits that has voted for another, which tries again by itself.
const BACKING: Duration = Duration::from_secs(2);

type Metrics = RaftServerMetrics<Types>;

/// A spell without a leader.
struct Campaign {
    /// The member's own, when it last looked.
    vote: Vote,
    rounds: u32,
    next_round: Instant,
}

impl Campaign {
    fn wait_a_round(&mut self) {
        let wait = FIRST_RETRY * 2_u32.pow(self.rounds);
        self.next_round = Instant::now() + wait.mul_f32(rand::random_range(1.0..1.5));
    }
}

impl Group {
    /// Runs until the group stops.
    pub(super) async fn keep_led(self) {
        let (signs, mut changes) = (self.signs(), self.raft().server_metrics());
        let (mut led, mut campaign) = (None, None);
        loop {
            let metrics = changes.borrow_and_update().clone();
            let leading = (metrics.state == ServerState::Leader).then_some(metrics.vote);
            if let Some(old) = mem::replace(&mut led, leading).filter(|_| leading.is_none()) {
                self.resign(old);
            }
            if metrics.state == ServerState::Shutdown {
                break;
            }
            let status =
                Status { leader: signs.live_leader(&metrics), has_majority: self.has_majority() };
            self.publish(status);
            let arrivals = signs.take_arrivals();
            campaign = campaign.filter(|_| status.leader.is_none() && status.has_majority);
            let wake_at = match status.leader {
                Some(_) if leading.is_some() => self.lead(&metrics, arrivals).await,
                None if status.has_majority => {
                    self.campaign(&metrics, &mut campaign, !arrivals.is_empty()).await
                }
                _ => None,
            };
            // On a follower they also change with each append.
            let news = changes.wait_until(|now| {
                (now.state, now.vote, now.membership_config.log_id())
                    != (metrics.state, metrics.vote, metrics.membership_config.log_id())
            });
            tokio::select! {
                news = news => if news.is_err() { break },
                () = signs.changed() => {}
                () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
            }
        }
        led.into_iter().for_each(|vote| self.resign(vote));
        self.publish(Status::default());
    }

    /// Says when to look again.
    async fn lead(&self, metrics: &Metrics, arrivals: BTreeSet<NodeId>) -> Option<Instant> {
        let deadline = self.signs().transfer_deadline(metrics.vote);
        if !self.has_majority() || deadline.is_some_and(|at| at <= Instant::now()) {
            self.step_down(metrics.vote).await;
            return Some(Instant::now() + FIRST_RETRY);
        }
        let membership = &metrics.membership_config;
        if arrivals.iter().any(|peer| membership.get_node(peer).is_some()) {
            drop(self.raft().trigger().reset_backoff(arrivals).await);
            drop(self.raft().trigger().heartbeat().await);
        }
        deadline
    }

    /// Says when to look again.
    async fn campaign(
        &self,
        metrics: &Metrics,
        campaign: &mut Option<Campaign>,
        has_news: bool,
    ) -> Option<Instant> {
        let turn = Instant::now() + self.delay_before_standing(metrics)?;
        // An heir or a founder has stood by itself, and may not have sent its ballots yet.
        let has_just_stood = campaign.is_none() && metrics.state == ServerState::Candidate;
        let campaign =
            campaign.get_or_insert(Campaign { vote: metrics.vote, rounds: 0, next_round: turn });
        if mem::replace(&mut campaign.vote, metrics.vote) != metrics.vote || has_just_stood {
            // An election is under way.
            campaign.wait_a_round();
        } else if has_news {
            campaign.next_round = campaign.next_round.min(turn);
        }
        let choice = metrics.vote.leader_id.node_id;
        let is_backing =
            !metrics.vote.is_committed() && choice != metrics.id && self.mesh().is_up(choice);
        let patience = if is_backing { BACKING * (campaign.rounds + 1) } else { Duration::ZERO };
        if campaign.next_round + patience <= Instant::now() {
            // A round ends with its answers or with its links, and a new one would only void it.
            if !self.signs().has_open_ballots() {
                self.end_lease(metrics.vote).await;
                drop(self.raft().trigger().elect(true).await);
            }
            campaign.wait_a_round();
            campaign.rounds = MAX_DOUBLINGS.min(campaign.rounds + 1);
        }
        Some(campaign.next_round + patience)
    }

    /// `None` if this member does not stand.
    fn delay_before_standing(&self, metrics: &Metrics) -> Option<Duration> {
        let (mesh, membership) = (self.mesh(), &metrics.membership_config);
        let is_voter = membership.voter_ids().any(|voter| voter == mesh.me());
        // A leader's removal of itself may have to be committed by that very leader.
        let was_voter = metrics.committed_membership_config.voter_ids().any(|it| it == mesh.me());
        if !(is_voter || was_voter) || self.0.is_retiring.load(Relaxed) {
            return None;
        }
        let mut voters: Vec<_> = membership.voter_ids().filter(|&it| mesh.is_up(it)).collect();
        voters.sort_by_key(|&it| self.place_in_line(metrics, it));
        let turn = voters.iter().position(|&it| it == mesh.me()).unwrap_or(voters.len());
        // A leader mostly resigns because another is about to win.
        let has_resigned = self.signs().has_resigned(metrics.vote);
        Some(STAGGER * turn as u32 + if has_resigned { FIRST_RETRY } else { Duration::ZERO })
    }

    /// The last choice goes first, which keeps leaders where they were through a restart. The
    /// others' order differs by group, which spreads a dead node's groups over them.
    fn place_in_line(&self, metrics: &Metrics, voter: NodeId) -> impl Ord + use<> {
        (voter != metrics.vote.leader_id.node_id, self.rank_of(voter))
    }

    /// Whoever has a leader refuses, so a node that returns or is half cut off disturbs nobody.
    pub(super) async fn answer_pre_vote(
        &self,
        request: VoteRequest<Types>,
    ) -> Option<VoteResponse<Types>> {
        let (metrics, candidate) = (self.server_metrics(), request.vote.leader_id.node_id);
        if let Some(leader) = self.signs().live_leader(&metrics) {
            if leader == metrics.id {
                self.signs().note_arrival(candidate);
            }
            return Some(VoteResponse::new(metrics.vote, None, false));
        }
        self.end_lease(metrics.vote).await;
        let their_log = request.last_log_id;
        let is_ahead =
            self.place_in_line(&metrics, metrics.id) < self.place_in_line(&metrics, candidate);
        let was_standing = self.signs().has_open_ballots();
        let mut response = self.raft().pre_vote(request).await.ok()?;
        // On busy nodes two stand at once, and the higher id would win in every group.
        let is_standing = was_standing || self.signs().has_open_ballots();
        response.vote_granted &= !(is_ahead && is_standing && response.last_log_id == their_log);
        if response.last_log_id > their_log {
            self.signs().note_arrival(candidate);
        }
        Some(response)
    }

    pub(super) async fn answer_vote(
        &self,
        request: VoteRequest<Types>,
    ) -> Option<VoteResponse<Types>> {
        let metrics = self.server_metrics();
        if metrics.state == ServerState::Leader {
            // It refuses, but must find out whether it has been overtaken.
            self.signs().note_arrival(request.vote.leader_id.node_id);
        } else {
            self.end_lease(metrics.vote).await;
        }
        self.raft().vote(request).await.ok()
    }

    /// A follower ends its lease when its leader hands over, to whomever.
    pub(super) async fn end_lease(&self, vote: Vote) {
        if vote.is_committed() {
            let handover = TransferLeaderRequest::new(vote, NOBODY, None);
            drop(self.raft().handle_transfer_leader(handover).await);
        }
    }

    /// `openraft` has a leader step down only for a better vote. This one does not raise the term,
    /// so it deposes no successor.
    async fn step_down(&self, led: Vote) {
        let vote = Vote::new(led.leader_id.term, NOBODY);
        let last_log_id = Some(LogId::new(vote.leader_id, 0));
        let request = VoteRequest { vote, last_log_id, leadership_transfer_from: Some(led) };
        drop(self.raft().vote(request).await);
    }

    fn resign(&self, led: Vote) {
        let notice = encode(&Message::Resigned(self.id(), led));
        for (&member, _) in self.server_metrics().membership_config.nodes() {
            self.mesh().send(member, Service::Raft, notice.clone());
        }
    }
}

//! How a node without data decides between founding a cluster and joining one of its listed peers.
//!
//! It founds only when every listed node has said that it is blank too, and then only the one whose
//! name sorts first. So no order of starts, and no node that was wiped, makes a second cluster.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use futures_util::future::join_all;
use tokio::time::sleep;

use super::{
    Obstacle,
    protocol::{Inquiry, Introduction, Situation, inquire},
};
use crate::cluster::{link::Mesh, raft::Member};

const RETRY: Duration = Duration::from_millis(100);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Decision {
    Found,
    /// By way of these addresses.
    Join(Vec<String>),
}

pub(super) async fn discover(mesh: &Mesh, me: &Member, peers: &[String]) -> Decision {
    let (obstacle, others) = (Obstacle::default(), peers.iter().filter(|it| **it != me.address));
    loop {
        let ask = async |address| (address, inquire(mesh, address, &Inquiry::Introduce).await);
        let mut answers = join_all(others.clone().map(String::as_str).map(ask)).await;
        answers.retain(|(_, answer)| {
            !answer.as_ref().is_ok_and(|it: &Introduction| it.id == mesh.me())
        });
        match decide(&me.name, answers.len() < peers.len(), answers) {
            Ok(decision) => return decision,
            Err(error) => obstacle.report("waiting for the listed peers", &error),
        }
        sleep(RETRY).await;
    }
}

fn decide(
    name: &str,
    is_listed: bool,
    answers: Vec<(&str, Result<Introduction>)>,
) -> Result<Decision> {
    // A peer that was reset is a cluster of its own, so there may be a choice.
    let members =
        answers.iter().filter_map(|(address, answer)| match &answer.as_ref().ok()?.situation {
            Situation::Member { cluster, roster, .. } => {
                Some(((roster.iter().any(|it| it.name == name), roster.len(), *cluster), *address))
            }
            _ => None,
        });
    if let Some(((.., best), _)) = members.clone().max() {
        let addresses = members.filter(|((.., cluster), _)| *cluster == best);
        return Ok(Decision::Join(addresses.map(|(_, address)| address.into()).collect()));
    }
    let peers = answers.into_iter().map(|(_, answer)| answer).collect::<Result<Vec<_>>>()?;
    ensure!(peers.iter().all(|peer| peer.name != name), "another of them is also named {name}");
    ensure!(is_listed, "none of them is in a cluster yet, and this node is not on the list");
    let founder =
        peers.iter().find(|it| !matches!(it.situation, Situation::Blank) || *it.name < *name);
    founder.map_or(Ok(Decision::Found), |_| Err(anyhow!("another of them is to found the cluster")))
}

#[cfg(test)]
mod tests {
    use super::{super::Seat, *};

    fn peer(name: &str, situation: Situation) -> (&str, Result<Introduction>) {
        (name, Ok(Introduction { id: 1, name: name.into(), situation }))
    }

    fn member_of(cluster: u64, names: &[&str]) -> Situation {
        let roster = names.iter().map(|&it| Seat { name: it.into(), ..Seat::default() }).collect();
        Situation::Member { cluster, roster, has_majority: true }
    }

    #[test]
    fn only_the_first_name_founds_and_only_when_all_are_blank() {
        let blank = |name| peer(name, Situation::Blank);
        assert_eq!(decide("a", true, vec![blank("b"), blank("c")]).unwrap(), Decision::Found);
        assert!(decide("b", true, vec![blank("a"), blank("c")]).is_err());
        assert!(decide("a", true, vec![blank("a"), blank("c")]).is_err());
        assert!(decide("a", false, vec![blank("b"), blank("c")]).is_err());
        assert!(decide("a", true, vec![blank("b"), peer("c", Situation::Busy)]).is_err());
        assert!(decide("a", true, vec![blank("b"), ("c", Err(anyhow!("down")))]).is_err());
    }

    #[test]
    fn a_cluster_that_knows_the_name_beats_a_larger_one() {
        let answers = vec![
            peer("b", member_of(1, &["a", "b"])),
            peer("c", member_of(2, &["c", "x", "y"])),
            ("d", Err(anyhow!("down"))),
        ];
        assert_eq!(decide("a", true, answers).unwrap(), Decision::Join(vec!["b".into()]));
    }
}

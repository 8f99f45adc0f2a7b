//! Each exchange's counters, added up over the nodes. Between those, an exchange goes by its name.

use super::{Admin, Question};
use crate::{
    connection::ExchangeCounters,
    routing::{ExchangeKey, HashMap},
    wire::Name,
};

type Counted = HashMap<ExchangeKey, ExchangeCounters>;
/// Each with its vhost's name and its own.
type Named = Vec<(Name, Name, ExchangeCounters)>;

impl Admin {
    /// An exchange that has had no message is missing.
    pub async fn exchanges(&self) -> Counted {
        let (mut totals, peers) =
            self.survey::<_, Named>(Question::Exchanges, self.own_exchanges()).await;
        self.read(|topology| {
            let known = peers.into_iter().flat_map(|(_, it)| it).filter_map(|(vhost, name, it)| {
                Some((topology.exchange_named(topology.find_vhost(&vhost)?, &name)?.key, it))
            });
            add(&mut totals, known);
        });
        totals
    }

    pub(super) async fn exchanges_for_peer(&self) -> Named {
        let totals = self.own_exchanges().await;
        self.read(|topology| {
            Vec::from_iter(topology.exchanges().filter_map(|exchange| {
                let (counters, definition) = (*totals.get(&exchange.key)?, &exchange.definition);
                let vhost = topology.vhost_name(definition.vhost)?;
                Some((vhost.clone(), definition.name.clone(), counters))
            }))
        })
    }

    async fn own_exchanges(&self) -> Counted {
        let mut totals = Counted::default();
        add(&mut totals, self.on_every_shard(|shard| shard.exchanges()).await.concat());
        totals
    }
}

fn add(totals: &mut Counted, more: impl IntoIterator<Item = (ExchangeKey, ExchangeCounters)>) {
    for (key, counters) in more {
        let total = totals.entry(key).or_default();
        total.published += counters.published;
        total.routed += counters.routed;
    }
}

//! Writes the definitions of the broker or of one vhost, in an order that suits a diff.

use super::is_built_in;
use crate::{
    connection::RABBITMQ_VERSION,
    http::api::{
        Call, Result,
        json::{self, Columns, Document, Object},
        resources::{limits::Limited, *},
    },
    routing::Destination,
    topology::{QueueDefinition, Topology},
};

pub(super) fn export(call: &Call, topology: &Topology) -> Result<Document> {
    let (scope, sources) = (call.scope(topology)?, exchanges::sorted(call, topology)?);
    let only_vhost = call.path.get("vhost").and_then(|name| topology.vhost_record(name));

    let queues = topology.queues().map(|it| &*it.definition).filter(|it| is_exported(it));
    let mut queues =
        Vec::from_iter(queues.filter_map(|it| Some((&*scope.get(&it.vhost)?.name, it))));
    queues.sort_unstable_by_key(|&(vhost, it)| (vhost, &it.name));
    let exchanges = sources.iter().filter(|(_, it)| !is_built_in(&it.definition.name));
    let mut bindings = Vec::new();
    for (vhost, source) in &sources {
        let kept = source.outgoing().filter(|binding| match binding.destination {
            Destination::Queue(id) => {
                topology.queue(id).is_some_and(|it| is_exported(&it.definition))
            }
            Destination::Exchange(_) => true,
        });
        bindings.extend(kept.map(|binding| bindings::Row::of(topology, vhost, binding)));
    }
    bindings.sort_by_key(bindings::Row::order);

    // One vhost's export names none, so that it can be imported into any.
    let place = |out: &mut Object, vhost: &str| {
        out.put_some("vhost", only_vhost.is_none().then_some(vhost));
    };
    Ok(json::object(Columns::ALL, |out| {
        overview::write_versions(out.put("rabbit_version", RABBITMQ_VERSION));
        match only_vhost {
            None => write_accounts(out, topology),
            Some(vhost) => {
                out.put("rabbitmq_definition_format", "single_virtual_host")
                    .put("original_vhost_name", &vhost.name)
                    .object("limits", |out| vhost.write_limits(out));
                vhosts::write_metadata(out, vhost);
            }
        }
        out.array("parameters", parameters::named(call, topology), |out, it| {
            place(out, it.vhost());
            it.write_definition(out);
        });
        out.array("policies", policies::named(call, topology, policies::USERS), |out, it| {
            place(out, &it.vhost);
            policies::write_value(out.put("name", &it.name), it);
        });
        out.array("queues", queues, |out, (vhost, it)| {
            place(out, vhost);
            queues::write_definition(out, it);
        });
        out.array("exchanges", exchanges, |out, (vhost, it)| {
            place(out, vhost);
            exchanges::write_definition(out, &it.definition);
        });
        out.array("bindings", bindings, |out, it| {
            place(out, it.vhost);
            it.write_definition(out);
        });
    }))
}

fn write_accounts(out: &mut Object, topology: &Topology) {
    out.put("rabbitmq_definition_format", "cluster")
        .array("users", topology.users(), |out, it| users::write(out, it))
        .array("vhosts", topology.vhosts(), |out, it| vhosts::write_definition(out, it))
        .array("permissions", topology.permissions(), |out, it| permissions::write(out, it))
        .array("topic_permissions", topology.topic_permissions(), |out, it| {
            topic_permissions::write(out, &it.patterns);
        })
        .array("global_parameters", topology.global_parameters(), |out, it| {
            global_parameters::write(out, it);
        });
}

/// Nobody could declare an exclusive or server-named queue again.
fn is_exported(queue: &QueueDefinition) -> bool {
    queue.owner.is_none() && !is_built_in(&queue.name)
}

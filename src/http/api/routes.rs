//! Every route, with the access that it needs. There is no other way to serve one.

use std::pin::Pin;

use axum::response::{IntoResponse, Response};
use http::Method;

use super::{
    Call,
    caller::Access,
    definitions,
    resources::{
        policies::{OPERATORS, USERS},
        *,
    },
};

type Handler = dyn Fn(Call) -> Pin<Box<dyn Future<Output = Response> + Send>> + Send + Sync;

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub access: Access,
    pub body: BodyLimit,
    pub handler: Box<Handler>,
}

#[derive(Clone, Copy, Default)]
pub enum BodyLimit {
    #[default]
    Small,
    Message,
    Definitions,
}

macro_rules! routes {
    ($($method:ident $path:literal $access:ident $handler:path $(, $body:ident)?;)*) => {
        pub fn all() -> Vec<Route> {
            vec![$(Route {
                method: Method::$method,
                path: $path,
                access: Access::$access,
                body: [$(BodyLimit::$body)?].into_iter().next().unwrap_or_default(),
                handler: Box::new(|call| Box::pin(async { $handler(call).await.into_response() })),
            }),*]
        }
    };
}

routes! {
    GET    "/overview"                    Observer      overview::show;
    GET    "/version"                     Viewer        overview::version;
    GET    "/whoami"                      Viewer        users::whoami;
    POST   "/session"                     Viewer        session::start;
    DELETE "/session"                     Viewer        session::end;
    GET    "/cluster-name"                Viewer        global_parameters::show_cluster_name;
    PUT    "/cluster-name"                Administrator global_parameters::put_cluster_name;
    GET    "/feature-flags"               Viewer        features::flags;
    PUT    "/feature-flags/{name}/enable" Administrator features::enable;
    GET    "/deprecated-features"         Viewer        features::none;
    GET    "/deprecated-features/used"    Viewer        features::none;
    GET    "/extensions"                  Viewer        features::none;
    GET    "/federation-links"            Monitoring    features::none;
    GET    "/shovels"                     Monitoring    features::none;

    GET    "/nodes"               Monitoring    nodes::list;
    GET    "/nodes/{node}"        Monitoring    nodes::show;
    GET    "/nodes/{node}/memory" Monitoring    nodes::memory;
    GET    "/node/batching"       Monitoring    nodes::show_batching;
    PUT    "/node/batching"       Administrator nodes::set_batching;
    PUT    "/node/memory-limit"   Administrator nodes::set_memory_limit;
    POST   "/node/stop-app"       Administrator nodes::stop_app;
    POST   "/node/start-app"      Administrator nodes::start_app;
    POST   "/node/shutdown"       Administrator nodes::shut_down;

    GET    "/cluster"              Monitoring    cluster::show;
    POST   "/cluster/join"         Administrator cluster::join;
    DELETE "/cluster/nodes/{node}" Administrator cluster::forget;
    PUT    "/node/type"            Administrator cluster::set_type;
    POST   "/node/reset"           Administrator cluster::reset;

    GET    "/aliveness-test/{vhost}"                      Viewer health::alive;
    GET    "/healthchecks/node"                           Viewer health::alive;
    GET    "/healthchecks/node/{node}"                    Viewer health::alive;
    GET    "/health/checks/alarms"                        Viewer health::alarms;
    GET    "/health/checks/local-alarms"                  Viewer health::local_alarms;
    GET    "/health/checks/virtual-hosts"                 Viewer health::alive;
    GET    "/health/checks/is-in-service"                 Viewer health::alive;
    GET    "/health/checks/ready-to-serve-clients"        Viewer health::alive;
    GET    "/health/checks/node-is-quorum-critical"       Viewer health::quorum_critical;
    GET    "/health/checks/below-node-connection-limit"   Viewer health::alive;
    GET    "/health/checks/port-listener/{port}"          Viewer health::port;
    GET    "/health/checks/protocol-listener/{protocols}" Viewer health::protocols;

    GET    "/definitions"         Administrator definitions::download;
    POST   "/definitions"         Administrator definitions::upload, Definitions;
    GET    "/definitions/{vhost}" Administrator definitions::download;
    POST   "/definitions/{vhost}" Administrator definitions::upload, Definitions;

    GET    "/connections"                 Viewer connections::list;
    GET    "/connections/{name}"          Viewer connections::show;
    DELETE "/connections/{name}"          Viewer connections::close;
    GET    "/connections/{name}/channels" Viewer channels::list;
    GET    "/connections/username/{user}" Viewer connections::list;
    DELETE "/connections/username/{user}" Viewer connections::close_of_user;
    GET    "/channels"                    Viewer channels::list;
    GET    "/channels/{name}"             Viewer channels::show;
    GET    "/consumers"                   Viewer consumers::list;
    GET    "/consumers/{vhost}"           Viewer consumers::list;

    GET    "/exchanges"                                     Viewer exchanges::list;
    GET    "/exchanges/{vhost}"                             Viewer exchanges::list;
    GET    "/exchanges/{vhost}/{name}"                      Viewer exchanges::show;
    PUT    "/exchanges/{vhost}/{name}"                      Member exchanges::put;
    DELETE "/exchanges/{vhost}/{name}"                      Member exchanges::delete;
    GET    "/exchanges/{vhost}/{name}/bindings/source"      Viewer bindings::from_exchange;
    GET    "/exchanges/{vhost}/{name}/bindings/destination" Viewer bindings::to_exchange;
    POST   "/exchanges/{vhost}/{name}/publish"              Member messages::publish, Message;
    POST   "/exchanges/{vhost}/{name}/route"                Member messages::route;

    GET    "/queues"                         Viewer queues::list;
    GET    "/queues/detailed"                Viewer queues::list;
    GET    "/queues/{vhost}"                 Viewer queues::list;
    GET    "/queues/{vhost}/{name}"          Viewer queues::show;
    PUT    "/queues/{vhost}/{name}"          Member queues::put;
    DELETE "/queues/{vhost}/{name}"          Member queues::delete;
    GET    "/queues/{vhost}/{name}/bindings" Viewer bindings::to_queue;
    DELETE "/queues/{vhost}/{name}/contents" Member queues::purge;
    POST   "/queues/{vhost}/{name}/get"      Member messages::get;
    GET    "/queues/{vhost}/{name}/messages" Member messages::browse;

    GET    "/queues/quorum/{vhost}/{name}/status"          Viewer        replicas::status;
    POST   "/queues/quorum/{vhost}/{name}/replicas/add"    Administrator replicas::add;
    DELETE "/queues/quorum/{vhost}/{name}/replicas/delete" Administrator replicas::delete;
    POST   "/queues/quorum/replicas/on/{node}/grow"        Administrator replicas::grow;
    DELETE "/queues/quorum/replicas/on/{node}/shrink"      Administrator replicas::shrink;
    POST   "/queues/{vhost}/{name}/actions"                Administrator replicas::act;
    POST   "/rebalance/queues"                             Administrator replicas::rebalance;

    GET    "/latency"                            Viewer     latency::list;
    GET    "/latency/{vhost}"                    Viewer     latency::list;
    GET    "/latency/{vhost}/{name}"             Viewer     latency::list;
    GET    "/latency/{vhost}/{name}/log/{stage}" Viewer     latency::interval_log;
    GET    "/latency-timeline"                   Viewer     latency::timeline;
    GET    "/latency-timeline/{vhost}"           Viewer     latency::timeline;
    GET    "/latency-timeline/{vhost}/{name}"    Viewer     latency::timeline;
    GET    "/advice"                             Viewer     latency::advice;
    GET    "/advice/{vhost}"                     Viewer     latency::advice;
    GET    "/advice/{vhost}/{name}"              Viewer     latency::advice;
    GET    "/shards"                             Monitoring latency::of_shards;

    GET    "/bindings"                                               Viewer bindings::list;
    GET    "/bindings/{vhost}"                                       Viewer bindings::list;
    GET    "/bindings/{vhost}/e/{source}/{kind}/{destination}"       Viewer bindings::between;
    POST   "/bindings/{vhost}/e/{source}/{kind}/{destination}"       Member bindings::create;
    GET    "/bindings/{vhost}/e/{source}/{kind}/{destination}/{key}" Viewer bindings::show;
    DELETE "/bindings/{vhost}/e/{source}/{kind}/{destination}/{key}" Member bindings::delete;

    GET    "/vhosts"                           Observer      vhosts::list;
    GET    "/vhosts/{vhost}"                   Administrator vhosts::show;
    PUT    "/vhosts/{vhost}"                   Administrator vhosts::put;
    DELETE "/vhosts/{vhost}"                   Administrator vhosts::delete;
    GET    "/vhosts/{vhost}/permissions"       Administrator permissions::list;
    GET    "/vhosts/{vhost}/topic-permissions" Administrator topic_permissions::list;
    GET    "/vhosts/{vhost}/connections"       Administrator connections::list;
    GET    "/vhosts/{vhost}/channels"          Administrator channels::list;

    GET    "/users"                          Administrator users::list;
    GET    "/users/without-permissions"      Administrator users::list_without_permissions;
    POST   "/users/bulk-delete"              Administrator users::delete_many;
    GET    "/users/{user}"                   Administrator users::show;
    PUT    "/users/{user}"                   Administrator users::put;
    DELETE "/users/{user}"                   Administrator users::delete;
    GET    "/users/{user}/permissions"       Administrator permissions::list;
    GET    "/users/{user}/topic-permissions" Administrator topic_permissions::list;

    GET    "/permissions"                                 Administrator permissions::list;
    GET    "/permissions/{vhost}/{user}"                  Administrator permissions::show;
    PUT    "/permissions/{vhost}/{user}"                  Administrator permissions::put;
    DELETE "/permissions/{vhost}/{user}"                  Administrator permissions::delete;
    GET    "/topic-permissions"                           Administrator topic_permissions::list;
    GET    "/topic-permissions/{vhost}/{user}"            Administrator topic_permissions::show;
    PUT    "/topic-permissions/{vhost}/{user}"            Administrator topic_permissions::put;
    DELETE "/topic-permissions/{vhost}/{user}"            Administrator topic_permissions::delete;
    DELETE "/topic-permissions/{vhost}/{user}/{exchange}" Administrator topic_permissions::delete;

    GET    "/vhost-limits"                Observer      limits::list_of_vhosts;
    GET    "/vhost-limits/{vhost}"        Observer      limits::list_of_vhosts;
    PUT    "/vhost-limits/{vhost}/{name}" Administrator limits::put;
    DELETE "/vhost-limits/{vhost}/{name}" Administrator limits::delete;
    GET    "/user-limits"                 Viewer        limits::list_of_users;
    GET    "/user-limits/{user}"          Viewer        limits::list_of_users;
    PUT    "/user-limits/{user}/{name}"   Administrator limits::put;
    DELETE "/user-limits/{user}/{name}"   Administrator limits::delete;

    GET    "/policies"                         Viewer        policies::list::<USERS>;
    GET    "/policies/{vhost}"                 Viewer        policies::list::<USERS>;
    GET    "/policies/{vhost}/{name}"          Viewer        policies::show::<USERS>;
    PUT    "/policies/{vhost}/{name}"          Policymaker   policies::put::<USERS>;
    DELETE "/policies/{vhost}/{name}"          Policymaker   policies::delete::<USERS>;
    GET    "/operator-policies"                Viewer        policies::list::<OPERATORS>;
    GET    "/operator-policies/{vhost}"        Viewer        policies::list::<OPERATORS>;
    GET    "/operator-policies/{vhost}/{name}" Viewer        policies::show::<OPERATORS>;
    PUT    "/operator-policies/{vhost}/{name}" Administrator policies::put::<OPERATORS>;
    DELETE "/operator-policies/{vhost}/{name}" Administrator policies::delete::<OPERATORS>;

    GET    "/parameters"                            Policymaker   parameters::list;
    GET    "/parameters/{component}"                Policymaker   parameters::list;
    GET    "/parameters/{component}/{vhost}"        Policymaker   parameters::list;
    GET    "/parameters/{component}/{vhost}/{name}" Policymaker   parameters::show;
    PUT    "/parameters/{component}/{vhost}/{name}" Administrator parameters::put;
    DELETE "/parameters/{component}/{vhost}/{name}" Administrator parameters::delete;
    GET    "/global-parameters"                     Policymaker   global_parameters::list;
    GET    "/global-parameters/{name}"              Policymaker   global_parameters::show;
    PUT    "/global-parameters/{name}"              Administrator global_parameters::put;
    DELETE "/global-parameters/{name}"              Administrator global_parameters::delete;
}

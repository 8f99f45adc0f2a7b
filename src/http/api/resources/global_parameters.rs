//! Named values that belong to no vhost. The cluster's name is one of them.

use super::{parameters::Form, prelude::*};
use crate::topology::records::GlobalParameter;

const CLUSTER_NAME: &str = "cluster_name";

pub async fn list(call: Call) -> Result<Document> {
    call.admin.read(|topology| {
        let rows = topology.global_parameters().collect();
        listing::list(&call.query, rows, |it| it.name.as_bytes(), |out, it| write(out, it))
    })
}

pub async fn show(call: Call) -> Result<Document> {
    call.admin.read(|topology| call.show(named(topology, &call.path["name"]), write))
}

pub async fn put(call: Call) -> Result<StatusCode> {
    let (name, Form { value }) = (call.path.owned("name"), call.form()?);
    call.put(Record::GlobalParameter(GlobalParameter { name, value }.into())).await
}

pub async fn delete(call: Call) -> Result<StatusCode> {
    call.remove(RecordKey::GlobalParameter(call.path.owned("name"))).await
}

pub async fn show_cluster_name(call: Call) -> Document {
    let name = call.admin.read(|topology| cluster_name(&call, topology).to_owned());
    json::value(serde_json::json!({"name": name}))
}

pub async fn put_cluster_name(call: Call) -> Result<StatusCode> {
    #[derive(Deserialize)]
    struct Form {
        name: String,
    }
    let (name, value) = (CLUSTER_NAME.into(), call.form::<Form>()?.name.into());
    call.put(Record::GlobalParameter(GlobalParameter { name, value }.into())).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub fn cluster_name<'a>(call: &'a Call, topology: &'a Topology) -> &'a str {
    let chosen = named(topology, CLUSTER_NAME).and_then(|it| it.value.as_str());
    chosen.unwrap_or(&call.admin.node.cluster_name)
}

pub fn write(out: &mut Object, parameter: &GlobalParameter) {
    out.put("name", &parameter.name).put("value", &parameter.value);
}

fn named<'a>(topology: &'a Topology, name: &str) -> Option<&'a GlobalParameter> {
    topology.global_parameters().map(Arc::as_ref).find(|it| it.name == name)
}

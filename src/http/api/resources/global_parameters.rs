//! Named values that belong to no vhost. The cluster's name is one of them.

use super::{parameters::Form, prelude::*};
use crate::topology::records::GlobalParameter;

pub async fn list(call: Call) -> Result<Document> {
    call.admin.read(|topology| {
        let rows = topology.global_parameters().collect();
        listing::list(&call.query, rows, |it| it.name.as_bytes(), |out, it| write(out, it))
    })
}

pub async fn show(call: Call) -> Result<Document> {
    call.admin.read(|topology| {
        let found = topology.global_parameters().find(|it| it.name == call.path["name"]);
        call.show(found, |out, it| write(out, it))
    })
}

pub async fn put(call: Call) -> Result<StatusCode> {
    let (name, Form { value }) = (call.path.owned("name"), call.form()?);
    call.put(Record::GlobalParameter(GlobalParameter { name, value }.into())).await
}

pub async fn delete(call: Call) -> Result<StatusCode> {
    call.remove(RecordKey::GlobalParameter(call.path.owned("name"))).await
}

pub async fn show_cluster_name(call: Call) -> Document {
    json::value(serde_json::json!({"name": call.admin.cluster_name()}))
}

pub async fn put_cluster_name(call: Call) -> Result<StatusCode> {
    #[derive(Deserialize)]
    struct Form {
        name: String,
    }
    let (name, value) = ("cluster_name".into(), call.form::<Form>()?.name.into());
    call.put(Record::GlobalParameter(GlobalParameter { name, value }.into())).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub fn write(out: &mut Object, parameter: &GlobalParameter) {
    out.put("name", &parameter.name).put("value", &parameter.value);
}

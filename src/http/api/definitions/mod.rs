//! Definitions files, in RabbitMQ's format.

mod export;
mod file;
mod import;
mod plan;

use axum::{
    extract::{DefaultBodyLimit, FromRequest, Multipart, Request},
    response::{AppendHeaders, IntoResponse},
};
use bytes::Bytes;
use http::{StatusCode, header};
use tokio::{runtime::Handle, task::spawn_blocking};

use super::{Call, Error, Result, resources::properties_key::escape};
pub use import::{check_form, import};

pub async fn download(call: Call) -> Result<impl IntoResponse> {
    let document = call.admin.read(|topology| export::export(&call, topology))?;
    let attachment = call.query.text("download").map(|name| {
        (header::CONTENT_DISPOSITION, format!("attachment; filename={}", escape(name.as_bytes())))
    });
    Ok((AppendHeaders(attachment), document))
}

pub async fn upload(call: Call) -> Result<StatusCode> {
    let text = uploaded_file(&call).await?;
    call.admin.read(|topology| call.check_parents(topology))?;
    // A thread of its own, since a large file takes seconds. It goes on if the caller goes away.
    let runtime = Handle::current();
    let import = spawn_blocking(move || {
        let (actor, vhost) = (&call.caller.actor, call.path.get("vhost"));
        runtime.block_on(import::import_as(&call.admin, actor, vhost, &text))
    });
    import.await.expect("a panic ends the process")?;
    Ok(StatusCode::NO_CONTENT)
}

/// The body or, if a browser's form has sent it, its field `file`.
async fn uploaded_file(call: &Call) -> Result<Bytes> {
    let content_type = call.headers.get(header::CONTENT_TYPE);
    let Some(content_type) = content_type.filter(|it| it.as_bytes().starts_with(b"multipart/"))
    else {
        return Ok(call.body.clone());
    };
    let mut request = Request::new(call.body.clone().into());
    request.headers_mut().insert(header::CONTENT_TYPE, content_type.clone());
    // The gate has applied the limit.
    DefaultBodyLimit::disable().apply(&mut request);
    let mut form = Multipart::from_request(request, &()).await.map_err(Error::bad_request)?;
    while let Some(field) = form.next_field().await.map_err(Error::bad_request)? {
        if field.name() == Some("file") {
            return field.bytes().await.map_err(Error::bad_request);
        }
    }
    Err(Error::bad_request("the form has no field named file"))
}

/// Of what the broker makes or names itself, which no file needs to have.
fn is_built_in(name: &[u8]) -> bool {
    name.is_empty() || name.starts_with(b"amq.")
}

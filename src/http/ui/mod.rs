//! The web UI: the files beside this one, which need no login. All else comes from the API.

use axum::{
    Router,
    extract::Path,
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{HeaderMap, StatusCode, header};

/// A debug build reads them from the source tree for each request.
#[derive(rust_embed::Embed)]
#[folder = "src/http/ui/files"]
struct Files;

/// With no trusted types, the browser refuses to make markup of a string.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub fn routes(prefix: &str) -> Router {
    let index = get(async |request: HeaderMap| serve("index.html", &request));
    let file = get(async |Path(path): Path<String>, request: HeaderMap| serve(&path, &request));
    let home = format!("{prefix}/");
    let router = Router::new().route(&home, index).route(&format!("{home}ui/{{*path}}"), file);
    if prefix.is_empty() {
        return router;
    }
    // The page's addresses are relative, so its own must end with a slash.
    let redirect = get(async move || Redirect::temporary(&home));
    router.route("/", redirect.clone()).route(prefix, redirect)
}

fn serve(path: &str, request: &HeaderMap) -> Response {
    let Some((content_type, file)) = content_type(path).zip(Files::get(path)) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let tag = format!("\"{}\"", BASE64_URL_SAFE_NO_PAD.encode(file.metadata.sha256_hash()));
    let known = request.get(header::IF_NONE_MATCH).and_then(|it| it.to_str().ok());
    let headers = [
        (header::CONTENT_TYPE, content_type),
        // Asking each time keeps a page from mixing the files of two versions.
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, &tag),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    match known.is_some_and(|tags| tags.contains(&tag)) {
        true => (StatusCode::NOT_MODIFIED, headers).into_response(),
        false => (headers, file.data).into_response(),
    }
}

fn content_type(path: &str) -> Option<&'static str> {
    Some(match path.rsplit(['.', '/']).next()? {
        "html" => "text/html; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        "LICENSE" => "text/plain; charset=utf-8",
        _ => return None,
    })
}

//! The style sheet, the script and the icon. Their URLs change with their content, so browsers keep them for good.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;

use super::{Answer, HOME};
use crate::failure::Failure;
use crate::request::InPath;

const ASSETS: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", include_str!("../../assets/console.css")),
    ("console.js", "text/javascript; charset=utf-8", include_str!("../../assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("../../assets/icon.svg")),
];

static HASH: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    ASSETS.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
});

pub(super) fn url(name: &str) -> String {
    format!("{HOME}/assets/{}/{name}", *HASH)
}

/// While replicas are being replaced, a page may ask one for another's assets. It gets these, and must not keep them.
pub(super) async fn serve(InPath((hash, name)): InPath<(String, String)>) -> Answer {
    let found = ASSETS.into_iter().find(|(known, ..)| *known == name);
    let (_, kind, text) = found.ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, "There is no such file."))?;
    let cache = if hash == *HASH { "public, max-age=31536000, immutable" } else { "no-store" };
    Ok(([(CONTENT_TYPE, kind), (CACHE_CONTROL, cache)], text).into_response())
}

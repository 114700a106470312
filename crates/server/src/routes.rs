//! Which routes there are.

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{Method, StatusCode, Uri};

use crate::app::Shared;
use crate::failure::Failure;
use crate::{api, confluent, console, operations};

pub(crate) fn routes(app: Shared) -> Router {
    let no_route = async |uri: Uri| Failure::new(StatusCode::NOT_FOUND, format!("There is nothing at {}.", uri.path()));
    let no_method =
        async |method: Method| Failure::new(StatusCode::METHOD_NOT_ALLOWED, format!("This route takes no {method}."));
    let all = confluent::routes().merge(api::routes()).merge(console::routes()).merge(operations::routes());
    // The guard has read the body already, within its own limit.
    all.fallback(no_route).method_not_allowed_fallback(no_method).layer(DefaultBodyLimit::disable()).with_state(app)
}

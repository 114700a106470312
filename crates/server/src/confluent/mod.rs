//! The Confluent Schema Registry's API.

mod call;
mod schemas;
mod settings;
mod subjects;
mod wire;

use axum::Router;
use axum::routing::{get, post};
use serde_json::json;

use self::call::Call;
use crate::app::Shared;

pub(crate) fn routes() -> Router<Shared> {
    let version = json!({"version": env!("CARGO_PKG_VERSION"), "commitId": "frazil"});
    let root = || get(async |call: Call| call.reply(&json!({})));
    let config = || get(settings::config).put(settings::update_config).delete(settings::delete_config);
    let mode = || get(settings::mode).put(settings::set_mode).delete(settings::delete_mode);
    let in_any_context = Router::new()
        .route("/subjects", get(subjects::list))
        .route("/subjects/{subject}", post(subjects::look_up).delete(subjects::delete))
        .route("/subjects/{subject}/metadata", get(subjects::by_metadata))
        .route("/subjects/{subject}/versions", get(subjects::versions).post(subjects::register))
        .route("/subjects/{subject}/versions/{version}", get(subjects::version).delete(subjects::delete))
        .route("/subjects/{subject}/versions/{version}/schema", get(subjects::text))
        .route("/subjects/{subject}/versions/{version}/referencedby", get(subjects::referrers))
        .route("/compatibility/subjects/{subject}/versions", post(subjects::test))
        .route("/compatibility/subjects/{subject}/versions/{version}", post(subjects::test))
        .route("/schemas", get(schemas::list))
        .route("/schemas/types", get(async |call: Call| call.reply(&["JSON", "PROTOBUF", "AVRO"])))
        .route("/schemas/ids/{id}", get(schemas::by_id))
        .route("/schemas/ids/{id}/schema", get(schemas::text))
        .route("/schemas/ids/{id}/subjects", get(schemas::subjects))
        .route("/schemas/ids/{id}/versions", get(schemas::versions))
        .route("/schemas/guids/{guid}", get(schemas::by_guid))
        .route("/schemas/guids/{guid}/ids", get(schemas::ids))
        .route("/config", config())
        .route("/config/{subject}", config())
        .route("/mode", mode())
        .route("/mode/{subject}", mode())
        .route("/contexts", get(settings::contexts))
        // Serializers ask this first, and fall back to `<topic>-value` when there is none.
        .route("/associations/resources/{namespace}/{name}", get(async |call: Call| call.reply(&json!([]))))
        .route("/v1/metadata/id", get(async |call: Call| call.reply(&json!({"scope": {"path": [], "clusters": {}}}))))
        .route("/v1/metadata/version", get(async move |call: Call| call.reply(&version)));
    Router::new()
        .route("/", root())
        .route("/contexts/{context}", root().delete(settings::delete_context))
        .nest("/contexts/{context}", in_any_context.clone())
        .merge(in_any_context)
}

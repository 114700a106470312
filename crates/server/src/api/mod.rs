//! Frazil's own API. Its OpenAPI document is made from the same declarations as its routes.

mod accounts;
mod browse;
mod change;

use axum::routing::get;
use axum::{Json, Router};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::Shared;
use crate::failure::Failure;

type Answer<T> = Result<Json<T>, Failure>;

#[derive(OpenApi)]
#[openapi(
    info(title = "Frazil", description = "A subject is a Pulsar topic's full name or a Confluent subject, percent-encoded."),
    components(schemas(Failure, frazil_registry::Verdict)),
    security((), ("password" = []), ("token" = []))
)]
struct Document;

pub(crate) fn routes() -> Router<Shared> {
    let version_1 = OpenApiRouter::new()
        .routes(routes!(browse::topics))
        .routes(routes!(browse::subjects))
        .routes(routes!(browse::search))
        .routes(routes!(browse::subject))
        .routes(routes!(browse::version))
        .routes(routes!(browse::diff))
        .routes(routes!(browse::audit))
        .routes(routes!(change::upload))
        .routes(routes!(change::dry_run))
        .routes(routes!(change::restore))
        .routes(routes!(change::recover))
        .routes(routes!(change::policy, change::set_policy))
        .routes(routes!(change::defaults, change::set_defaults))
        .routes(routes!(accounts::me))
        .routes(routes!(accounts::list))
        .routes(routes!(accounts::set, accounts::remove))
        .routes(routes!(accounts::export));
    let (routes, mut document) =
        OpenApiRouter::with_openapi(Document::openapi()).nest("/api/v1", version_1).split_for_parts();
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("password", SecurityScheme::Http(Http::new(HttpAuthScheme::Basic)));
    components.add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let failure = Content::new(Some(Ref::from_schema_name("Failure")));
    let failure = ResponseBuilder::new().description("It was not done").content("application/json", failure).build();
    for item in document.paths.paths.values_mut() {
        for operation in
            [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete].into_iter().flatten()
        {
            operation.responses.responses.insert("default".to_owned(), failure.clone().into());
        }
    }
    routes.route("/api/v1/openapi.json", get(async move || Json(document)))
}

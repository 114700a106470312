//! The console: pages that the server renders, and that work without their script.

mod assets;
mod audit;
mod code;
mod compare;
mod decode;
mod editor;
mod frame;
mod head;
mod history;
mod links;
mod lists;
mod meanwhile;
mod messages;
mod overview;
mod payload;
mod plot;
mod policy;
mod session;
mod tables;
mod verdict;
mod version;
mod words;

use askama::Template;
use axum::Router;
use axum::http::header::{ACCEPT, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::Response;
use axum::routing::{get, post};
use frazil_registry::Actor;
pub(crate) use session::{ask_to_send_again, by_cookie, is_open_to_all, to_login};

use self::frame::{Frame, Section, show_as};
use crate::app::Shared;
use crate::failure::{Explanation, Failure};
use crate::request::header;

pub const HOME: &str = "/ui";
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; \
                      base-uri 'none'; frame-ancestors 'none'";

type Answer = Result<Response, Failure>;

pub(crate) fn routes() -> Router<Shared> {
    let of_subject = Router::new()
        .route("/", get(overview::page))
        .route("/edit", get(editor::page).post(editor::submit))
        .route("/versions/{version}", get(version::page))
        .route("/versions/{version}/source", get(version::download))
        .route("/versions/{version}/restore", get(history::ask_to_restore).post(history::restore))
        .route("/versions/{version}/delete", get(history::ask_to_delete).post(history::delete))
        .route("/versions/{version}/recover", get(history::ask_to_recover).post(history::recover))
        .route("/compare", get(compare::page))
        .route("/grid", get(compare::grid))
        .route("/messages", get(messages::page))
        .route("/decode", get(decode::page).post(decode::submit))
        .route("/tables", get(tables::of_subject));
    let pages = Router::new()
        .route("/", get(lists::home))
        .route("/topics", get(lists::topics))
        .route("/subjects", get(lists::subjects))
        .route("/new", get(lists::new_subject))
        .route("/search", get(lists::search))
        .nest("/topics/{tenant}/{namespace}/{topic}", of_subject.clone())
        .nest("/subjects/{subject}", of_subject)
        .route("/tables", get(tables::list))
        .route("/tables/{namespace}/{table}", get(tables::page))
        .route("/tables/{namespace}/{table}/dead-letter", get(tables::download))
        .route("/audit", get(audit::page))
        .route("/audit.csv", get(audit::export))
        .route("/defaults", get(policy::defaults).post(policy::set_defaults))
        .route("/login", get(session::page).post(session::log_in))
        .route("/logout", post(session::log_out))
        .route("/assets/{hash}/{name}", get(assets::serve));
    Router::new().nest(HOME, pages)
}

/// Java's own HTTP client asks for HTML too, unless it is told otherwise.
pub(crate) fn is_from_browser(headers: &HeaderMap) -> bool {
    header(headers, ACCEPT).is_some_and(|types| types.contains("text/html") && !types.contains("image/gif, image/jpeg"))
}

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage {
    frame: Frame,
    status: u16,
    message: String,
}

/// Gives every answer its headers, and makes a page of an error.
pub(crate) fn finish(app: &Shared, actor: Option<Actor>, mut response: Response) -> Response {
    let status = response.status();
    let is_page = header(response.headers(), CONTENT_TYPE).is_some_and(|kind| kind.starts_with("text/html"));
    if status.as_u16() >= 400 && !is_page {
        let title = match status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::FORBIDDEN | StatusCode::UNAUTHORIZED => "Not allowed",
            StatusCode::SERVICE_UNAVAILABLE => "Not available just now",
            _ => "That did not work",
        };
        let explanation = response.extensions_mut().remove::<Explanation>();
        let message = explanation.map_or_else(|| "The request is not one that this page sends.".to_owned(), |it| it.0);
        let frame = Frame::new(app, actor.as_ref(), Section::None, title);
        response = show_as(status, &FailurePage { frame, status: status.as_u16(), message }).unwrap_or(response);
    }
    let headers = response.headers_mut();
    headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

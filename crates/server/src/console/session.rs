//! Logging in and out.

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use frazil_registry::Actor;
use serde::Deserialize;

use super::frame::{Frame, Section, go_to, show_as};
use super::{Answer, HOME, links};
use crate::app::{App, Shared};
use crate::failure::Failure;
use crate::request::{InQuery, header};

const NAME: &str = "frazil_session";
const LOGIN: &str = "/ui/login";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Login {
    user: String,
    password: String,
    next: String,
}

#[derive(Template)]
#[template(path = "login.html")]
struct LoginPage {
    frame: Frame,
    user: String,
    next: String,
    is_wrong: bool,
}

#[derive(Template)]
#[template(path = "session_ended.html")]
struct SessionEndedPage {
    frame: Frame,
}

/// For a form that comes without a session. It is no redirect, so that the browser keeps the form for a reload.
pub(crate) fn ask_to_send_again(app: &Shared) -> Answer {
    let frame = Frame::new(app, None, Section::None, "Your session has ended");
    show_as(StatusCode::FORBIDDEN, &SessionEndedPage { frame })
}

pub(crate) fn is_open_to_all(path: &str) -> bool {
    path == LOGIN || path == "/ui/logout" || path.starts_with("/ui/assets/")
}

pub(crate) async fn by_cookie(app: &App, headers: &HeaderMap) -> Result<Option<Actor>, Failure> {
    let Some(secret) = secret_in(headers) else { return Ok(None) };
    Ok(app.registry.by_session(secret).await?)
}

pub(crate) fn to_login(wanted: &Uri) -> Response {
    let next = wanted.path_and_query().map_or("", |next| next.as_str());
    Redirect::to(&links::with_query(LOGIN, &[("next", next)])).into_response()
}

fn secret_in(headers: &HeaderMap) -> Option<&str> {
    let cookies = headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    cookies
        .filter_map(|cookie| str::from_utf8(cookie).ok())
        .find_map(|it| it.trim().strip_prefix(NAME)?.strip_prefix('='))
}

/// Only ever a page of the console.
fn destination(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let path = next.split(['?', '#']).next().unwrap_or_default().to_ascii_lowercase().replace("%2e", ".");
    let has_dots = path.split('/').any(|part| part == "." || part == "..");
    if next.starts_with("/ui/") && is_plain && !has_dots && !is_open_to_all(next) { next } else { HOME }
}

/// Without a secret, it removes the cookie.
fn with_cookie(app: &App, headers: &HeaderMap, secret: &str, next: &str) -> Answer {
    let is_behind_tls = header(headers, HeaderName::from_static("x-forwarded-proto")) == Some("https");
    let secure = if app.options.certificate.is_some() || is_behind_tls { "; Secure" } else { "" };
    let end = if secret.is_empty() { "; Max-Age=0" } else { "" };
    let cookie = format!("{NAME}={secret}; Path={HOME}; HttpOnly; SameSite=Lax{secure}{end}");
    Ok(([(SET_COOKIE, cookie)], Redirect::to(next)).into_response())
}

fn form(app: &Shared, Login { user, next, .. }: Login, status: StatusCode) -> Answer {
    let frame = Frame::new(app, None, Section::None, "Log in");
    show_as(status, &LoginPage { frame, user, next, is_wrong: status != StatusCode::OK })
}

pub(super) async fn page(State(app): State<Shared>, InQuery(login): InQuery<Login>) -> Answer {
    if app.registry.needs_login() { form(&app, login, StatusCode::OK) } else { go_to(destination(&login.next)) }
}

pub(super) async fn log_in(State(app): State<Shared>, headers: HeaderMap, Form(login): Form<Login>) -> Answer {
    match app.registry.by_password(login.user.trim(), &login.password).await? {
        Some(actor) => {
            with_cookie(&app, &headers, &app.registry.begin_session(&actor).await?, destination(&login.next))
        }
        None => form(&app, login, StatusCode::FORBIDDEN),
    }
}

pub(super) async fn log_out(State(app): State<Shared>, headers: HeaderMap) -> Answer {
    if let Some(secret) = secret_in(&headers) {
        app.registry.end_session(secret).await?;
    }
    with_cookie(&app, &headers, "", LOGIN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_leads_only_to_a_page_of_the_console() {
        assert_eq!(destination("/ui/audit?outcome=refused"), "/ui/audit?outcome=refused");
        for next in ["", "//other.example", "https://other.example/ui/", "/ui/\\x", "/ui/a\r\nb", "/ui/logout"] {
            assert_eq!(destination(next), HOME, "{next}");
        }
        for next in ["/ui/../x", "/ui/%2E%2e/x", "/ui/./logout", "/ui/..?a", "/ui/..#a"] {
            assert_eq!(destination(next), HOME, "{next}");
        }
    }
}

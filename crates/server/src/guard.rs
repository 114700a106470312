//! What every request passes before its route: whom it is for, where it comes from, who sends it, and how large it is.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH, HOST, ORIGIN, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use frazil_registry::Actor;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tower::ServiceExt;

use crate::app::{App, Shared};
use crate::console;
use crate::failure::Failure;
use crate::operations::Area;
use crate::request::header;

const MAX_BODY_BYTES: usize = 4 << 20;
const BODY_PATIENCE: Duration = Duration::from_secs(30);

pub(crate) async fn answer(app: Shared, routes: Router, mut request: Request) -> Response {
    trim_slashes(&mut request);
    let (started, area) = (Instant::now(), Area::of(request.uri().path()));
    let mut actor = None;
    let mut response = admit(&app, routes, area, request, &mut actor).await.unwrap_or_else(IntoResponse::into_response);
    if area == Area::Console {
        response = console::finish(&app, actor, response);
    }
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    if response.status() == StatusCode::UNAUTHORIZED {
        response
            .headers_mut()
            .insert(WWW_AUTHENTICATE, HeaderValue::from_static(r#"Basic realm="frazil", charset="UTF-8""#));
    }
    app.metrics.count(area, response.status(), started.elapsed());
    response
}

/// Leaves in `actor` whom it has taken the sender for.
async fn admit(
    app: &Shared,
    routes: Router,
    area: Area,
    mut request: Request,
    actor: &mut Option<Actor>,
) -> Result<Response, Failure> {
    let host = request.uri().authority().map(Authority::as_str).or(header(request.headers(), HOST)).unwrap_or_default();
    check_host(host, &app.options.allowed_hosts)?;
    let is_change = !request.method().is_safe();
    if is_change && is_from_another_site(request.headers(), host) {
        return Err(Failure::new(StatusCode::FORBIDDEN, "A page of another site cannot make a change here."));
    }
    let (path, headers) = (request.uri().path(), request.headers());
    *actor = match area {
        Area::Confluent if path == "/" && !is_change && console::is_from_browser(headers) => {
            return Ok(Redirect::to(console::HOME).into_response());
        }
        Area::Operations => None,
        Area::Console if console::is_open_to_all(path) => None,
        Area::Console if app.registry.needs_login() && !headers.contains_key(AUTHORIZATION) => {
            let Some(actor) = console::by_cookie(app, headers).await? else {
                if !is_change {
                    return Ok(console::to_login(request.uri()));
                }
                // A browser that is still sending would not show the answer.
                let (parts, body) = request.into_parts();
                drop(read_body(&parts.headers, body).await?);
                return console::ask_to_send_again(app);
            };
            Some(actor)
        }
        _ => Some(identify(app, headers).await?),
    };
    if let Some(actor) = actor {
        request.extensions_mut().insert(actor.clone());
    }
    if !is_change {
        let Ok(response) = routes.oneshot(request).await;
        return Ok(response);
    }
    let (parts, body) = request.into_parts();
    let body = read_body(&parts.headers, body).await?;
    // On a task of its own, a change is carried through even if its client goes away.
    match tokio::spawn(routes.oneshot(Request::from_parts(parts, body))).await {
        Ok(Ok(response)) => Ok(response),
        Err(error) => Err(frazil_registry::Error::from(error).into()),
    }
}

/// Clients join a base URL and a route with a slash too many, at either end.
fn trim_slashes(request: &mut Request) {
    let path = request.uri().path();
    if path.len() > 1 && (path.starts_with("//") || path.ends_with('/')) {
        let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
        if let Ok(uri) = format!("/{}{query}", path.trim_matches('/')).parse() {
            *request.uri_mut() = uri;
        }
    }
}

/// Someone else's page can reach this server under a name of theirs that they point at it, but not under an address.
fn check_host(host: &str, allowed: &[String]) -> Result<(), Failure> {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    let name = name.trim_end_matches('.');
    let is_known = name.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>().is_ok()
        || name.eq_ignore_ascii_case("localhost")
        || allowed.iter().any(|known| known == "*" || known.eq_ignore_ascii_case(name));
    if is_known {
        return Ok(());
    }
    let why = format!("This server does not answer to the host {name:?}. If it should, start it with --allowed-host.");
    Err(Failure::new(StatusCode::MISDIRECTED_REQUEST, why))
}

/// Only browsers send these headers, and a page cannot change them.
fn is_from_another_site(headers: &HeaderMap, host: &str) -> bool {
    match (header(headers, HeaderName::from_static("sec-fetch-site")), header(headers, ORIGIN)) {
        (Some(site), _) => !["same-origin", "none"].contains(&site),
        (None, Some(origin)) => origin.split_once("://").is_none_or(|(_, from)| !from.eq_ignore_ascii_case(host)),
        (None, None) => false,
    }
}

async fn identify(app: &App, headers: &HeaderMap) -> Result<Actor, Failure> {
    if !app.registry.needs_login() {
        return Ok(Actor::local());
    }
    let unknown = |why| Failure::coded(40101, why);
    let given = header(headers, AUTHORIZATION)
        .ok_or_else(|| unknown("This registry needs a user and password, or a token."))?;
    let actor = match given.trim().split_once(' ').map(|(scheme, rest)| (scheme.to_lowercase(), rest.trim())) {
        Some((scheme, token)) if scheme == "bearer" => app.registry.by_token(token).await?,
        Some((scheme, encoded)) if scheme == "basic" => {
            let pair =
                STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
            let (name, password) =
                pair.split_once(':').ok_or_else(|| unknown("The Basic credentials are malformed."))?;
            app.registry.by_password(name, password).await?
        }
        _ => return Err(unknown("The Authorization header must be Basic or Bearer.")),
    };
    actor.ok_or_else(|| unknown("The user, password or token is wrong."))
}

async fn read_body(headers: &HeaderMap, body: Body) -> Result<Body, Failure> {
    let too_large = || Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "The request is larger than the limit of 4 MiB.");
    let declared = header(headers, CONTENT_LENGTH).and_then(|length| length.parse::<usize>().ok());
    // A client that is still sending would see a broken connection in place of the answer, so a little more is read.
    if declared > Some(4 * MAX_BODY_BYTES) {
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_PATIENCE, Limited::new(body, declared.unwrap_or(MAX_BODY_BYTES)).collect()).await {
        Ok(Ok(_)) if declared > Some(MAX_BODY_BYTES) => Err(too_large()),
        Ok(Ok(whole)) => Ok(whole.to_bytes().into()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(Failure::new(StatusCode::BAD_REQUEST, "The request's body is cut short or malformed.")),
        Err(_) => {
            Err(Failure::new(StatusCode::REQUEST_TIMEOUT, "The request's body took longer than the limit of 30 s."))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_and_known_names_are_answered() {
        let allowed = ["registry.example".to_owned()];
        for host in ["127.0.0.1:8081", "[::1]:8081", "[::1]", "10.0.0.7", "LOCALHOST:1", "Registry.Example.:443"] {
            assert!(check_host(host, &allowed).is_ok(), "{host}");
        }
        for host in ["", "other.example", "127.0.0.1.other.example", "localhost.other.example:8081", "x@localhost"] {
            assert!(check_host(host, &allowed).is_err(), "{host}");
        }
    }
}

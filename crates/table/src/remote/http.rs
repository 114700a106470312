//! One HTTP client for catalogs and stores. Its errors name a server's origin, and never a query or a header.

use std::error::Error as StdError;
use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use reqwest::redirect::Policy;
use reqwest::{Client, StatusCode, Url};

use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Long enough to send a part of a file over a slow line.
const STORE_TIMEOUT: Duration = Duration::from_secs(120);
/// Of an answer from a catalog or from the issuer of its tokens. The largest hold a table's whole metadata.
const MAX_ANSWER_BYTES: usize = 256 << 20;

/// Only TLS goes through `HTTPS_PROXY`: without it a proxy would see the secrets.
static PLAIN: LazyLock<Result<Client, String>> = LazyLock::new(|| build(Client::builder().no_proxy()));
static SECURE: LazyLock<Result<Client, String>> = LazyLock::new(|| {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds without aws-lc")]
    let tls = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let tls = tls.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    build(Client::builder().use_preconfigured_tls(tls.with_root_certificates(roots).with_no_client_auth()))
});

fn build(builder: reqwest::ClientBuilder) -> Result<Client, String> {
    // A redirect would take a secret along to wherever it points.
    let builder = builder.redirect(Policy::none()).connect_timeout(CONNECT_TIMEOUT);
    builder.user_agent(concat!("frazil/", env!("CARGO_PKG_VERSION"))).build().map_err(|error| error.to_string())
}

pub(crate) fn parse_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    match url.filter(|url| url.as_str().parse::<http::Uri>().is_ok()) {
        Some(url) if !url.username().is_empty() || url.password().is_some() || url.query().is_some() => {
            Err("it cannot hold a user name, a password or a query".to_owned())
        }
        url => url.ok_or_else(|| "it must begin with https:// or http://, and a host".to_owned()),
    }
}

/// The storage library panics on a value that cannot stand in a header.
pub(crate) fn check_printable(what: &str, value: &str) -> Result<(), String> {
    let is_printable = value.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    if is_printable {
        Ok(())
    } else {
        Err(format!("{what} has a line break or another character that HTTP cannot carry"))
    }
}

pub(crate) fn is_outage(status: StatusCode) -> bool {
    (status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED)
        || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}

/// AWS gives these with 400, 403 or 409, so the status alone would take them for a lasting refusal.
pub(crate) fn is_passing_code(code: &str) -> bool {
    #[rustfmt::skip]
    const PASSING: &[&str] = &[
        "RequestTimeout", "RequestTimeoutException", "PriorRequestNotComplete", "OperationAborted", "SlowDown",
        "RequestLimitExceeded", "BandwidthLimitExceeded", "TooManyRequestsException", "IDPCommunicationError",
    ];
    // Each service spells its throttling in its own way, such as `Throttling` or `KMS.ThrottlingException`.
    PASSING.contains(&code) || code.contains("Throttl")
}

#[derive(Debug)]
pub(crate) struct Unanswered {
    pub error: Error,
    /// Whether the server may have got the request.
    pub was_sent: bool,
}

impl From<Error> for Unanswered {
    fn from(error: Error) -> Self {
        Self { error, was_sent: false }
    }
}

/// Sends once, and reads the whole answer.
pub(crate) async fn send(request: HttpRequest, timeout: Duration) -> Result<http::Response<Bytes>, Unanswered> {
    exchange(request, timeout, MAX_ANSWER_BYTES).await
}

async fn exchange(
    request: HttpRequest,
    timeout: Duration,
    most_bytes: usize,
) -> Result<http::Response<Bytes>, Unanswered> {
    let unusable = |why: String| Error::Failed(format!("cannot make an HTTP request: {why}"));
    let (head, body) = request.into_parts();
    let url = Url::parse(&head.uri.to_string()).map_err(|error| unusable(error.to_string()))?;
    let (origin, client) = (url.origin().ascii_serialization(), if url.scheme() == "https" { &SECURE } else { &PLAIN });
    let client = client.as_ref().map_err(|why| unusable(why.clone()))?;
    let body = body.collect().await.map_err(|error| unusable(error.to_string()))?.to_bytes();
    let failed = |error: reqwest::Error| Unanswered { was_sent: !error.is_connect(), error: describe(&origin, &error) };
    let request = client.request(head.method, url).headers(head.headers).body(body).timeout(timeout);
    let (head, body) = http::Response::from(request.send().await.map_err(failed)?).into_parts();
    let Some(body) = read_body(body, most_bytes).await.map_err(failed)? else {
        let why = format!("{origin} answered with more than the limit of {} MiB", most_bytes >> 20);
        return Err(Unanswered { error: Error::Failed(why), was_sent: true });
    };
    Ok(http::Response::from_parts(head, body))
}

/// None if it is too long.
async fn read_body(mut body: reqwest::Body, most_bytes: usize) -> Result<Option<Bytes>, reqwest::Error> {
    let (mut pieces, mut size) = (Vec::new(), 0);
    while let Some(frame) = body.frame().await {
        let piece = frame?.into_data().unwrap_or_default();
        size += piece.len();
        if size > most_bytes {
            return Ok(None);
        }
        pieces.push(piece);
    }
    Ok(Some(pieces.concat().into()))
}

fn describe(origin: &str, error: &reqwest::Error) -> Error {
    // The `source` of an I/O error skips the error that it wraps.
    let causes = std::iter::successors(error.source(), |cause| match cause.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn StdError + 'static)),
        None => (*cause).source(),
    });
    let Some(cause) = causes.last().filter(|_| !error.is_timeout()) else {
        return Error::Unavailable(format!("{origin} does not answer"));
    };
    match cause.downcast_ref() {
        Some(rustls::Error::InvalidCertificate(_)) => Error::Failed(format!(
            "TLS with {origin} failed: {cause}; SSL_CERT_FILE names the authorities to trust in place of the system's"
        )),
        _ => Error::from_outage(&format!("cannot reach {origin}"), cause),
    }
}

/// A store's answer that trying again will not change. Its body is left out, since it may quote the credentials.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{server} answered {status}{}", code.as_ref().map_or(String::new(), |code| format!(" ({code})")))]
pub(super) struct Refusal {
    server: String,
    pub status: StatusCode,
    pub code: Option<String>,
}

/// Gives the storage library this client, and turns each failure into an [`Error`] or a [`Refusal`].
#[derive(Debug)]
pub(super) struct Transport;

impl HttpConnector for Transport {
    fn connect(&self, _options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Self))
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // The library repeats a request after an error of this kind. Each of ours can be repeated.
        let passing = |error: Error| HttpError::new(HttpErrorKind::Request, error);
        let server = request.uri().host().unwrap_or_default().to_owned();
        // It is as long as the file, or the part of one, that was asked for.
        let answer =
            exchange(request, STORE_TIMEOUT, usize::MAX).await.map_err(|unanswered| passing(unanswered.error))?;
        if answer.status().is_success() {
            return Ok(answer.map(Into::into));
        }
        let refusal = Refusal { server, status: answer.status(), code: error_code(answer.body()) };
        let code = refusal.code.as_deref().unwrap_or_default();
        Err(match refusal.status {
            // Look-alikes have quotas on buckets.
            status if status == StatusCode::INSUFFICIENT_STORAGE || code.ends_with("QuotaExceeded") => {
                passing(Error::Full(refusal.to_string()))
            }
            status if is_outage(status) || is_passing_code(code) => passing(Error::Unavailable(refusal.to_string())),
            _ => HttpError::new(HttpErrorKind::Unknown, refusal),
        })
    }
}

/// All three stores put it in XML in the same way.
fn error_code(body: &[u8]) -> Option<String> {
    let (code, _) = std::str::from_utf8(body).ok()?.split_once("<Code>")?.1.split_once("</Code>")?;
    (code.len() <= 64 && code.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.')).then(|| code.to_owned())
}

/// The error of this type that is behind one of the storage library's.
pub(super) fn cause_of<T: StdError + 'static>(error: &object_store::Error) -> Option<&T> {
    std::iter::successors(error.source(), |cause| (*cause).source()).find_map(|cause| cause.downcast_ref())
}

/// `doing` is what failed, such as "cannot write s3://lake/x".
pub(crate) fn store_error(doing: &str, error: &object_store::Error) -> Error {
    match (cause_of::<Error>(error), cause_of::<Refusal>(error)) {
        (Some(Error::Unavailable(why)), _) => Error::Unavailable(format!("{doing}: {why}")),
        (Some(Error::Full(why)), _) => Error::Full(format!("{doing}: {why}")),
        (Some(why), _) => Error::Failed(format!("{doing}: {why}")),
        (_, Some(refusal)) if refusal.status.is_redirection() => {
            Error::Failed(format!("{doing}: {refusal}; check client.region"))
        }
        (_, Some(refusal)) => Error::Failed(format!("{doing}: {refusal}")),
        // Such as an error in the body of a success, which is how S3 reports one late in an upload.
        _ => Error::Unavailable(format!("{doing}: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_answer_is_read_only_up_to_its_limit() {
        assert_eq!(read_body("12345".into(), 5).await.unwrap(), Some(Bytes::from_static(b"12345")));
        assert_eq!(read_body("12345".into(), 4).await.unwrap(), None);
    }
}

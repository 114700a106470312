//! One request to a registry, and what its answer means.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use frazil_security::tls::{Identity, KeptClient, lasting_failure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode};
use serde_json::Value;

use crate::settings::Presented;
use crate::{Error, ErrorKind, Settings};

const MAX_ANSWER_BYTES: usize = 32 << 20;
const MAX_QUOTED_CHARACTERS: usize = 1000;
const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(24 * 3600);
/// Less than servers allow, so that no request meets a connection that is being closed.
const MOST_IDLE_TIME: Duration = Duration::from_secs(1);

/// Clones remember together which of several URLs answered last.
#[derive(Debug, Clone)]
pub struct Client(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    settings: Settings,
    identity: Option<Identity>,
    preferred: AtomicUsize,
    /// One for each URL.
    http: Vec<KeptClient<reqwest::Client>>,
}

struct Failure {
    error: Error,
    may_have_arrived: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, may_have_arrived: false }
    }
}

impl Client {
    /// Connects to nothing yet.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        let identity = settings.identity()?;
        let http = settings.urls.iter().map(|_| KeptClient::default()).collect();
        Ok(Self(Arc::new(Inner { settings, identity, preferred: AtomicUsize::new(0), http })))
    }

    /// Asks each URL once at most, until one answers. `path_and_query` begins with a slash, and names in it have gone
    /// through [`encode_segment`]. An empty answer is null.
    pub async fn call(&self, method: Method, path_and_query: &str, body: Option<&Value>) -> Result<Value, Error> {
        let presented = self.present()?;
        match self.ask_any(&method, path_and_query, body, &presented).await {
            Err(error) if error.kind() == ErrorKind::Denied => match self.present()? {
                // Without a status it was TLS, and the certificates that were kept may be out of date.
                renewed if renewed.headers == presented.headers && error.status().is_some() => Err(error),
                renewed => self.ask_any(&method, path_and_query, body, &renewed).await,
            },
            outcome => outcome,
        }
    }

    /// Copies an answer of any size from the first URL, as it comes.
    pub async fn download(&self, path: &str, to: &mut impl std::io::Write) -> Result<(), Error> {
        let presented = self.present()?;
        let base = &self.0.settings.urls[0];
        let request = self.http(0)?.get(format!("{base}{path}")).headers(presented.headers.clone());
        let mut answer = request.timeout(DOWNLOAD_PATIENCE).send().await.map_err(|error| self.explain(base, &error))?;
        if !answer.status().is_success() {
            let (status, bytes) = (answer.status(), answer.chunk().await.ok().flatten().unwrap_or_default());
            return interpret(base, path, status, &bytes, &presented).map(drop);
        }
        let cut_short = |_| ErrorKind::Unavailable.because(format_args!("the schema registry at {base} broke off"));
        while let Some(chunk) = answer.chunk().await.map_err(cut_short)? {
            let unwritable = |error: std::io::Error| format!("cannot write the answer: {}", error.kind());
            to.write_all(&chunk).map_err(|error| ErrorKind::Refused.because(unwritable(error)))?;
        }
        Ok(())
    }

    /// Its files were sound when the settings were made, so one that is not is most likely being replaced.
    fn present(&self) -> Result<Presented, Error> {
        self.0.settings.present().map_err(|why| ErrorKind::Unavailable.because(why))
    }

    async fn ask_any(
        &self,
        method: &Method,
        path: &str,
        body: Option<&Value>,
        with: &Presented,
    ) -> Result<Value, Error> {
        let (urls, first) = (&self.0.settings.urls, self.0.preferred.load(Ordering::Relaxed));
        let mut index = first;
        loop {
            let Failure { error, may_have_arrived } = match self.ask(index, method, path, body, with).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            if error.kind() != ErrorKind::Unavailable {
                return Err(error);
            }
            index = (index + 1) % urls.len();
            self.0.preferred.store(index, Ordering::Relaxed);
            if index == first || (may_have_arrived && method != Method::GET) {
                return Err(error);
            }
        }
    }

    async fn ask(
        &self,
        url_index: usize,
        method: &Method,
        path: &str,
        body: Option<&Value>,
        presented: &Presented,
    ) -> Result<Value, Failure> {
        let base = &self.0.settings.urls[url_index];
        let failed = |error: reqwest::Error| {
            self.0.http[url_index].forget();
            Failure { may_have_arrived: !error.is_connect(), error: self.explain(base, &error) }
        };
        let mut request = self.http(url_index)?.request(method.clone(), format!("{base}{path}"));
        request = request.header(ACCEPT, "application/vnd.schemaregistry.v1+json, application/json");
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        }
        let mut answer = request.headers(presented.headers.clone()).send().await.map_err(failed)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = answer.chunk().await.map_err(failed)? {
            if bytes.len() + chunk.len() > MAX_ANSWER_BYTES {
                let why = format!("the schema registry at {base} sent more than the limit of 32 MiB");
                return Err(ErrorKind::Refused.because(why).into());
            }
            bytes.extend_from_slice(&chunk);
        }
        interpret(base, path, answer.status(), &bytes, presented)
            .map_err(|error| Failure { error, may_have_arrived: true })
    }

    fn http(&self, url_index: usize) -> Result<reqwest::Client, Error> {
        self.0.http[url_index].get_or_make(|| self.new_http(&self.0.settings.urls[url_index]))
    }

    fn new_http(&self, base: &str) -> Result<reqwest::Client, Error> {
        let Inner { settings, identity, .. } = &*self.0;
        let builder = reqwest::Client::builder()
            // A redirect would take the headers along to wherever it points.
            .redirect(Policy::none())
            .pool_idle_timeout(MOST_IDLE_TIME)
            .connect_timeout(settings.connect_timeout)
            .timeout(settings.connect_timeout.saturating_add(settings.read_timeout))
            .read_timeout(settings.read_timeout)
            .user_agent(concat!("frazil/", env!("CARGO_PKG_VERSION")));
        // Only TLS goes through `HTTPS_PROXY`: without it a proxy would see the secrets.
        let builder = if base.starts_with("https:") {
            let tls = settings.trust.config(identity.as_ref());
            builder.use_preconfigured_tls(tls.map_err(|why| ErrorKind::Unavailable.because(why))?)
        } else {
            builder.no_proxy()
        };
        builder.build().map_err(|error| ErrorKind::Invalid.because(format_args!("cannot set up HTTP: {error}")))
    }

    fn explain(&self, base: &str, error: &reqwest::Error) -> Error {
        match lasting_failure(error, self.0.identity.is_some()) {
            Some(why) => {
                ErrorKind::Denied.because(format_args!("TLS with the schema registry at {base} failed: {why}"))
            }
            None if error.is_timeout() => {
                ErrorKind::Unavailable.because(format_args!("the schema registry at {base} does not answer"))
            }
            None => ErrorKind::Unavailable.because(format_args!("cannot reach the schema registry at {base}")),
        }
    }
}

impl fmt::Display for Client {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the schema registry at {}", self.0.settings.urls.join(","))
    }
}

fn interpret(base: &str, path: &str, status: StatusCode, bytes: &[u8], presented: &Presented) -> Result<Value, Error> {
    let parsed = if bytes.is_empty() { Ok(Value::Null) } else { serde_json::from_slice(bytes) };
    let body = match parsed {
        Ok(body) if status.is_success() => return Ok(body),
        parsed => parsed.unwrap_or_default(),
    };
    let answered = match body["message"].as_str() {
        Some(message) => {
            let shown = presented.redact(&message.chars().take(MAX_QUOTED_CHARACTERS).collect::<String>());
            format!("answered {}: {}", status.as_u16(), shown.replace(char::is_control, " "))
        }
        None => format!("answered {status}"),
    };
    let is_a_registrys_miss = body["error_code"].as_u64().is_some_and(|code| code / 100 == 404);
    let (kind, what) = match status.as_u16() {
        // Such as a gateway's page for maintenance.
        200..=299 => (ErrorKind::Unavailable, "answered with something that is not JSON".to_owned()),
        300..=399 => (ErrorKind::Refused, format!("{answered}; give the URL that it redirects to")),
        401 => (ErrorKind::Denied, presented.credentials.rejection().to_owned()),
        403 => (ErrorKind::Denied, format!("does not permit {path} with these credentials (403)")),
        404 if is_a_registrys_miss => (ErrorKind::NotFound, answered),
        404 => (ErrorKind::Refused, format!("{answered}; check its URL")),
        408 | 429 | 500 | 502.. => (ErrorKind::Unavailable, answered),
        _ => (ErrorKind::Refused, answered),
    };
    Err(kind.because(format_args!("the schema registry at {base} {what}")).answered(status.as_u16(), body))
}

/// A subject or any other name, as it stands in a path or a query.
pub fn encode_segment(name: &str) -> impl fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(name, RESERVED)
}

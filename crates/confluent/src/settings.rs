//! Where a registry is and how to be let in, under the names that Confluent's Java and Python clients use.
//!
//! No error made here quotes a value, or a name that is not known: once mistyped, either may be a secret.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use frazil_schema::suggestion;
use frazil_security::tls::{Identity, Trust};
use frazil_security::{Credentials, Secret};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use crate::{Error, ErrorKind};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
enum Setting {
    UserInfo,
    Token,
    Header(&'static str),
    Authorities,
    Certificate,
    Key,
    CertificateAndKey,
    HostCheck,
    ConnectTimeout,
    ReadTimeout,
    /// It may have these values, which change nothing. Otherwise: what to do instead.
    OneOf(&'static [&'static str], &'static str),
    /// It only tunes another client's retries and caches.
    Unused,
}

const AS_PEM: &str = "convert the store to PEM, and give ssl.ca.location, ssl.certificate.location or ssl.key.location";
const BY_FILE: &str = "keep the token in a file, and give bearer.auth.token as file:PATH";

const SETTINGS: &[(&str, Setting)] = &[
    ("basic.auth.user.info", Setting::UserInfo),
    ("basic.auth.credentials.source", Setting::OneOf(&["USER_INFO", "URL"], "give basic.auth.user.info")),
    ("bearer.auth.token", Setting::Token),
    ("bearer.auth.credentials.source", Setting::OneOf(&["STATIC_TOKEN"], BY_FILE)),
    ("bearer.auth.logical.cluster", Setting::Header("target-sr-cluster")),
    ("bearer.auth.identity.pool.id", Setting::Header("confluent-identity-pool-id")),
    ("ssl.ca.location", Setting::Authorities),
    ("ssl.truststore.location", Setting::Authorities),
    ("ssl.truststore.certificates", Setting::Authorities),
    ("ssl.truststore.type", Setting::OneOf(&["PEM"], AS_PEM)),
    ("ssl.truststore.password", Setting::OneOf(&[], AS_PEM)),
    ("ssl.certificate.location", Setting::Certificate),
    ("ssl.keystore.certificate.chain", Setting::Certificate),
    ("ssl.key.location", Setting::Key),
    ("ssl.keystore.key", Setting::Key),
    ("ssl.keystore.location", Setting::CertificateAndKey),
    ("ssl.keystore.type", Setting::OneOf(&["PEM"], AS_PEM)),
    ("ssl.keystore.password", Setting::OneOf(&[], AS_PEM)),
    ("ssl.key.password", Setting::OneOf(&[], "give the key without a passphrase")),
    ("ssl.endpoint.identification.algorithm", Setting::HostCheck),
    ("http.connect.timeout.ms", Setting::ConnectTimeout),
    ("http.read.timeout.ms", Setting::ReadTimeout),
    ("max.retries", Setting::Unused),
    ("retries.wait.ms", Setting::Unused),
    ("retries.max.wait.ms", Setting::Unused),
    ("max.schemas.per.subject", Setting::Unused),
    ("missing.cache.size", Setting::Unused),
    ("missing.id.cache.ttl.sec", Setting::Unused),
    ("missing.schema.cache.ttl.sec", Setting::Unused),
    ("latest.cache.size", Setting::Unused),
    ("latest.cache.ttl.sec", Setting::Unused),
    ("cache.capacity", Setting::Unused),
    ("cache.latest.ttl.sec", Setting::Unused),
];

/// Any secret may be `env:NAME` or `file:PATH`. A file is checked at once, and read again for each request.
#[derive(Debug, Clone)]
pub struct Settings {
    /// Without credentials, and without a slash at the end.
    pub(crate) urls: Vec<String>,
    pub(crate) connect_timeout: Duration,
    pub(crate) read_timeout: Duration,
    pub(crate) trust: Trust,
    login: Option<Login>,
    headers: Vec<(HeaderName, Secret)>,
    certificate: Option<Secret>,
    key: Option<Secret>,
}

#[derive(Debug, Clone)]
enum Login {
    /// `user:password`.
    Basic(Secret),
    Bearer(Secret),
    /// The header's whole value.
    Verbatim(Secret),
}

/// What one request carries.
pub(crate) struct Presented {
    pub headers: HeaderMap,
    pub credentials: Credentials,
}

impl Settings {
    /// One URL, or several of one registry with commas between them. They may hold `user:password@`.
    pub fn new(urls: &str) -> Result<Self, Error> {
        let mut settings = Self {
            urls: Vec::new(),
            connect_timeout: DEFAULT_TIMEOUT,
            read_timeout: DEFAULT_TIMEOUT,
            trust: Trust::default(),
            login: None,
            headers: Vec::new(),
            certificate: None,
            key: None,
        };
        for text in urls.trim().trim_end_matches(',').split(',') {
            // A password with `/`, `?` or `#` in it would pass for a port and a path.
            let is_plain = |url: &Url| url.query().is_none() && url.fragment().is_none() && !url.path().contains('@');
            let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            let mut url = url
                .filter(is_plain)
                .ok_or_else(|| invalid("a schema registry's URL must look like http://localhost:8081"))?;
            if !url.username().is_empty() || url.password().is_some() {
                let [user, password] = [url.username(), url.password().unwrap_or_default()]
                    .map(|part| percent_decode_str(part).decode_utf8_lossy());
                settings.login = Some(Login::Basic(Secret::fixed("the user info", format!("{user}:{password}"))));
                let _ = (url.set_username(""), url.set_password(None));
            }
            settings.urls.push(url.as_str().trim_end_matches('/').to_owned());
        }
        Ok(settings)
    }

    /// One of a Confluent client's settings, in any letter case and with or without its dots. Relative paths begin at
    /// `folder`.
    pub fn set(&mut self, name: &str, value: &str, folder: &Path) -> Result<(), Error> {
        let letters = |name: &str| name.replace(['.', '_', '-'], "").to_lowercase();
        let wanted = letters(name);
        let wanted = wanted.strip_prefix("schemaregistry").unwrap_or(&wanted);
        let Some((name, setting)) = SETTINGS.iter().find(|(known, _)| letters(known) == wanted) else {
            let hint = suggestion(name.trim_start_matches('.'), SETTINGS.iter().map(|(known, _)| *known));
            return Err(invalid(format_args!("the schema registry's client has no such setting{hint}")));
        };
        let secret = |what| Secret::value(what, value, folder).map_err(invalid);
        let document = |what| Secret::document(what, value, folder).map_err(invalid);
        let duration = || match value.trim().parse() {
            Ok(millis @ 1..) => Ok(Duration::from_millis(millis)),
            _ => Err(invalid(format_args!("{name} must be a number of milliseconds above 0"))),
        };
        match *setting {
            Setting::UserInfo => self.log_in(Login::Basic(secret("the user info")?))?,
            Setting::Token => self.log_in(Login::Bearer(secret("the token")?))?,
            Setting::Header(header) => self.set_header(header, value, folder)?,
            Setting::Authorities => {
                self.trust.authorities = Trust::of(document("the CA certificate")?).map_err(invalid)?.authorities;
            }
            Setting::Certificate => self.certificate = Some(document("the client certificate")?),
            Setting::Key => self.key = Some(document("the client's key")?),
            Setting::CertificateAndKey => {
                self.certificate = Some(document("the key store")?);
                self.key = self.certificate.clone();
            }
            Setting::HostCheck => {
                self.trust.accepts_any_host = match value.trim().to_lowercase().as_str() {
                    "https" => false,
                    "" | "none" => true,
                    _ => return Err(invalid(format_args!("{name} must be https or none"))),
                };
            }
            Setting::ConnectTimeout => self.connect_timeout = duration()?,
            Setting::ReadTimeout => self.read_timeout = duration()?,
            Setting::OneOf(values, _) if values.iter().any(|known| known.eq_ignore_ascii_case(value.trim())) => {}
            Setting::OneOf([], advice) => return Err(invalid(format_args!("{name} is not supported; {advice}"))),
            Setting::OneOf(values, advice) => {
                return Err(invalid(format_args!("{name} can only be {}; {advice}", values.join(" or "))));
            }
            Setting::Unused => {}
        }
        Ok(())
    }

    /// Sent with every request.
    pub fn set_header(&mut self, name: &str, value: &str, folder: &Path) -> Result<(), Error> {
        let name = HeaderName::from_bytes(name.as_bytes())
            .map_err(|_| invalid("a header's name must be letters, digits and dashes"))?;
        let value = Secret::value("the header's value", value, folder).map_err(invalid)?;
        if name == AUTHORIZATION {
            return self.log_in(Login::Verbatim(value));
        }
        self.headers.push((name, value));
        self.present().map(drop).map_err(invalid)
    }

    /// The file holds the `Authorization` header's whole value.
    pub fn set_authorization_file(&mut self, path: &Path) -> Result<(), Error> {
        self.log_in(Login::Verbatim(Secret::in_file("the Authorization header", path.to_owned()).map_err(invalid)?))
    }

    fn log_in(&mut self, login: Login) -> Result<(), Error> {
        if self.login.replace(login).is_some() {
            return Err(invalid("the schema registry is given credentials twice; keep one way of logging in"));
        }
        self.present().map(drop).map_err(invalid)
    }

    /// Refuses settings that would have no effect, since whoever gave them believes that there is TLS.
    pub(crate) fn identity(&self) -> Result<Option<Identity>, Error> {
        let has_tls_settings =
            self.trust.authorities.is_some() || self.trust.accepts_any_host || self.certificate.is_some();
        if let Some(plain) = self.urls.iter().find(|url| has_tls_settings && !url.starts_with("https:")) {
            return Err(invalid(format_args!("the ssl settings need an https:// URL, and {plain} is without TLS")));
        }
        match (self.certificate.clone(), self.key.clone()) {
            (None, None) => Ok(None),
            (Some(chain), Some(key)) => Identity::new(chain, key).map(Some).map_err(invalid),
            _ => Err(invalid("ssl.certificate.location and ssl.key.location must be given together")),
        }
    }

    /// From the files as they are now.
    pub(crate) fn present(&self) -> Result<Presented, String> {
        let sensitive = |what: &str, text: &str| {
            let value = HeaderValue::from_str(text.trim());
            let mut value = value.map_err(|_| format!("{what} has a line break or a control character"))?;
            value.set_sensitive(true);
            Ok::<_, String>(value)
        };
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            headers.insert(name, sensitive(value.what, &value.read()?)?);
        }
        let (credentials, verbatim) = match &self.login {
            None => (Credentials::None, None),
            Some(Login::Basic(info)) => match info.read()?.split_once(':') {
                Some((user, password)) => (Credentials::Basic { user: user.into(), password: password.into() }, None),
                None => return Err("the user info must be a name, a colon and a password".to_owned()),
            },
            Some(Login::Bearer(token)) => (Credentials::token(&token.read()?)?, None),
            Some(Login::Verbatim(header)) => {
                let header = header.read()?;
                let secret = header.trim().split_once(' ').map_or(header.trim(), |(_scheme, secret)| secret);
                (Credentials::Token(secret.to_owned()), Some(header))
            }
        };
        if let Some(header) = verbatim.or_else(|| credentials.authorization()) {
            headers.insert(AUTHORIZATION, sensitive("the Authorization header", &header)?);
        }
        Ok(Presented { headers, credentials })
    }
}

impl Presented {
    /// Hides each word of a server's message that quotes the credentials or a header.
    pub fn redact(&self, message: &str) -> String {
        let values = self.headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        values.fold(self.credentials.redact(message), |shown, value| Credentials::Token(value.into()).redact(&shown))
    }
}

fn invalid(why: impl fmt::Display) -> Error {
    ErrorKind::Invalid.because(why)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Client;

    fn client(url: &str, name: &str, value: &str) -> Result<Client, Error> {
        let mut settings = Settings::new(url)?;
        settings.set(name, value, Path::new(""))?;
        Client::new(settings)
    }

    #[test]
    fn mistakes_are_named_without_quoting_a_secret() {
        for (url, name, value, expected) in [
            ("ana:hunter2@registry", "max.retries", "1", "must look like"),
            ("http://ana:80/hunter2@registry", "max.retries", "1", "must look like"),
            ("http://a,", "basic.auth.userinfos", "hunter2", "the nearest is basic.auth.user.info"),
            ("http://a", "hunter2", "", "no such setting"),
            ("http://a", "basic.auth.user.info", "hunter2", "a name, a colon and a password"),
            ("http://a", "bearer.auth.token", "Bearer hunter2", "has a space"),
            ("http://a", "bearer.auth.token", "file:hunter2", "no such file"),
            ("http://ana:hunter2@a", "bearer.auth.token", "x", "credentials twice"),
            ("http://a", "bearer.auth.logical.cluster", "hunter2\nHost: b", "line break"),
            ("http://a", "bearer.auth.credentials.source", "OAUTHBEARER", "can only be STATIC_TOKEN"),
            ("https://a", "schema.registry.ssl.truststore.password", "hunter2", "convert the store to PEM"),
            ("https://a", "ssl.key.location", "-----BEGIN hunter2", "must be given together"),
            ("https://a,http://b", "ssl.endpoint.identification.algorithm", "", "http://b is without TLS"),
            ("http://a", "HttpReadTimeoutMs", "0", "above 0"),
        ] {
            let message = client(url, name, value).unwrap_err().to_string();
            assert!(message.contains(expected) && !message.contains("hunter2"), "{name}: {message}");
        }
    }

    #[test]
    fn credentials_in_a_url_are_sent_and_never_shown() {
        let settings = Settings::new("http://ana:hunter2%2F@a/path/, http://b").unwrap();
        let presented = settings.present().unwrap();
        assert_eq!(presented.headers[AUTHORIZATION], "Basic YW5hOmh1bnRlcjIv");
        assert_eq!(presented.redact("not hunter2/ or YW5hOmh1bnRlcjIv here"), "not <hidden> or <hidden> here");
        let client = Client::new(settings).unwrap();
        assert_eq!(client.to_string(), "the schema registry at http://a/path,http://b");
        assert!(!format!("{client:?}").contains("hunter2"));
    }
}

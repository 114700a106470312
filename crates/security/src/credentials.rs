//! What is presented to a server at one moment, and keeping it out of what the server says back.

use std::collections::HashSet;
use std::fmt;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};

/// So many bytes in a row are taken for a quote. Fewer would also match ordinary words.
const QUOTE_BYTES: usize = 6;

#[derive(Clone, Default, PartialEq, Eq)]
pub enum Credentials {
    #[default]
    None,
    Token(String),
    Basic {
        user: String,
        password: String,
    },
    /// TLS has presented it already.
    Certificate,
}

impl Credentials {
    pub fn token(text: &str) -> Result<Self, String> {
        match text.trim() {
            "" => Err("the token is empty".to_owned()),
            token if token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Self::Token(token.to_owned())),
            _ => Err("the token has a space, a line break or a character outside ASCII".to_owned()),
        }
    }

    /// Pulsar's name for the provider that checks these.
    pub fn method(&self) -> Option<&'static str> {
        match self {
            Self::None => None,
            Self::Token(_) => Some("token"),
            Self::Basic { .. } => Some("basic"),
            Self::Certificate => Some("tls"),
        }
    }

    /// For Pulsar's binary protocol.
    pub fn data(&self) -> Option<Vec<u8>> {
        match self {
            Self::None => None,
            Self::Token(token) => Some(token.clone().into()),
            Self::Basic { user, password } => Some(format!("{user}:{password}").into()),
            Self::Certificate => Some(Vec::new()),
        }
    }

    /// For HTTP.
    pub fn authorization(&self) -> Option<String> {
        match self {
            Self::Token(token) => Some(format!("Bearer {token}")),
            Self::Basic { .. } => Some(format!("Basic {}", STANDARD.encode(self.data()?))),
            Self::None | Self::Certificate => None,
        }
    }

    /// How long a token has left, if it is a JWT that says.
    pub fn time_left(&self) -> Option<Duration> {
        let Self::Token(token) = self else { return None };
        let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
        let expiry = serde_json::from_slice::<serde_json::Value>(&claims).ok()?["exp"].as_u64()?;
        Some(Duration::from_secs(expiry).saturating_sub(SystemTime::UNIX_EPOCH.elapsed().ok()?))
    }

    /// Follows the name of a server that has turned these down. Its own words are not used, since they can quote a
    /// secret in any encoding.
    pub fn rejection(&self) -> &'static str {
        match self {
            Self::None => "requires authentication, and no credentials were given",
            Self::Token(_) if self.time_left() == Some(Duration::ZERO) => "refused the token, which has expired",
            Self::Token(_) => "refused the token",
            Self::Basic { .. } => "refused the user name and password",
            Self::Certificate => "refused the client certificate",
        }
    }

    /// Hides each word of a server's message that has a piece of the secret.
    pub fn redact(&self, message: &str) -> String {
        let secret = match self {
            Self::Token(secret) | Self::Basic { password: secret, .. } => secret.as_bytes(),
            Self::None | Self::Certificate => return message.to_owned(),
        };
        let size = secret.len().clamp(1, QUOTE_BYTES);
        let pieces: HashSet<&[u8]> = secret.windows(size).collect();
        let mut is_quoted = vec![false; message.len()];
        for (start, _) in message.as_bytes().windows(size).enumerate().filter(|(_, piece)| pieces.contains(piece)) {
            is_quoted[start..start + size].fill(true);
        }
        let (mut shown, mut start) = (String::new(), 0);
        for word in message.split_inclusive(char::is_whitespace) {
            let letters = word.trim_end().len();
            let is_hidden = is_quoted[start..start + letters].contains(&true);
            shown.extend(if is_hidden { ["<hidden>", &word[letters..]] } else { [word, ""] });
            start += word.len();
        }
        shown
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.method().unwrap_or("none"))
    }
}

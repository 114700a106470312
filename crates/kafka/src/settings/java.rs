//! What a setting of Java's client is in librdkafka's terms.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use frazil_security::Secret;

const VALUE: &str = "its value";
const JKS_MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const MAX_STORE_BYTES: u64 = 4 << 20;
const MECHANISMS: &str = "Frazil logs in with PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or a client certificate";

const RENAMED: [(&str, &str); 8] = [
    ("sasl.mechanisms", "sasl.mechanism"),
    ("fetch.max.wait.ms", "fetch.wait.max.ms"),
    ("max.request.size", "message.max.bytes"),
    ("send.buffer.bytes", "socket.send.buffer.bytes"),
    ("receive.buffer.bytes", "socket.receive.buffer.bytes"),
    ("ssl.truststore.certificates", "ssl.ca.pem"),
    ("ssl.keystore.certificate.chain", "ssl.certificate.pem"),
    ("ssl.keystore.key", "ssl.key.pem"),
];

/// By how their names begin.
const REFUSED: [(&str, &str); 10] = [
    ("group.id", "name the group with consumer.group, or with --subscription"),
    ("transactional.id", "Frazil writes no transactions"),
    ("schema.registry.", "name the registry with schemaRegistryUrl, or with --schema-registry"),
    ("basic.auth.", "it is the registry's, so give it as schemaRegistryConfig<Name>"),
    ("bearer.auth.", "it is the registry's, so give it as schemaRegistryConfig<Name>"),
    ("sasl.kerberos.", MECHANISMS),
    ("sasl.oauthbearer.", MECHANISMS),
    ("sasl.login.", MECHANISMS),
    ("sasl.client.callback.", MECHANISMS),
    ("config.providers", "write a secret as env:NAME or file:PATH"),
];

/// A setting that librdkafka has under the same name comes back as it is.
pub(super) fn translate(name: &str, value: &str, folder: &Path) -> Result<Vec<(String, Secret)>, String> {
    if let Some((_, advice)) = REFUSED.iter().find(|(start, _)| name.starts_with(start)) {
        return Err((*advice).to_owned());
    }
    let name = RENAMED.iter().find(|(java, _)| *java == name).map_or(name, |(_, ours)| ours);
    let fixed = |name: &str, value: &str| (name.to_owned(), Secret::fixed(VALUE, value));
    Ok(match (name, value.trim()) {
        ("ssl.endpoint.identification.algorithm", "") => vec![fixed(name, "none")],
        ("socket.send.buffer.bytes" | "socket.receive.buffer.bytes", "-1") => vec![fixed(name, "0")],
        ("ssl.ca.location", "probe") => vec![fixed(name, "probe")],
        (_, "") => Vec::new(),
        ("sasl.mechanism", _) => vec![fixed(name, &Secret::value(VALUE, value, folder)?.read()?.to_uppercase())],
        ("sasl.jaas.config", _) => {
            let (user, password) = login_of(&Secret::value(VALUE, value, folder)?.read()?)?;
            vec![fixed("sasl.username", &user), fixed("sasl.password", &password)]
        }
        (_, path) if name.ends_with(".location") => {
            let path = match path.strip_prefix("file:") {
                Some(path) => folder.join(path.strip_prefix("//").unwrap_or(path)),
                None => folder.join(Secret::value(VALUE, path, folder)?.read()?),
            };
            let names = names_for_file(name, &path)?;
            names.into_iter().map(|name| fixed(name, &path.to_string_lossy())).collect()
        }
        _ => vec![(name.to_owned(), Secret::value(VALUE, value, folder)?)],
    })
}

/// Java's stores may be PEM, PKCS #12 or JKS, and the file tells better than the setting for its type.
fn names_for_file<'a>(name: &'a str, path: &Path) -> Result<Vec<&'a str>, String> {
    if name == "ssl.ca.location" && path.is_dir() {
        return Ok(vec![name]);
    }
    let mut content = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_STORE_BYTES).read_to_end(&mut content))
        .map_err(|error| format!("cannot read the file that it names: {}", error.kind()))?;
    let is_pem = String::from_utf8_lossy(&content).contains("-----BEGIN ");
    match name {
        "ssl.truststore.location" | "ssl.ca.location" if is_pem => Ok(vec!["ssl.ca.location"]),
        "ssl.truststore.location" | "ssl.ca.location" => {
            Err("only PEM can be read; save the output of `keytool -list \
             -rfc -keystore FILE`, and name that in ssl.ca.location"
                .to_owned())
        }
        "ssl.keystore.location" if is_pem => Ok(vec!["ssl.certificate.location", "ssl.key.location"]),
        "ssl.keystore.location" if content.starts_with(&JKS_MAGIC) => Err("JKS cannot be read; convert it with \
             `keytool -importkeystore -deststoretype pkcs12`, or set ssl.certificate.location and ssl.key.location"
            .to_owned()),
        _ => Ok(vec![name]),
    }
}

/// From `org.apache...PlainLoginModule required username="u" password="p";`.
fn login_of(jaas: &str) -> Result<(String, String), String> {
    let words = words_of(jaas);
    let is_module = |word: &String| ["PlainLoginModule", "ScramLoginModule"].iter().any(|end| word.ends_with(end));
    if !words.first().is_some_and(is_module) {
        return Err(format!("only PlainLoginModule and ScramLoginModule can be translated, since {MECHANISMS}"));
    }
    let (options, _) = words.get(2..).unwrap_or_default().as_chunks();
    let option = |wanted: &str| options.iter().find(|[name, _]| name == wanted).map(|[_, value]| value.clone());
    option("username").zip(option("password")).ok_or_else(|| {
        "it needs username=\"...\" and password=\"...\"; or set sasl.username and sasl.password".to_owned()
    })
}

fn words_of(text: &str) -> Vec<String> {
    let is_gap = |letter: &char| letter.is_whitespace() || "=;\\".contains(*letter);
    let (mut letters, mut words) = (text.chars().peekable(), Vec::new());
    while let Some(first) = letters.find(|letter| !is_gap(letter)) {
        let mut word = String::new();
        if matches!(first, '"' | '\'') {
            while let Some(letter) = letters.next().filter(|letter| *letter != first) {
                word.extend(if letter == '\\' { letters.next() } else { Some(letter) });
            }
        } else {
            word.push(first);
            word.extend(std::iter::from_fn(|| letters.next_if(|letter| !is_gap(letter))));
        }
        words.push(word);
    }
    words
}

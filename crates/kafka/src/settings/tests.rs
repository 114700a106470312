use super::*;

fn load(text: &str, folder: &Path) -> Result<(Settings, Option<String>), String> {
    let mut settings = Settings::new("localhost".parse().unwrap());
    for (_, name, value) in parse_properties(text)? {
        settings.set(&name, &value, folder)?;
    }
    settings.check().map(|warning| (settings, warning))
}

#[test]
fn a_java_clients_properties_are_translated() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("ca.pem"), "-----BEGIN CERTIFICATE-----").unwrap();
    let text = r#"
        # From the cloud's console
        security.protocol = SASL_SSL
        sasl.mechanism: scram-sha-512
        sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
            username='password' password="hunter2 \\"=;\u00e9";
        ssl.truststore.location ca.pem
        ssl.endpoint.identification.algorithm=
        fetch.max.wait.ms=7
        max.poll.records=500
        key.deserializer=org.apache.kafka.common.serialization.StringDeserializer
        enable.auto.commit=false
        auto.offset.reset=latest
    "#;
    for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let (settings, warning) = load(&text, folder.path()).unwrap();
        let config = settings.client_config(&[("fetch.wait.max.ms", "100")]).unwrap();
        let ca_file = folder.path().join("ca.pem");
        for (name, value) in [
            ("sasl.mechanism", "SCRAM-SHA-512"),
            ("sasl.username", "password"),
            ("sasl.password", "hunter2 \"=;é"),
            ("ssl.ca.location", ca_file.to_str().unwrap()),
            ("ssl.endpoint.identification.algorithm", "none"),
            ("fetch.wait.max.ms", "7"),
        ] {
            assert_eq!(config.get(name), Some(value));
        }
        assert!(warning.unwrap().ends_with(": key.deserializer, max.poll.records"));
        assert!(settings.resets_to_latest() && !format!("{settings:?}").contains("hunter2"));
    }
}

#[test]
fn a_secret_in_a_file_is_read_for_each_client() {
    let folder = tempfile::tempdir().unwrap();
    let write = |text| std::fs::write(folder.path().join("key"), text).unwrap();
    write("old\n");
    let text = "security.protocol=sasl_ssl\nsasl.mechanisms=PLAIN\nsasl.username=u\nsasl.password=file:key";
    let (settings, _) = load(text, folder.path()).unwrap();
    write("new\n");
    assert_eq!(settings.client_config(&[]).unwrap().get("sasl.password"), Some("new"));
}

#[test]
fn what_cannot_work_is_refused_with_the_way_out() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.jks"), [0xfe, 0xed, 0xfe, 0xed]).unwrap();
    for (text, advice) in [
        ("isolation.level=read_uncommitted", "can only be read_committed"),
        ("enable.auto.commit=true", "can only be false"),
        ("group.id=g", "consumer.group"),
        ("ssl.truststore.location=a.jks", "ssl.ca.location"),
        ("ssl.keystore.location=a.jks", "pkcs12"),
        ("ssl.ca.location=missing.pem", "cannot read"),
        ("sasl.jaas.config=com.sun.Krb5LoginModule required password=\"hunter2\";", "SCRAM-SHA-256"),
        ("sasl.jaas.config=a.PlainLoginModule required password=\"hunter2\";", "username="),
        ("sasl.username=u\nsasl.password=hunter2", "security.protocol"),
        ("security.protocol=SASL_SSL\nsasl.mechanism=GSSAPI", "sasl.mechanism = PLAIN"),
        ("security.protocol=hunter2", "SASL_SSL"),
        ("session.timeout.ms=hunter2", "does not take this value"),
        ("topic.auto.commit.enable=true", "it can only be false"),
        ("sasl.pasword=hunter2", "no such setting"),
        ("\nhunter2", "line 2"),
    ] {
        let error = load(text, folder.path()).unwrap_err();
        assert!(error.contains(advice) && !error.contains("hunter2"), "{text}: {error}");
    }
}

-- KEY is text that sorts by its bytes. Times are milliseconds since 1970. No column is ever null: -1 or '' is "none".

-- `removals` rises whenever an id stops resolving, which tells replicas to empty their caches.
CREATE TABLE registry (format BIGINT NOT NULL PRIMARY KEY, removals BIGINT NOT NULL);

-- One for each context, and one for Pulsar topics. An id is never handed out again.
CREATE TABLE counters (name KEY NOT NULL PRIMARY KEY, last_id BIGINT NOT NULL);

CREATE TABLE schemas (
    context KEY NOT NULL,
    id BIGINT NOT NULL,
    guid KEY NOT NULL,
    -- Fingerprints of the text and its references: as printed, as normalized, and with Avro's references inlined.
    printed KEY NOT NULL,
    normalized KEY NOT NULL,
    inlined KEY NOT NULL,
    -- The paths of its fields, one to a line.
    fields TEXT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (context, id)
);
CREATE INDEX schemas_by_guid ON schemas (guid);
CREATE INDEX schemas_by_text ON schemas (printed);

CREATE TABLE schema_references (
    subject KEY NOT NULL,
    version BIGINT NOT NULL,
    context KEY NOT NULL,
    id BIGINT NOT NULL,
    PRIMARY KEY (subject, version, context, id)
);
CREATE INDEX references_by_schema ON schema_references (context, id);

CREATE TABLE versions (
    subject KEY NOT NULL,
    version BIGINT NOT NULL,
    context KEY NOT NULL,
    id BIGINT NOT NULL,
    state TEXT NOT NULL,
    format TEXT NOT NULL,
    pulsar_type TEXT NOT NULL,
    created BIGINT NOT NULL,
    author TEXT NOT NULL,
    restored_from BIGINT NOT NULL,
    -- Tells a broker's version from another that later has the same number.
    broker_fingerprint TEXT NOT NULL,
    written TEXT NOT NULL,
    on_broker TEXT NOT NULL,
    PRIMARY KEY (subject, version)
);
CREATE INDEX versions_by_schema ON versions (id, context);

-- What lists and searches show of a subject's newest version, kept in step with `versions`.
CREATE TABLE subjects (
    subject KEY NOT NULL PRIMARY KEY,
    context KEY NOT NULL,
    name KEY NOT NULL,
    is_topic BIGINT NOT NULL,
    live BIGINT NOT NULL,
    newest BIGINT NOT NULL,
    folded_name TEXT NOT NULL,
    folded_fields TEXT NOT NULL
);
CREATE INDEX subjects_by_name ON subjects (name);
CREATE INDEX subjects_by_kind ON subjects (is_topic, subject, live, context);

CREATE TABLE settings (scope KEY NOT NULL PRIMARY KEY, settings TEXT NOT NULL);

-- The strategy that a topic's broker was last given. '' while that is in doubt.
CREATE TABLE strategies (subject KEY NOT NULL PRIMARY KEY, strategy TEXT NOT NULL);

-- Uploads that a broker may have taken without the registry having heard of it. One that started at -1 is not in
-- doubt: the broker had it once, and it is kept for its author's text.
CREATE TABLE uploads (
    subject KEY NOT NULL,
    fingerprint KEY NOT NULL,
    started BIGINT NOT NULL,
    upload TEXT NOT NULL,
    PRIMARY KEY (subject, fingerprint)
);

CREATE TABLE audit (
    id BIGINT NOT NULL PRIMARY KEY,
    time BIGINT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    subject KEY NOT NULL,
    version BIGINT NOT NULL,
    outcome KEY NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX audit_by_subject ON audit (subject, id);
CREATE INDEX audit_by_outcome ON audit (outcome, id);

-- `secret` is Argon2id of a password, or SHA-256 of a token.
CREATE TABLE accounts (
    name KEY NOT NULL PRIMARY KEY,
    kind TEXT NOT NULL,
    role TEXT NOT NULL,
    secret KEY NOT NULL,
    created BIGINT NOT NULL
);
CREATE INDEX accounts_by_secret ON accounts (secret);

CREATE TABLE sessions (secret KEY NOT NULL PRIMARY KEY, account KEY NOT NULL, expires BIGINT NOT NULL);

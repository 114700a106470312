//! The commands that talk to a running registry.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum, value_parser};
use frazil_compat::Mode;
use frazil_confluent::{Client, Settings};
use frazil_engine::{Error, ErrorKind};
use frazil_registry::{MAX_SIZE_KIB, MAX_VERSIONS};

use super::values::{given, hide_secrets, mistake, read_secret};

const HEADING: &str = "The registry (write a secret as env:NAME or file:PATH, where ps does not show it)";

#[derive(Debug, Subcommand)]
pub enum RegistryCommand {
    /// Make a file the latest version of a topic or a subject
    Push(Push),
    /// Make an earlier version the latest again, as a new version
    Restore {
        #[command(flatten)]
        of: Named,
        /// Its number
        version: String,
    },
    /// Show or change a topic's or a subject's policy
    Policy(Policy),
    /// List the topics and subjects, or one's versions
    List {
        /// persistent://TENANT/NAMESPACE/TOPIC, or a Confluent subject
        subject: Option<String>,
        /// List the deleted subjects instead
        #[arg(long, conflicts_with = "subject")]
        deleted: bool,
        #[command(flatten)]
        registry: RegistryFlags,
    },
    /// Find topics and subjects by name, id, GUID or field name
    Search {
        text: String,
        #[command(flatten)]
        registry: RegistryFlags,
    },
    /// Show a version
    Show {
        #[command(flatten)]
        of: Named,
        /// Its number
        #[arg(default_value = "latest")]
        version: String,
        /// Print only the schema, as its author wrote it
        #[arg(long, conflicts_with = "json")]
        text: bool,
    },
    /// Compare two versions, field by field
    Diff {
        #[command(flatten)]
        of: Named,
        /// Default: the one before the latest
        from: Option<String>,
        /// Default: the latest
        to: Option<String>,
    },
    /// Show who did what, newest first
    Audit {
        /// Default: all
        subject: Option<String>,
        /// How many entries
        #[arg(short = 'n', long, default_value_t = 100)]
        entries: usize,
        #[command(flatten)]
        registry: RegistryFlags,
    },
    /// Delete a Confluent subject or one of its versions. Its ids still resolve, and it can be recovered
    Delete {
        #[command(flatten)]
        of: Named,
        /// Default: all
        version: Option<String>,
        /// Erase what is deleted already, so that messages written with it can no longer be read
        #[arg(long)]
        permanent: bool,
    },
    /// Take back the delete of a version
    Recover {
        #[command(flatten)]
        of: Named,
        /// Its number
        version: u32,
    },
    /// Copy another Confluent-compatible registry, with its ids. Run it again to add what is new
    Import(Import),
    /// Back the whole registry up into one file, which `frazil serve --restore` reads
    #[command(visible_alias = "backup")]
    Export {
        /// Default: standard output
        file: Option<PathBuf>,
        #[command(flatten)]
        registry: RegistryFlags,
    },
}

#[derive(Debug, Args)]
pub struct Named {
    /// persistent://TENANT/NAMESPACE/TOPIC, or a Confluent subject such as orders-value
    pub subject: String,
    #[command(flatten)]
    pub registry: RegistryFlags,
}

#[derive(Debug, Args)]
pub struct Push {
    #[command(flatten)]
    pub of: Named,
    /// An .avsc, .proto or .json file
    pub file: PathBuf,
    /// Another folder to look for imports in, after the file's own
    #[arg(short = 'I', long, value_name = "DIR")]
    pub include: Vec<PathBuf>,
    /// Check it against the registry's versions and policy, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// The version's properties. Without any, the latest version's stay
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = parse_pair)]
    pub property: Vec<(String, String)>,
    /// Drop the latest version's properties
    #[arg(long, conflicts_with = "property")]
    pub no_properties: bool,
    /// Which message of a .proto file a topic holds [default: as before, or the first that no other uses]
    #[arg(long, value_name = "NAME")]
    pub message: Option<String>,
}

#[derive(Debug, Args)]
pub struct Policy {
    /// persistent://TENANT/NAMESPACE/TOPIC, or a Confluent subject such as orders-value
    #[arg(required_unless_present = "defaults")]
    pub subject: Option<String>,
    /// The policy of all that have none of their own
    #[arg(long, value_name = "OF", value_parser = ["topics", "subjects"], conflicts_with = "subject")]
    pub defaults: Option<String>,
    /// backward, forward or full, each also with -transitive; always-compatible; always-incompatible
    #[arg(long)]
    pub mode: Option<Mode>,
    /// 1 to 1000. Older versions retire, but their messages stay readable
    #[arg(long, value_name = "N", value_parser = value_parser!(i64).range(1..=MAX_VERSIONS))]
    pub max_versions: Option<i64>,
    /// 1 to 512
    #[arg(long, value_name = "N", value_parser = value_parser!(i64).range(1..=MAX_SIZE_KIB))]
    pub max_size_kib: Option<i64>,
    /// Whether an optional JSON property or a Protobuf message that is added or removed is held to Confluent's rules
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    pub strict: Option<bool>,
    /// Go back to the defaults
    #[arg(long)]
    pub reset: bool,
    #[command(flatten)]
    pub registry: RegistryFlags,
}

#[derive(Args)]
pub struct Import {
    /// The other registry; or env:NAME or file:PATH, if it holds USER:PASSWORD@
    #[arg(long, value_name = "URL")]
    from: String,
    /// A setting of Confluent's client for it, such as basic.auth.user.info=env:KEY
    #[arg(long, value_name = "KEY=VALUE")]
    from_config: Vec<String>,
    #[command(flatten)]
    pub registry: RegistryFlags,
}

impl Import {
    pub fn source(&self) -> Result<Client, Error> {
        if Path::new(&self.from).is_file() {
            return Err(ErrorKind::Usage
                .because("--from takes a registry's URL; for a backup, run frazil serve --restore FILE"));
        }
        let url = read_secret("--from", "the URL", &Some(self.from.clone()))?.unwrap_or_default();
        let mut settings = Settings::new(&url).map_err(|error| mistake("--from", error))?;
        for pair in &self.from_config {
            let (key, value) = parse_pair(pair).map_err(|why| mistake("--from-config", why))?;
            settings.set(&key, &value, Path::new("")).map_err(|error| mistake("--from-config", error))?;
        }
        Client::new(settings).map_err(|error| mistake("--from-config", error))
    }
}

#[derive(Debug, Subcommand)]
pub enum AccountCommand {
    /// Add or replace a user; or, without a password, a token, which is printed
    Add(AddAccount),
    /// List the users and tokens
    List(RegistryFlags),
    /// Remove a user or a token
    Remove {
        name: String,
        #[command(flatten)]
        registry: RegistryFlags,
    },
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum RoleName {
    /// Look, and run checks
    Read,
    /// Also upload, restore, delete, and set a subject's policy
    Write,
    /// Also defaults, modes, permanent deletes, accounts and backups
    Admin,
}

#[derive(Args)]
pub struct AddAccount {
    pub name: String,
    #[arg(long, ignore_case = true)]
    pub role: RoleName,
    /// The user's password: env:NAME, or file:PATH such as file:/dev/stdin
    #[arg(long, value_name = "SECRET", allow_hyphen_values = true)]
    new_password: Option<String>,
    #[command(flatten)]
    pub registry: RegistryFlags,
}

impl AddAccount {
    pub fn password(&self) -> Result<Option<String>, Error> {
        if self.new_password.as_deref() == Some("") {
            return Err(mistake("--new-password", "the password is empty"));
        }
        read_secret("--new-password", "the password", &self.new_password)
    }
}

#[derive(Args)]
pub struct RegistryFlags {
    /// Print one line of JSON
    #[arg(long)]
    pub json: bool,
    /// Where `frazil serve` listens
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:8081", env = "FRAZIL_REGISTRY")]
    #[arg(hide_env_values = true, help_heading = HEADING)]
    registry: String,
    #[arg(long, value_name = "SECRET", allow_hyphen_values = true, env = "FRAZIL_REGISTRY_TOKEN")]
    #[arg(hide_env_values = true, help_heading = HEADING)]
    token: Option<String>,
    #[arg(long, value_name = "NAME", env = "FRAZIL_REGISTRY_USER", requires = "password")]
    #[arg(hide_env_values = true, help_heading = HEADING)]
    user: Option<String>,
    #[arg(
        long,
        value_name = "SECRET",
        allow_hyphen_values = true,
        env = "FRAZIL_REGISTRY_PASSWORD",
        requires = "user"
    )]
    #[arg(hide_env_values = true, help_heading = HEADING)]
    password: Option<String>,
    /// Trust the authorities in this PEM file, in place of the system's
    #[arg(long, value_name = "FILE", env = "FRAZIL_REGISTRY_CA_FILE", hide_env_values = true, help_heading = HEADING)]
    ca_file: Option<String>,
}

impl RegistryFlags {
    pub fn client(&self) -> Result<Client, Error> {
        let mut settings = Settings::new(&self.registry).map_err(|error| mistake("--registry", error))?;
        let password = read_secret("--password", "the password", &self.password)?;
        let login = given(&self.user).zip(password).map(|(user, password)| format!("{user}:{password}"));
        for (flag, setting, value) in [
            ("--token", "bearer.auth.token", given(&self.token)),
            ("--user", "basic.auth.user.info", login.as_deref()),
            ("--ca-file", "ssl.ca.location", given(&self.ca_file)),
        ] {
            value
                .map_or(Ok(()), |value| settings.set(setting, value, Path::new("")))
                .map_err(|error| mistake(flag, error))?;
        }
        Client::new(settings).map_err(|error| mistake("--ca-file", error))
    }
}

fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.trim().is_empty());
    pair.map(|(key, value)| (key.trim().to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}

hide_secrets!(RegistryFlags, AddAccount, Import);

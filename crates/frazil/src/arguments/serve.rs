//! `frazil serve`.

use std::path::{Path, PathBuf};

use clap::Args;
use frazil_engine::job::parse_listen_address;
use frazil_engine::{Error, ErrorKind, inspect};
use frazil_pulsar::raw::{Admin, Secret};
use frazil_registry::{Broker, Database};
use frazil_server::Certificate;
use frazil_table::catalog::parse_postgres_url;

use super::catalog::CatalogFlags;
use super::security::PulsarFlags;
use super::values::{given, hide_secrets, mistake, read_secret};

const ACCESS: &str = "Access (write a secret as env:NAME or file:PATH, where ps does not show it)";

#[derive(Args)]
pub struct Serve {
    /// Any address but loopback needs an account
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8081", env = "FRAZIL_LISTEN", value_parser = parse_listen_address)]
    pub listen: String,
    /// The folder for the registry's SQLite database [default: frazil-registry]
    #[arg(long, value_name = "DIR", env = "FRAZIL_DATA_DIR")]
    data_dir: Option<PathBuf>,
    /// postgresql://USER:PASSWORD@HOST/DATABASE, which several replicas can share; or env:NAME or file:PATH
    #[arg(long, value_name = "URL", env = "FRAZIL_DATABASE", hide_env_values = true)]
    database: Option<String>,
    /// First fill a new registry from a file that `frazil schema export` wrote
    #[arg(long, value_name = "FILE")]
    pub restore: Option<PathBuf>,
    /// The broker's admin API, such as http://localhost:8080. Without it there are only Confluent subjects
    #[arg(long, value_name = "URL", env = "FRAZIL_PULSAR_ADMIN", hide_env_values = true)]
    pulsar_admin: Option<String>,
    /// Only this namespace's topics, so that the broker need not take the registry for a superuser
    #[arg(long, value_name = "TENANT/NAMESPACE", value_delimiter = ',', env = "FRAZIL_PULSAR_NAMESPACES")]
    #[arg(value_parser = parse_namespace, requires = "pulsar_admin")]
    pulsar_namespace: Vec<String>,
    /// Where the console reads messages, such as pulsar://localhost:6650 [default: the broker that the admin API names]
    #[arg(long, value_name = "URL", env = "FRAZIL_PULSAR_URL", hide_env_values = true, requires = "pulsar_admin")]
    pulsar_url: Option<String>,
    /// The folder or the catalog's URL whose tables the console shows. It is only read
    #[arg(long, value_name = "DIR|URL", env = "FRAZIL_WAREHOUSE", hide_env_values = true)]
    warehouse: Option<String>,
    #[command(flatten)]
    catalog: CatalogFlags,
    /// Sets the password of the user `admin`
    #[arg(long, value_name = "SECRET", allow_hyphen_values = true, env = "FRAZIL_ADMIN_PASSWORD")]
    #[arg(hide_env_values = true, help_heading = ACCESS)]
    admin_password: Option<String>,
    /// Sets the token `admin-token`, which has the role admin
    #[arg(long, value_name = "SECRET", allow_hyphen_values = true, env = "FRAZIL_ADMIN_TOKEN")]
    #[arg(hide_env_values = true, help_heading = ACCESS)]
    admin_token: Option<String>,
    /// A name that clients reach the server by, besides localhost and addresses; * for any
    #[arg(long, value_name = "NAME", value_delimiter = ',', env = "FRAZIL_ALLOWED_HOSTS", help_heading = ACCESS)]
    allowed_host: Vec<String>,
    /// Serve HTTPS with this certificate chain, in PEM
    #[arg(long, value_name = "FILE", allow_hyphen_values = true, env = "FRAZIL_TLS_CERT", requires = "tls_key")]
    #[arg(hide_env_values = true, help_heading = ACCESS)]
    tls_cert: Option<String>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", allow_hyphen_values = true, env = "FRAZIL_TLS_KEY", requires = "tls_cert")]
    #[arg(hide_env_values = true, help_heading = ACCESS)]
    tls_key: Option<String>,
    #[command(flatten)]
    security: PulsarFlags,
}

fn parse_namespace(text: &str) -> Result<String, &'static str> {
    let is_one = text.trim().split('/').map(str::is_empty).eq([false, false]);
    if is_one { Ok(text.trim().to_owned()) } else { Err("write it as TENANT/NAMESPACE, such as public/default") }
}

impl Serve {
    pub fn database(&self) -> Result<Database, Error> {
        match (read_secret("--database", "the database's URL", &self.database)?, &self.data_dir) {
            (Some(_), Some(_)) => Err(ErrorKind::Usage.because("give --data-dir or --database, not both")),
            (Some(url), None) if url.starts_with("sqlite") => {
                Err(mistake("--database", "for SQLite, give --data-dir DIR"))
            }
            (Some(url), None) => {
                let options =
                    parse_postgres_url(&url).map_err(|why| mistake("--database", why.replace("jdbc:", "")))?;
                Ok(Database::Postgres(options.into()))
            }
            (None, folder) => Ok(Database::Folder(folder.clone().unwrap_or_else(|| "frazil-registry".into()))),
        }
    }

    pub fn broker(&self) -> Result<Option<Broker>, Error> {
        let Some(url) = given(&self.pulsar_admin) else { return Ok(None) };
        let admin = Admin::new(url, self.security.load()?).map_err(|error| mistake("--pulsar-admin", error))?;
        Ok(Some(Broker::new(admin, self.pulsar_namespace.clone())))
    }

    fn broker_to_inspect(&self) -> Result<Option<inspect::Broker>, Error> {
        let Some(admin) = self.broker()?.map(|broker| broker.admin().clone()) else { return Ok(None) };
        let parse = |url: &str| -> Result<_, frazil_pulsar::Error> {
            let url = url.parse()?;
            admin.security().check_against(&url).map(|()| url)
        };
        let url = given(&self.pulsar_url).map(parse).transpose().map_err(|error| mistake("--pulsar-url", error))?;
        Ok(Some(inspect::Broker::new(admin, url)))
    }

    fn warehouse(&self) -> Result<Option<inspect::Warehouse>, Error> {
        match given(&self.warehouse) {
            Some(place) => Ok(Some(inspect::Warehouse(self.catalog.address(place)?))),
            None if self.catalog.properties.is_empty() => Ok(None),
            None => Err(ErrorKind::Usage.because("--catalog needs --warehouse with a catalog's URL")),
        }
    }

    pub fn admin_password(&self) -> Result<Option<String>, Error> {
        read_secret("--admin-password", "the password", &self.admin_password)
    }

    pub fn admin_token(&self) -> Result<Option<String>, Error> {
        read_secret("--admin-token", "the token", &self.admin_token)
    }

    pub fn options(&self) -> Result<frazil_server::Options, Error> {
        let load = |(chain, key)| {
            let chain = Secret::document("the server's certificate", chain, Path::new(""))?;
            Certificate::new(chain, Secret::document("the server's key", key, Path::new(""))?)
        };
        let certificate = given(&self.tls_cert).zip(given(&self.tls_key)).map(load).transpose();
        let certificate = certificate.map_err(|why| mistake("--tls-cert and --tls-key", why))?;
        let names = self.allowed_host.iter().chain([&self.listen]).map(|host| host.trim());
        let allowed_hosts = names.map(|host| host.rsplit_once(':').map_or(host, |(name, _)| name).to_owned()).collect();
        Ok(frazil_server::Options {
            allowed_hosts,
            certificate,
            broker: self.broker_to_inspect()?,
            warehouse: self.warehouse()?,
        })
    }
}

hide_secrets!(Serve);

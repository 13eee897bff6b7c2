//! Postgres as a provider would give it: on a machine of its own, with TLS and passwords, and with an
//! owner who is no superuser.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, rc::Rc};

use wakeline_harness::{Certificates, Process, eventually, when};
use wakeline_local::postgres::{Cluster, Search};

use super::{
    container::Container,
    files::{read, write},
    network::Network,
};

/// Every role's.
pub const PASSWORD: &str = "dummy-password-for-tests";
pub const HOST: &str = "db.example.com";

pub struct Database {
    pub machine: Container,
    /// Of the authority that signed the server's, which every machine trusts at first.
    pub authority: String,
    programs: PathBuf,
    _server: Process,
}

impl Database {
    /// With an empty database, `wakeline`, whose owner has the same name.
    pub async fn on(network: &Rc<Network>) -> Self {
        // The folder may hold only links to some of the programs.
        let found = Cluster::binaries_for(&network.path("postgres"), &Search::from_env()).unwrap();
        let server = found.dir.join("postgres").canonicalize().unwrap();
        let programs = server.parent().unwrap().to_owned();
        let mut machine = Container::on(network).await;
        machine.install("postgres", &server);
        machine.mount_writable(&network.path("postgres"), "/home");
        network.add_name(HOST, machine.address);

        let initdb = programs.join("initdb");
        let init = ["--pgdata=/home/data", "--username=postgres", "--encoding=UTF8", "--no-sync"];
        let logins = ["--auth-local=trust", "--auth-host=reject"];
        machine.run(&[&[initdb.to_str().unwrap()], &init[..], &logins].concat()).await.ok();
        let (data, made) = (network.path("postgres/data"), Certificates::new(&[HOST]));
        // Not SCRAM, which takes a debug build too long at each connection.
        write(&data.join("pg_hba.conf"), "local all all trust\nhostssl all all all password\n");
        write(&data.join("server.crt"), read(&made.cert));
        write(&data.join("server.key"), read(&made.key));
        fs::set_permissions(data.join("server.key"), fs::Permissions::from_mode(0o600)).unwrap();
        let authority = read(&made.ca);
        network.trust_only(&authority);

        let serve = ["postgres", "-D", "/home/data", "-k", "/home", "-h", "0.0.0.0", "-l", "-F"];
        let server = machine.spawn("postgres", &serve);
        let is_ready = |log: &String| log.contains("ready to accept connections");
        eventually("Postgres ready", async || when(server.log(), is_ready)).await;
        let database = Self { machine, authority, programs, _server: server };
        database.add_role("wakeline").await;
        database.execute("postgres", "CREATE DATABASE wakeline OWNER wakeline").await;
        database
    }

    pub async fn add_role(&self, name: &str) {
        let create = format!(r#"CREATE ROLE "{name}" LOGIN PASSWORD '{PASSWORD}'"#);
        self.execute("postgres", &create).await;
    }

    pub async fn execute(&self, database: &str, sql: &str) {
        let psql = self.programs.join("psql");
        let login = [psql.to_str().unwrap(), "--host=/home", "--username=postgres"];
        self.machine.run(&[&login[..], &["--command", sql, database]].concat()).await.ok();
    }
}

pub fn database_url(role: &str) -> String {
    format!("postgres://{role}:{PASSWORD}@{HOST}/wakeline?sslmode=verify-full")
}

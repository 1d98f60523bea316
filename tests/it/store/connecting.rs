//! First contact with PostgreSQL: its URL, its hosts, TLS, and the schema.

use std::process::Command;
use std::sync::Arc;

use crate::rig::*;

/// A hub on `url`, which need not be the server's own.
pub fn hub_at(url: &str, server: &Arc<Postgres>, config: &Config) -> Gateway {
    let shell = format!("exec psigw --store '{url}'");
    Gateway::with(config, Store::Postgres(server.clone()), &[], &shell)
}

fn refusal_of(url: &str) -> String {
    super::refusal_of(folder_with(&[]).path(), url)
}

#[test]
fn a_url_that_psql_takes_is_taken() {
    let Some(database) = Database::create() else {
        return;
    };
    let (_, place) = database.url.split_once("127.0.0.1:").unwrap();
    let (port, name) = place.split_once('/').unwrap();
    let url = format!(
        "postgres://psigw@/{name}?host=127.0.0.1,127.0.0.1&port={},{port}\
         &target_session_attrs=primary&gssencmode=disable&client_encoding=UTF8",
        free_port()
    );

    let shell = format!("exec psigw --store '{url}'");
    let gateway = Gateway::with(&hub_config(&[]), Store::Database(database), &[], &shell);
    gateway.post(JOB, "<a/>").accepted();
    assert_eq!(gateway.sql("SELECT COUNT(*) FROM PSAPMSGPUBHDR"), ["1"]);
}

#[test]
fn a_standby_is_passed_over() {
    let Some((primary, standby)) = Postgres::start().map(Arc::new).zip(Postgres::start()) else {
        return;
    };
    standby.add_file("standby.signal", "");
    standby.control("restart");
    assert_eq!(standby.sql("SELECT pg_is_in_recovery()"), ["t"]);

    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", standby.port, primary.port);
    let url = format!("postgres://psigw@{hosts}/postgres");
    let gateway = hub_at(&url, &primary, &hub_config(&[]));
    gateway.post(JOB, "<a/>").accepted();
}

#[test]
fn the_error_of_every_host_is_given() {
    let Some(server) = Postgres::start() else {
        return;
    };
    let closed = free_port();
    let hosts = format!("127.0.0.1:{},127.0.0.1:{closed}", server.port);

    assert_has(
        &refusal_of(&format!("postgres://psigw@{hosts}/typo")),
        &[
            &format!("port {}: database \"typo\" does not exist", server.port),
            &format!("port {closed}: "),
            "refused",
        ],
    );
}

#[test]
fn a_failure_to_connect_shows_no_password() {
    let url = format!("postgres://me:hunter2@127.0.0.1:{}/x", free_port());
    let message = refusal_of(&url);
    assert_has(&message, &["PostgreSQL cannot be reached"]);
    assert!(!message.contains("hunter2"), "{message}");
}

#[test]
fn a_role_without_a_schema_is_told_how_to_get_one() {
    let Some(server) = Postgres::start().map(Arc::new) else {
        return;
    };
    server.sql("CREATE ROLE guest LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC");
    let url = format!("postgres://guest@127.0.0.1:{}/postgres", server.port);
    let in_hub = format!("{url}?options=-csearch_path%3Dhub");
    for url in [&url, &in_hub] {
        assert_has(&refusal_of(url), &["CREATE SCHEMA", "search_path"]);
    }

    server.sql("CREATE SCHEMA hub AUTHORIZATION guest");
    let gateway = hub_at(&in_hub, &server, &hub_config(&[]));
    gateway.post(JOB, "<a/>").accepted();
    assert_eq!(server.sql("SELECT COUNT(*) FROM hub.PSAPMSGPUBHDR"), ["1"]);
}

#[test]
fn a_schema_that_is_created_later_does_not_hide_the_store() {
    let Some(database) = Database::create() else {
        return;
    };
    let mut gateway = Gateway::start(&hub_config(&[]), Store::Database(database.clone()));
    let id = gateway.post(JOB, "<a/>").accepted();

    // The role's own schema comes before `public` on the search path.
    database.sql("CREATE SCHEMA psigw");
    gateway.crash_and_restart();

    gateway.monitor(&format!("show {id}")).ok();
    let new_tables = database.sql("SELECT COUNT(*) FROM pg_tables WHERE schemaname = 'psigw'");
    assert_eq!(new_tables, ["0"]);
}

#[test]
fn a_pooler_that_shares_connections_is_named_as_the_cause() {
    let Some(database) = Database::create() else {
        return;
    };
    let gateway = Gateway::start(&hub_config(&[]), Store::Database(database.clone()));
    // Behind such a pooler, the next statement reaches a backend that has not prepared it.
    database.sql(
        "CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql
         AS 'BEGIN DEALLOCATE ALL; RETURN NULL; END';
         CREATE TRIGGER forget AFTER INSERT ON PSAPMSGPUBHDR EXECUTE FUNCTION forget()",
    );

    wait_for("a statement is missed", || {
        gateway.post(JOB, "<a/>");
        gateway.log().contains("prepared statement")
    });
    assert_has(&gateway.log(), &["PgBouncer", "pool_mode to session"]);
}

/// A server that takes only TLS, and its certificate.
fn tls_server() -> Option<(Arc<Postgres>, String)> {
    let server = Postgres::start()?;
    let (certificate, key) = identity();
    server.add_file("server.crt", &certificate);
    server.add_file("server.key", &key);
    server.add_file("pg_hba.conf", "hostssl all all 127.0.0.1/32 trust");
    server.configure("ssl = on");
    server.control("restart");
    Some((Arc::new(server), certificate))
}

#[test]
fn postgres_is_reached_over_tls() {
    let Some((server, certificate)) = tls_server() else {
        return;
    };
    let folder = folder_with(&[("ca.pem", certificate.as_bytes())]);
    let roots = folder.path().join("ca.pem");
    let url = format!(
        "{}?sslmode=verify-full&sslrootcert={}",
        server.url,
        roots.display()
    );

    let gateway = hub_at(&url, &server, &hub_config(&[]));
    gateway.post(JOB, "<a/>").accepted();
}

#[test]
fn a_certificate_from_another_authority_is_refused() {
    let Some((server, _)) = tls_server() else {
        return;
    };
    let (other, _) = identity();
    let folder = folder_with(&[("other.pem", other.as_bytes())]);

    let url = format!("{}?sslmode=verify-full&sslrootcert=other.pem", server.url);
    assert_has(&super::refusal_of(folder.path(), &url), &["certificate"]);

    let mut by_variables = Command::new(BINARY);
    by_variables
        .args(["serve", "--listen=127.0.0.1:0", "--admin=127.0.0.1:0"])
        .args(["--store", &server.url])
        .env("PGSSLMODE", "verify-full")
        .env("PGSSLROOTCERT", folder.path().join("other.pem"));
    assert_has(&run(&mut by_variables, b"").failed(), &["certificate"]);
}

//! A PostgreSQL that goes silent, holds locks, drops sessions or changes its settings.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use super::connecting::hub_at;
use super::noise;
use crate::rig::*;

/// A server with these settings, and a hub on it whose JOB goes nowhere.
fn hub_with(settings: &str) -> Option<(Arc<Postgres>, Gateway)> {
    let server = Arc::new(Postgres::start()?);
    server.configure(settings);
    server.control("restart");

    let gateway = Gateway::start(&hub_config(&[]), Store::Postgres(server.clone()));
    gateway.post(JOB, "<a/>").accepted();
    Some((server, gateway))
}

fn change_setting(server: &Postgres, name: &str, value: &str) {
    server.configure(&format!("{name} = '{value}'"));
    server.control("reload");
    wait_for("the server has the setting", || {
        server.sql(&format!("SHOW {name}")).concat() == value
    });
}

/// The process ids of the gateway's backends that meet a condition.
fn backends(server: &Postgres, condition: &str) -> Vec<String> {
    server.sql(&format!(
        "SELECT pid FROM pg_stat_activity WHERE application_name = 'psigw' AND {condition}"
    ))
}

/// Waits until some backends meet the condition, and then until those are gone.
fn wait_for_end_of(server: &Postgres, condition: &str) {
    let mut seen = Vec::new();
    wait_for(condition, || {
        seen = backends(server, condition);
        !seen.is_empty()
    });
    wait_for("those backends end", || {
        backends(server, &format!("pid IN ({})", seen.join(", "))).is_empty()
    });
}

/// Listens on a port of its own, and has `forward` carry what each client sends to the server.
fn relay(
    server: &Postgres,
    forward: impl Fn(&TcpStream, &TcpStream) -> io::Result<u64> + Send + Sync + 'static,
) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own_port = listener.local_addr().unwrap().port();
    let server_port = server.port;
    let forward = Arc::new(forward);

    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) else {
                return;
            };
            let forward = forward.clone();
            std::thread::spawn(move || {
                std::thread::scope(|scope| {
                    scope.spawn(|| io::copy(&mut &server, &mut &client));
                    let _ = forward(&client, &server);
                    let _ = server.shutdown(Shutdown::Both);
                });
            });
        }
    });
    own_port
}

#[test]
fn deliveries_go_on_after_a_silent_failover() {
    let Some(server) = Postgres::start().map(Arc::new) else {
        return;
    };
    // Connections from before the failover stay open, and nothing that is sent on them arrives.
    let failovers = Arc::new(AtomicUsize::new(0));
    let counted = failovers.clone();
    let port = relay(&server, move |mut client, mut server| {
        let at_start = counted.load(SeqCst);
        let mut buffer = [0; 8192];
        loop {
            match client.read(&mut buffer)? {
                0 => return Ok(0),
                length if counted.load(SeqCst) == at_start => {
                    server.write_all(&buffer[..length])?
                }
                _ => {}
            }
        }
    });
    let receiver = Receiver::new();
    let url = format!("postgres://psigw@127.0.0.1:{port}/postgres");
    let gateway = hub_at(&url, &server, &hub_config(&[("A", &receiver.url)]));
    gateway.post(JOB, "<before/>").accepted();
    gateway.wait_for_rows(CONTRACTS, &["DONE"]);

    failovers.fetch_add(1, SeqCst);
    let body = noise(1 << 20, &mut fastrand::Rng::with_seed(1));
    wait_for("the writer connects again", || {
        gateway.post(JOB, &body).text().contains(ACK)
    });

    gateway.wait_for_rows(CONTRACTS, &["DONE", "DONE"]);
    assert!(receiver.bodies()[1] == body);
}

#[test]
fn a_body_that_stops_coming_is_read_again() {
    let Some(server) = Postgres::start().map(Arc::new) else {
        return;
    };
    // The first connection that asks for a body hears nothing more.
    let has_failed = AtomicBool::new(false);
    let port = relay(&server, move |mut client, mut server| {
        let mut buffer = [0; 8192];
        loop {
            let length = client.read(&mut buffer)?;
            let asks = String::from_utf8_lossy(&buffer[..length])
                .contains("MIMEDATALONG FROM PSAPMSGPUBDATA");
            if length == 0 || (asks && !has_failed.swap(true, SeqCst)) {
                server.shutdown(Shutdown::Both)?;
                return io::copy(&mut client, &mut io::sink());
            }
            server.write_all(&buffer[..length])?;
        }
    });
    let receiver = Receiver::new();
    let url = format!("postgres://psigw@127.0.0.1:{port}/postgres");
    let gateway = hub_at(&url, &server, &hub_config(&[("A", &receiver.url)]));

    let body = noise(400_000, &mut fastrand::Rng::with_seed(1));
    gateway.post(JOB, &body).accepted();
    assert!(receiver.wait_for(1)[0].text() == body);
    let errors = gateway.sql("SELECT PSIGW_EXPLANATION FROM PSIBERR");
    assert_has(&errors.concat(), &["no answer within"]);
}

#[test]
fn a_host_that_accepts_and_stays_silent_is_passed_over() {
    let Some(server) = Postgres::start().map(Arc::new) else {
        return;
    };
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let hosts = format!("{},127.0.0.1:{}", silent.local_addr().unwrap(), server.port);
    let url = format!("postgres://psigw@{hosts}/postgres?connect_timeout=1");

    let gateway = hub_at(&url, &server, &hub_config(&[]));
    gateway.post(JOB, "<a/>").accepted();
}

#[test]
fn a_large_body_is_stored_over_a_slow_link() {
    const MIB: u64 = 1 << 20;
    let Some(server) = Postgres::start().map(Arc::new) else {
        return;
    };
    // After its first megabyte it stalls, for longer than a frozen gateway is given.
    let port = relay(&server, |mut client, mut server| {
        if io::copy(&mut client.take(MIB), &mut server)? == MIB {
            std::thread::sleep(Duration::from_secs(5));
        }
        io::copy(&mut client, &mut server)
    });

    let url = format!("postgres://psigw@127.0.0.1:{port}/postgres");
    let gateway = hub_at(&url, &server, &hub_config(&[]));
    let body = noise(4 << 20, &mut fastrand::Rng::with_seed(1));
    gateway.post(JOB, body).accepted();
}

#[test]
fn a_lock_that_is_held_leaves_no_backend_behind() {
    let Some((server, gateway)) = hub_with("max_prepared_transactions = 1") else {
        return;
    };
    server.sql("BEGIN; LOCK TABLE PSIGW_QUEUE IN SHARE MODE; PREPARE TRANSACTION 'held'");

    wait_for_end_of(&server, "wait_event_type = 'Lock'");
    wait_for("the log names the cause", || {
        gateway.log().contains("Another session holds a lock")
    });

    server.sql("ROLLBACK PREPARED 'held'");
    gateway.post(JOB, "<a/>").accepted();
}

#[test]
fn a_standby_that_is_away_leaves_no_backend_behind() {
    let Some((server, gateway)) = hub_with("") else {
        return;
    };
    change_setting(&server, "synchronous_standby_names", "away");

    wait_for_end_of(&server, "wait_event = 'SyncRep'");

    change_setting(&server, "synchronous_standby_names", "");
    gateway.post(JOB, "<a/>").accepted();
}

#[test]
fn a_session_that_the_server_ended_for_being_idle_is_replaced() {
    let Some((server, gateway)) = hub_with("idle_session_timeout = 1500") else {
        return;
    };
    let items = || gateway.api("/api/messages?kind=instance", None)["items"].clone();
    let before = items();

    // The writer is never idle for so long, and the listener has run no transaction.
    let readers = "state_change < now() - interval '1 second' AND query = 'COMMIT'";
    wait_for_end_of(&server, readers);
    assert_eq!(items(), before);
}

#[test]
fn commits_stay_synchronous_when_the_server_turns_that_off() {
    for (at_start, expected) in [
        ("on", "on"),
        ("off", "on"),
        ("remote_apply", "remote_apply"),
    ] {
        let Some((server, gateway)) = hub_with(&format!("synchronous_commit = {at_start}")) else {
            return;
        };
        server.sql(
            "ALTER TABLE PSAPMSGPUBHDR ADD COLUMN SETTING TEXT;
             ALTER TABLE PSAPMSGPUBHDR
             ALTER SETTING SET DEFAULT current_setting('synchronous_commit')",
        );
        change_setting(&server, "synchronous_commit", "off");

        gateway.post(JOB, "<a/>").accepted();
        let sql = "SELECT SETTING FROM PSAPMSGPUBHDR WHERE SETTING IS NOT NULL";
        assert_eq!(server.sql(sql), [expected]);
    }
}

#[test]
fn other_gateways_are_notified_after_the_commit() {
    let Some((server, gateway)) = hub_with("log_statement = all\nlog_line_prefix = '%p '") else {
        return;
    };
    gateway.monitor("pause queue WORK").ok();
    wait_for("it notifies", || server.log().contains("NOTIFY psigw"));

    let log = server.log();
    let mut last_by_backend = HashMap::new();
    for (backend, statement) in log.lines().filter_map(|line| line.split_once(" LOG:")) {
        let previous = last_by_backend.insert(backend, statement.trim());
        if statement.contains("NOTIFY") {
            assert_eq!(previous, Some("statement: COMMIT"));
        }
    }
}

#[test]
fn a_message_that_postgres_refuses_fails_alone() {
    let Some(database) = Database::create() else {
        return;
    };
    let gateway = Gateway::start(&hub_config(&[]), Store::Database(database));
    gateway.sql("ALTER TABLE PSAPMSGPUBHDR ADD CHECK (PUBLISHER <> 'BAD')");

    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                for _ in 0..20 {
                    gateway.post(JOB, "<a/>").accepted();
                }
            });
        }
        for _ in 0..10 {
            let reply = gateway.post(&format!("{JOB} | OrigUser: BAD"), "<a/>");
            reply.refused("too-large");
        }
    });

    let stored = gateway.sql("SELECT COUNT(*), MAX(QUEUESEQID) FROM PSAPMSGPUBHDR");
    assert_eq!(stored, ["120|120"]);
    gateway.assert_books_balance();
}

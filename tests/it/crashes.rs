//! An acknowledged message is never lost: kills, freezes, a database that goes away, and a full disk.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use crate::engine::{CONTRACTS, JOB, assert_books_balance, hub};
use crate::rig::*;

const LANES: usize = 6;

/// Senders, one for each lane, that send a message again and again until it is acknowledged.
#[derive(Default)]
struct Crowd {
    ports: [AtomicU16; 3],
    acknowledged: [AtomicUsize; LANES],
    is_over: AtomicBool,
}

impl Crowd {
    fn send(&self, lane: usize, gateways: usize) {
        let mut random = fastrand::Rng::with_seed(lane as u64);
        while !self.is_over.load(SeqCst) {
            let number = self.acknowledged[lane].load(SeqCst);
            let headers = format!("{JOB} | SubQueue: {lane} | ExternalMessageID: {lane}-{number}");
            match call(
                self.ports[random.usize(..gateways)].load(SeqCst),
                &format!("POST {HTTP}"),
                &headers,
                format!("{lane} {number}"),
            ) {
                Ok(reply) if reply.text().contains(ACK) => {
                    self.acknowledged[lane].fetch_add(1, SeqCst);
                }
                Ok(reply) => drop(reply.refused("busy")),
                Err(_) => {}
            }
            std::thread::sleep(Duration::from_millis(8));
        }
    }

    fn wait_for_more(&self, count: usize) {
        let total = || {
            self.acknowledged
                .iter()
                .map(|count| count.load(SeqCst))
                .sum::<usize>()
        };
        let goal = total() + count;
        wait_for("more is acknowledged", || total() >= goal);
    }

    fn during(&self, gateways: &mut [Gateway], trouble: impl FnOnce(&mut [Gateway])) {
        struct Ends<'a>(&'a AtomicBool);
        impl Drop for Ends<'_> {
            fn drop(&mut self) {
                self.0.store(true, SeqCst);
            }
        }
        gateways
            .iter()
            .zip(&self.ports)
            .for_each(|(gateway, port)| port.store(gateway.port, SeqCst));
        let count = gateways.len();
        std::thread::scope(|scope| {
            let _even_on_a_panic = Ends(&self.is_over);
            (0..LANES).for_each(|lane| drop(scope.spawn(move || self.send(lane, count))));
            trouble(gateways);
        });
    }

    /// Returns how many repeats came after a later message of their lane.
    fn assert_all_arrived_in_order(&self, gateway: &Gateway, receiver: &Receiver) -> usize {
        gateway.wait_for_rows("SELECT COUNT(*) FROM PSIGW_LANE", &["0"]);
        let (mut next, mut late, mut ids) = ([0; LANES], 0, HashMap::new());
        for request in receiver.requests() {
            let text = request.text();
            let (lane, number): (usize, usize) = text
                .split_once(' ')
                .map(|(lane, number)| (lane.parse().unwrap(), number.parse().unwrap()))
                .unwrap();
            assert!(number <= next[lane], "{text} overtook {}", next[lane]);
            late += usize::from(number + 1 < next[lane]);
            next[lane] = next[lane].max(number + 1);
            let id = request.header("TransactionID").unwrap().to_owned();
            assert_eq!(
                *ids.entry(text).or_insert(id.clone()),
                id,
                "a repeat has the first one's id"
            );
        }
        // The last message of a lane may have been stored without its acknowledgement arriving.
        next.iter()
            .zip(&self.acknowledged)
            .for_each(|(arrived, acknowledged)| {
                assert!((0..=1).contains(&(*arrived as i64 - acknowledged.load(SeqCst) as i64)))
            });
        assert_eq!(gateway.sql(CONTRACTS), vec!["DONE"; next.iter().sum()]);
        assert_books_balance(gateway);
        late
    }
}

#[test]
fn kills_under_load_lose_nothing_and_keep_every_lane_in_order() {
    let (receiver, crowd, mut random) = (
        Receiver::new(),
        Crowd::default(),
        fastrand::Rng::with_seed(11),
    );
    let mut gateways = [Gateway::start(
        &hub(&[("A", &receiver.url)], ""),
        Store::Sqlite,
    )];
    crowd.during(&mut gateways, |gateways| {
        for _ in 0..12 {
            crowd.wait_for_more(random.usize(1..80));
            std::thread::sleep(Duration::from_micros(random.u64(..9000)));
            gateways[0].crash_and_restart();
            crowd.ports[0].store(gateways[0].port, SeqCst);
        }
    });
    assert_eq!(
        crowd.assert_all_arrived_in_order(&gateways[0], &receiver),
        0
    );
}

#[test]
fn three_gateways_outlive_kills_freezes_and_a_database_crash() {
    let Some(server) = Postgres::start().map(Arc::new) else {
        return;
    };
    let (receiver, crowd, mut random) = (
        Receiver::new(),
        Crowd::default(),
        fastrand::Rng::with_seed(12),
    );
    let config = hub(&[("A", &receiver.url)], "").replace("max_retries = 2", "max_retries = 100");
    // All three find the database empty.
    let mut gateways = std::thread::scope(|scope| {
        [(); 3]
            .map(|()| scope.spawn(|| Gateway::start(&config, Store::Postgres(server.clone()))))
            .map(|start| start.join().unwrap())
    });
    gateways[0].wait_for_rows("SELECT COUNT(*) FROM PSAPMSGDOMSTAT", &["3"]);
    let troubles = ["kill", "freeze", "kill", "database", "freeze", "kill"];
    crowd.during(&mut gateways, |gateways| {
        for trouble in troubles {
            crowd.wait_for_more(random.usize(20..90));
            let victim = random.usize(..3);
            match trouble {
                "kill" => gateways[victim].crash_and_restart(),
                "freeze" => {
                    let row = format!(
                        "SELECT COUNT(*) FROM PSAPMSGDOMSTAT WHERE APPSERVER_PATH LIKE '%:{}%'",
                        gateways[victim].port
                    );
                    signal(gateways[victim].process.id(), "STOP");
                    wait_for("the others give it up", || server.sql(&row) == ["0"]);
                    signal(gateways[victim].process.id(), "CONT");
                }
                _ => {
                    server.control("stop");
                    gateways[0].post(JOB, "x").refused("busy");
                    assert_has(
                        &gateways[0].monitor("health").failed(),
                        &[
                            "The store cannot be written",
                            "PostgreSQL cannot be reached",
                        ],
                    );
                    server.control("start");
                }
            }
            crowd.ports[victim].store(gateways[victim].port, SeqCst);
        }
        crowd.wait_for_more(30);
    });
    // Each freeze can make one late repeat in each lane.
    assert!(crowd.assert_all_arrived_in_order(&gateways[0], &receiver) <= 2 * LANES);
    gateways[1].monitor("pause node A").ok();
    let id = gateways[2].post(JOB, "0 0").accepted();
    assert_has(
        &gateways[0].monitor(&format!("why {id}")).ok(),
        &["the node A is paused"],
    );
}

#[test]
fn a_frozen_gateway_that_wakes_cannot_overwrite_newer_state() {
    let Some(server) = Postgres::start().map(Arc::new) else {
        return;
    };
    let (calls, gate) = (AtomicUsize::new(0), Arc::new(std::sync::Barrier::new(2)));
    let held = gate.clone();
    let receiver = Receiver::answering(move |_| {
        if calls.fetch_add(1, SeqCst) == 0 {
            (held.wait(), (500, "stale".into())).1
        } else {
            (200, String::new())
        }
    });
    let start = || {
        Gateway::start(
            &hub(&[("A", &receiver.url)], ""),
            Store::Postgres(server.clone()),
        )
    };
    let frozen = start();
    frozen.post(JOB, "1").accepted();
    receiver.wait_for(1);
    signal(frozen.process.id(), "STOP");
    let other = start();
    other.wait_for_rows(CONTRACTS, &["DONE"]);
    gate.wait();
    signal(frozen.process.id(), "CONT");
    wait_for("it has the stale answer", || frozen.log().contains("stale"));
    frozen.post(JOB, "2").accepted();
    other.wait_for_rows(CONTRACTS, &["DONE", "DONE"]);
    assert_eq!(other.sql("SELECT COUNT(*) FROM PSIBERR"), ["0"]);
}

#[test]
fn a_full_disk_gives_busy_and_never_an_acknowledgement() {
    let mut gateway = Gateway::with(
        &hub(&[], ""),
        Store::Sqlite,
        &[],
        "test -e roomy || ulimit -f 3000; exec psigw",
    );
    let mut random = fastrand::Rng::with_seed(1);
    let mut send = |gateway: &Gateway| {
        gateway.post(
            JOB,
            format!(
                "<a>{}</a>",
                (0..50_000)
                    .map(|_| random.alphanumeric())
                    .collect::<String>()
            ),
        )
    };
    let replies: Vec<_> = (0..120).map(|_| send(&gateway)).collect();
    assert_has(
        &(replies[119].refused("busy") + &replies[119].text()),
        &["not acknowledged", "<StatusCode>10</StatusCode>"],
    );
    std::fs::write(gateway.folder().join("roomy"), "").unwrap();
    gateway.crash_and_restart();
    let acknowledged: BTreeSet<_> = replies
        .iter()
        .filter(|reply| reply.text().contains(ACK))
        .map(Message::accepted)
        .collect();
    assert!(!acknowledged.is_empty());
    assert_eq!(
        acknowledged,
        gateway
            .sql("SELECT IBTRANSACTIONID FROM PSAPMSGPUBDATA")
            .into_iter()
            .collect()
    );
    send(&gateway).accepted();
}

#[test]
fn a_store_that_is_not_ours_to_use_is_refused_and_left_alone() {
    let mut gateway = Gateway::start(&hub(&[("A", "http://127.0.0.1:9/")], ""), Store::Sqlite);
    let folder = gateway.folder().to_owned();
    let serve = |store: &str| {
        psigw(
            &folder,
            &format!(
                "serve --config psigw.toml --listen 127.0.0.1:0 --admin 127.0.0.1:0 --store {store}"
            ),
            "",
        )
        .failed()
    };
    assert_eq!(
        ["psigw.db", "psigw.db-wal"].map(|name| folder
            .join(name)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777),
        [0o600; 2]
    );
    assert_has(&serve("psigw.db"), &["another psigw is using it"]);
    assert_has(&serve("none"), &["JOB.v1 (OA) to A"]);
    assert_has(&serve("psigw.toml"), &["not a database"]);
    assert!(!serve("postgres://me:hunter2@127.0.0.1:9/x").contains("hunter2"));
    gateway.kill();
    rusqlite::Connection::open(folder.join("psigw.db"))
        .unwrap()
        .execute("UPDATE PSIGW_FORMAT SET VERSION = 99", [])
        .unwrap();
    assert_has(&serve("psigw.db"), &["format 99, from a newer psigw"]);
    rusqlite::Connection::open(folder.join("other.db"))
        .unwrap()
        .execute("CREATE TABLE notes (text)", [])
        .unwrap();
    let before = std::fs::read(folder.join("other.db")).unwrap();
    assert_has(&serve("other.db"), &["another program's"]);
    assert_eq!(before, std::fs::read(folder.join("other.db")).unwrap());
}

#[test]
fn postgres_is_reached_over_tls_and_its_certificate_is_checked() {
    let Some(server) = Postgres::start().map(Arc::new) else {
        return;
    };
    let (own, other) = (identity(), identity());
    [
        ("server.crt", own.0.as_str()),
        ("server.key", &own.1),
        ("pg_hba.conf", "hostssl all all 127.0.0.1/32 trust"),
    ]
    .iter()
    .for_each(|(name, text)| server.add_file(name, text));
    server.configure("ssl = on");
    server.control("restart");
    let files = [
        ("own.pem", own.0.as_bytes()),
        ("other.pem", other.0.as_bytes()),
    ];
    let url = |roots: &str| format!("{}?sslmode=verify-full&sslrootcert={roots}", server.url);
    let gateway = Gateway::with(
        &hub(&[], ""),
        Store::Postgres(server.clone()),
        &files,
        &format!("exec psigw --store '{}'", url("own.pem")),
    );
    gateway.post(JOB, "<a/>").accepted();
    let mut by_variables = std::process::Command::new(BINARY);
    by_variables.args([
        "serve",
        "--listen=127.0.0.1:0",
        "--admin=127.0.0.1:0",
        "--store",
        &server.url,
    ]);
    by_variables
        .env("PGSSLMODE", "verify-full")
        .env("PGSSLROOTCERT", gateway.folder().join("other.pem"));
    assert_has(&run(&mut by_variables, b"").failed(), &["certificate"]);
    assert_has(
        &psigw(
            gateway.folder(),
            &format!(
                "serve --listen 127.0.0.1:0 --admin 127.0.0.1:0 --store {}",
                url("other.pem")
            ),
            "",
        )
        .failed(),
        &["certificate"],
    );
}

#[test]
fn a_message_that_postgres_refuses_fails_alone() {
    let Some(server) = Postgres::start().map(Arc::new) else {
        return;
    };
    let gateway = Gateway::start(&hub(&[], ""), Store::Postgres(server.clone()));
    server.sql("ALTER TABLE PSAPMSGPUBHDR ADD CHECK (PUBLISHER <> 'BAD')");
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| (0..20).for_each(|_| drop(gateway.post(JOB, "<a/>").accepted())));
        }
        (0..10).for_each(|_| {
            drop(
                gateway
                    .post(&format!("{JOB} | OrigUser: BAD"), "<a/>")
                    .refused("too-large"),
            )
        });
    });
    assert_eq!(
        gateway.sql("SELECT COUNT(*), MAX(QUEUESEQID) FROM PSAPMSGPUBHDR"),
        ["120|120"]
    );
    assert_books_balance(&gateway);
}

#[test]
fn postgres_is_found_behind_a_silent_host_and_takes_a_large_body_over_a_slow_link() {
    let Some(server) = Postgres::start().map(Arc::new) else {
        return;
    };
    let [silent, slow] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let address = server.url.split(['@', '/']).nth(3).unwrap().to_owned();
    let hosts = format!(
        "{},{}",
        silent.local_addr().unwrap(),
        slow.local_addr().unwrap()
    );
    let url = server.url.replace(&address, &hosts) + "?connect_timeout=1";
    std::thread::spawn(move || {
        for mut near in slow.incoming().flatten() {
            let mut far = TcpStream::connect(&address).unwrap();
            let (mut from, mut to) = (far.try_clone().unwrap(), near.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            // After its first megabyte it stalls, for longer than a frozen gateway is given.
            std::thread::spawn(move || {
                let count = std::io::copy(&mut (&near).take(1 << 20), &mut far)?;
                std::thread::sleep(Duration::from_secs(if count == 1 << 20 { 5 } else { 0 }));
                std::io::copy(&mut near, &mut far)
            });
        }
    });
    let gateway = Gateway::with(
        &hub(&[], ""),
        Store::Postgres(server),
        &[],
        &format!("exec psigw --store '{url}'"),
    );
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = (0..4 << 20).map(|_| random.alphanumeric()).collect();
    gateway.post(JOB, format!("<a>{noise}</a>")).accepted();
}

#[test]
fn a_forgotten_config_leaves_a_hubs_backlog_alone() {
    let mut gateway = Gateway::start(
        &hub(&[("A", &format!("http://127.0.0.1:{}/", free_port()))], ""),
        Store::Sqlite,
    );
    gateway.post(JOB, "<a/>").accepted();
    gateway.wait_for_rows(CONTRACTS, &["RETRY"]);
    gateway.stop("TERM");
    for flags in ["", " --learn"] {
        let refused = psigw(
            gateway.folder(),
            &format!("serve --listen 127.0.0.1:0 --admin 127.0.0.1:0{flags}"),
            "",
        );
        assert_has(&refused.failed(), &["unfinished JOB messages", "--config"]);
    }
    assert_eq!(gateway.sql(CONTRACTS), ["RETRY"]);
}

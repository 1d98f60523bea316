//! An acknowledged message is never lost: kills, freezes, a database that goes away, and a full
//! disk.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use crate::rig::*;
use crate::store::noise;

const LANES: usize = 6;

/// Senders, one for each lane, that send a message again and again until it is acknowledged.
#[derive(Default)]
struct Senders {
    /// Of each gateway. A restart changes it.
    ports: [AtomicU16; 3],
    acknowledged: [AtomicUsize; LANES],
    is_over: AtomicBool,
}

/// Ends the senders when it is dropped, so that a failed test does not hang.
struct StopSending<'a>(&'a Senders);

impl Drop for StopSending<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
    }
}

impl Senders {
    /// Sends to the gateways for as long as `trouble` runs.
    fn during(&self, gateways: &mut [Gateway], trouble: impl FnOnce(&mut [Gateway])) {
        self.follow(gateways);
        let count = gateways.len();

        std::thread::scope(|scope| {
            let _stop = StopSending(self);
            for lane in 0..LANES {
                scope.spawn(move || self.send(lane, count));
            }
            trouble(gateways);
        });
    }

    /// Takes up the gateways' present ports.
    fn follow(&self, gateways: &[Gateway]) {
        for (gateway, port) in gateways.iter().zip(&self.ports) {
            port.store(gateway.port, SeqCst);
        }
    }

    fn send(&self, lane: usize, gateways: usize) {
        let mut random = fastrand::Rng::with_seed(lane as u64);
        while !self.is_over.load(SeqCst) {
            let number = self.acknowledged[lane].load(SeqCst);
            let port = self.ports[random.usize(..gateways)].load(SeqCst);
            let headers = format!("{JOB} | SubQueue: {lane} | ExternalMessageID: {lane}-{number}");
            let body = format!("{lane} {number}");

            // A gateway that has been killed gives no reply at all.
            if let Ok(reply) = call(port, &format!("POST {HTTP}"), &headers, body) {
                if reply.text().contains(ACK) {
                    self.acknowledged[lane].fetch_add(1, SeqCst);
                } else {
                    reply.refused("busy");
                }
            }
            std::thread::sleep(Duration::from_millis(8));
        }
    }

    fn total_acknowledged(&self) -> usize {
        let counts = self.acknowledged.iter().map(|count| count.load(SeqCst));
        counts.sum()
    }

    fn wait_for_more(&self, count: usize) {
        let goal = self.total_acknowledged() + count;
        wait_for("more is acknowledged", || self.total_acknowledged() >= goal);
    }

    /// Returns how many repeats came after a later message of their lane.
    fn assert_all_arrived_in_order(&self, gateway: &Gateway, receiver: &Receiver) -> usize {
        gateway.wait_for_rows("SELECT COUNT(*) FROM PSIGW_LANE", &["0"]);

        let mut arrived = [0; LANES];
        let mut late_repeats = 0;
        let mut first_ids = HashMap::new();
        for request in receiver.requests() {
            let text = request.text();
            let (lane, number) = text.split_once(' ').unwrap();
            let next = &mut arrived[lane.parse::<usize>().unwrap()];
            let number: usize = number.parse().unwrap();

            assert!(number <= *next, "{text} overtook {next}");
            if number + 1 < *next {
                late_repeats += 1;
            }
            *next = (number + 1).max(*next);

            let id = request.header("TransactionID").unwrap().to_owned();
            let first_id = first_ids.entry(text).or_insert(id.clone());
            assert_eq!(*first_id, id, "a repeat has the first one's id");
        }

        // The last message of a lane may have been stored without its acknowledgement arriving.
        for (arrived, acknowledged) in arrived.iter().zip(&self.acknowledged) {
            let acknowledged = acknowledged.load(SeqCst);
            assert!((acknowledged..=acknowledged + 1).contains(arrived));
        }
        assert_eq!(gateway.sql(CONTRACTS), vec!["DONE"; arrived.iter().sum()]);
        gateway.assert_books_balance();
        late_repeats
    }
}

#[test]
fn kills_under_load_lose_nothing_and_keep_every_lane_in_order() {
    let receiver = Receiver::new();
    let senders = Senders::default();
    let mut random = fastrand::Rng::with_seed(11);
    let config = hub_config(&[("A", &receiver.url)]);
    let mut gateways = [Gateway::start(&config, Store::Sqlite)];

    senders.during(&mut gateways, |gateways| {
        for _ in 0..12 {
            senders.wait_for_more(random.usize(1..80));
            std::thread::sleep(Duration::from_micros(random.u64(..9000)));
            gateways[0].crash_and_restart();
            senders.follow(gateways);
        }
    });

    let late_repeats = senders.assert_all_arrived_in_order(&gateways[0], &receiver);
    assert_eq!(late_repeats, 0);
}

enum Trouble {
    Kill,
    Freeze,
    DatabaseCrash,
}

/// Stops a gateway's process until the others have given it up.
fn freeze(gateway: &Gateway, server: &Postgres) {
    let own_row = format!(
        "SELECT COUNT(*) FROM PSAPMSGDOMSTAT WHERE APPSERVER_PATH LIKE '%:{}%'",
        gateway.port
    );
    signal(gateway.process.id(), "STOP");
    wait_for("the others give it up", || server.sql(&own_row) == ["0"]);
    signal(gateway.process.id(), "CONT");
}

fn crash_database(server: &Postgres, witness: &Gateway) {
    server.control("stop");
    witness.post(JOB, "x").refused("busy");
    assert_has(
        &witness.monitor("health").failed(),
        &[
            "The store cannot be written",
            "PostgreSQL cannot be reached",
        ],
    );
    server.control("start");
}

#[test]
fn three_gateways_outlive_kills_freezes_and_a_database_crash() {
    use Trouble::{DatabaseCrash, Freeze, Kill};

    let Some(server) = Postgres::start().map(Arc::new) else {
        return;
    };
    let receiver = Receiver::new();
    let senders = Senders::default();
    let mut random = fastrand::Rng::with_seed(12);
    let config = hub_config(&[("A", &receiver.url)]).set("delivery.max_retries", 100);

    // All three find the database empty.
    let start = || Gateway::start(&config, Store::Postgres(server.clone()));
    let mut gateways = std::thread::scope(|scope| {
        let starting = [(); 3].map(|()| scope.spawn(start));
        starting.map(|thread| thread.join().unwrap())
    });
    gateways[0].wait_for_rows("SELECT COUNT(*) FROM PSAPMSGDOMSTAT", &["3"]);

    senders.during(&mut gateways, |gateways| {
        for trouble in [Kill, Freeze, Kill, DatabaseCrash, Freeze, Kill] {
            senders.wait_for_more(random.usize(20..90));
            let victim = random.usize(..3);
            match trouble {
                Kill => gateways[victim].crash_and_restart(),
                Freeze => freeze(&gateways[victim], &server),
                DatabaseCrash => crash_database(&server, &gateways[0]),
            }
            senders.follow(gateways);
        }
        senders.wait_for_more(30);
    });

    // Each freeze can make one late repeat in each lane.
    let late_repeats = senders.assert_all_arrived_in_order(&gateways[0], &receiver);
    assert!(late_repeats <= 2 * LANES);

    // After all that, they still share one state.
    gateways[1].monitor("pause node A").ok();
    let id = gateways[2].post(JOB, "0 0").accepted();
    let why = gateways[0].monitor(&format!("why {id}")).ok();
    assert_has(&why, &["the node A is paused"]);
}

#[test]
fn a_frozen_gateway_that_wakes_cannot_overwrite_newer_state() {
    let Some(server) = Postgres::start().map(Arc::new) else {
        return;
    };
    let calls = AtomicUsize::new(0);
    let gate = Arc::new(Barrier::new(2));
    let receivers_gate = gate.clone();
    let receiver = Receiver::replying(move |_| {
        if calls.fetch_add(1, SeqCst) > 0 {
            return Answer::status(200);
        }
        receivers_gate.wait();
        Answer::status(500).body("stale")
    });
    let config = hub_config(&[("A", &receiver.url)]);

    let frozen = Gateway::start(&config, Store::Postgres(server.clone()));
    frozen.post(JOB, "1").accepted();
    receiver.wait_for(1);
    signal(frozen.process.id(), "STOP");

    let other = Gateway::start(&config, Store::Postgres(server));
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
    let shell = "test -e roomy || ulimit -f 3000; exec psigw";
    let mut gateway = Gateway::with(&hub_config(&[]), Store::Sqlite, &[], shell);
    let mut random = fastrand::Rng::with_seed(1);

    let replies: Vec<_> = (0..120)
        .map(|_| gateway.post(JOB, noise(50_000, &mut random)))
        .collect();
    let last = replies.last().unwrap();
    assert_has(
        &(last.refused("busy") + &last.text()),
        &["not acknowledged", "<StatusCode>10</StatusCode>"],
    );

    std::fs::write(gateway.folder().join("roomy"), "").unwrap();
    gateway.crash_and_restart();

    let acknowledged: BTreeSet<_> = replies
        .iter()
        .filter(|reply| reply.text().contains(ACK))
        .map(Message::accepted)
        .collect();
    let stored = gateway.sql("SELECT IBTRANSACTIONID FROM PSAPMSGPUBDATA");
    assert!(!acknowledged.is_empty());
    assert_eq!(acknowledged, BTreeSet::from_iter(stored));
    gateway.post(JOB, noise(50_000, &mut random)).accepted();
}

#[test]
fn a_forgotten_config_leaves_a_hubs_backlog_alone() {
    let closed = format!("http://127.0.0.1:{}/", free_port());
    let mut gateway = Gateway::start(&hub_config(&[("A", &closed)]), Store::Sqlite);
    gateway.post(JOB, "<a/>").accepted();
    gateway.wait_for_rows(CONTRACTS, &["RETRY"]);
    gateway.stop("TERM");

    for flags in ["", " --learn"] {
        let line = format!("serve --listen 127.0.0.1:0 --admin 127.0.0.1:0{flags}");
        let refusal = psigw(gateway.folder(), &line, "").failed();
        assert_has(&refusal, &["unfinished JOB messages", "--config"]);
    }
    assert_eq!(gateway.sql(CONTRACTS), ["RETRY"]);
}

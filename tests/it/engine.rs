//! One suite for the store and the dispatchers, run on SQLite and on PostgreSQL.

use std::sync::{Arc, Barrier};

use serde_json::json;

use crate::rig::*;

macro_rules! on_both {
    ($($test:ident)+) => {
        mod on_sqlite {
            $(#[test] fn $test() { super::$test(super::Store::Sqlite) })+
        }
        mod on_postgres {
            $(#[test] fn $test() { super::Postgres::start().into_iter().for_each(|server| super::$test(super::Store::Postgres(server.into()))) })+
        }
    };
}

on_both! {
    an_error_blocks_only_its_lane_until_it_is_edited_and_resubmitted
    every_pause_survives_a_crash_and_needs_no_resubmit
    retries_are_counted_and_an_outage_is_not
    a_repeat_is_known_across_a_restart_and_a_changed_one_is_refused
    segments_wait_on_hold_for_each_other
    unordered_queues_and_other_targets_pass_a_slow_delivery
    archiving_takes_only_what_is_finished
    synchronous_calls_are_logged_at_their_level
    the_definitions_are_tables_and_the_manuals_sql_runs
}

pub const JOB: &str = "From: SRC | OperationName: JOB.v1";
pub const CONTRACTS: &str = "SELECT STATUSSTRING FROM PSAPMSGPUBCON ORDER BY SUBNODE, QUEUESEQID";

/// SRC sends JOB, which goes to each target, through the queue WORK.
pub fn hub(targets: &[(&str, &str)], more: &str) -> String {
    let nodes = targets.iter().map(|(name, url)| {
        format!(
            "[[node]]\nname = '{name}'\nurl = '{url}'\n{}",
            transactions(&[&format!("{name} JOB.v1 OA")])
        )
    });
    let start = "[delivery]\nretry_delay = '20ms'\nmax_retries = 2\nlease = '2s'\n[[node]]\nname = 'SRC'\n[[operation]]\nname = 'JOB'\nqueue = 'WORK'\n";
    format!(
        "{start}{}{}[[queue]]\nname = 'WORK'\n{more}\n",
        transactions(&["SRC JOB.v1 IA"]),
        nodes.collect::<String>()
    )
}

fn contract(gateway: &Gateway, instance: &str, node: &str) -> String {
    gateway
        .sql(&format!(
            "SELECT IBTRANSACTIONID FROM PSAPMSGPUBCON WHERE IBPUBTRANSACTID = '{instance}' AND SUBNODE = '{node}'"
        ))
        .remove(0)
}

/// The counts that `health` reads must equal the rows, and only unfinished work may have a lane.
#[track_caller]
pub fn assert_books_balance(gateway: &Gateway) {
    let tables = [
        ("PSAPMSGPUBHDR", "PUBSTATUS"),
        ("PSAPMSGPUBCON", "PUBCONSTATUS"),
        ("PSAPMSGSUBCON", "SUBCONSTATUS"),
    ];
    for (kind, (table, status)) in tables.into_iter().enumerate() {
        let counted = gateway.sql(&format!(
            "SELECT STATUS, SUM(ITEMS) FROM PSIGW_COUNT WHERE KIND = {kind} AND ITEMS <> 0 GROUP BY 1 ORDER BY 1"
        ));
        assert_eq!(
            counted,
            gateway.sql(&format!(
                "SELECT {status}, COUNT(*) FROM {table} GROUP BY 1 ORDER BY 1"
            )),
            "{table}"
        );
        let lanes = gateway.sql(&format!(
            "SELECT DISTINCT LANE FROM PSIGW_LANE WHERE KIND = {kind} ORDER BY 1"
        ));
        assert_eq!(
            lanes,
            gateway.sql(&format!(
                "SELECT DISTINCT PSIGW_LANE FROM {table} WHERE {status} NOT IN (4, 8) ORDER BY 1"
            )),
            "{table}"
        );
    }
}

fn an_error_blocks_only_its_lane_until_it_is_edited_and_resubmitted(store: Store) {
    let (a, b) = (
        Receiver::answering(|body| {
            if body.contains("bad") {
                (400, "=no such\0 employee".into())
            } else {
                (200, String::new())
            }
        }),
        Receiver::new(),
    );
    let gateway = Gateway::start(
        &hub(&[("A", &a.url), ("B", &b.url)], "partition_by = ['ID']"),
        store,
    );
    let bodies = [
        "<j><ID>=1</ID>bad</j>",
        "<j><ID>=1</ID>next</j>",
        "<j><ID>2</ID></j>",
        "<j><ID>=1</ID>held</j>",
    ];
    let ids = bodies.map(|body| gateway.post(JOB, body).accepted());
    gateway.wait_for_rows(
        CONTRACTS,
        &[
            "ERROR", "NEW", "DONE", "NEW", "DONE", "DONE", "DONE", "DONE",
        ],
    );
    let [first, second, _, fourth] = ids.each_ref().map(|id| contract(&gateway, id, "A"));
    assert_has(
        &gateway.monitor(&format!("why {}", ids[1])).ok(),
        &[
            &first,
            "no such employee",
            "outward",
            &format!("psigw monitor resubmit {first}"),
        ],
    );
    assert_has(
        &gateway.monitor("health").failed(),
        &[&first, "JOB        to A  1       0        2"],
    );
    assert_has(
        &gateway.monitor("list --status Error --csv").ok(),
        &["\"id\",\"kind\"", "\"'=1\""],
    );
    assert_has(
        &gateway.monitor(&format!("resubmit {}", ids[0])).failed(),
        &["is Done", &first],
    );
    assert_has(
        &gateway.monitor(&format!("resubmit {second}")).failed(),
        &["is New", "Error, Timeout, Edited, Cancelled"],
    );
    assert_books_balance(&gateway);

    gateway.monitor(&format!("hold {fourth} --by ANA")).ok();
    gateway
        .command(
            &format!("monitor edit {first} --body - --by OPERATOR1"),
            "<j>good</j>",
        )
        .ok();
    gateway.monitor("resubmit --status Edited --node A").ok();
    gateway.wait_for_rows(
        CONTRACTS,
        &[
            "DONE", "DONE", "DONE", "HOLD", "DONE", "DONE", "DONE", "DONE",
        ],
    );
    assert_has(
        &gateway.monitor(&format!("why {fourth}")).ok(),
        &["Hold by ANA", "monitor release"],
    );
    assert_eq!(a.bodies()[2..], ["<j>good</j>", bodies[1]]);
    for (flags, body) in [
        (first.clone(), "<j>good</j>"),
        (format!("{first} --original"), bodies[0]),
        (contract(&gateway, &ids[0], "B"), bodies[0]),
    ] {
        assert_eq!(gateway.monitor(&format!("body {flags}")).ok(), body);
    }
    gateway.monitor(&format!("cancel {fourth}")).ok();
    assert_has(&gateway.monitor("health").ok(), &["Nothing needs a person"]);
    gateway.monitor(&format!("resubmit {fourth}")).ok();
    gateway.wait_for_rows(CONTRACTS, &["DONE"; 8]);
    assert_eq!(
        gateway.sql("SELECT ACTION FROM PSIGW_ACTION ORDER BY ACTIONID"),
        ["hold", "edit", "resubmit", "cancel", "resubmit"]
    );
    assert_books_balance(&gateway);
}

fn every_pause_survives_a_crash_and_needs_no_resubmit(store: Store) {
    let receiver = Receiver::new();
    let mut gateway = Gateway::start(&hub(&[("A", &receiver.url)], ""), store);
    let pauses = [
        (
            "domain",
            "SELECT DISTINCT DOMAIN_STATUS FROM PSAPMSGDOMSTAT",
            "I",
        ),
        ("queue WORK", "SELECT QUEUESTATUS FROM PSQUEUEDEFN", "2"),
        (
            "dispatcher PSBRKDSP",
            "SELECT DISTINCT DISPATCHERNAME FROM PSAPMSGDSPSTAT WHERE STATUSSTRING = 'INACT'",
            "PSBRKDSP",
        ),
        (
            "dispatcher PSPUBDSP",
            "SELECT DISTINCT DISPATCHERNAME FROM PSAPMSGDSPSTAT WHERE STATUSSTRING = 'INACT'",
            "PSPUBDSP",
        ),
        (
            "node A",
            "SELECT COUNT(*) FROM PSAPMSGPUBCON WHERE PUBCONSTATUS = 1",
            "3",
        ),
    ];
    let mut sent = Vec::new();
    for (pause, sql, row) in pauses {
        gateway.monitor(&format!("pause {pause}")).ok();
        let ids = [1, 2, 3].map(|n| {
            gateway
                .post(JOB, sent.push_mut(format!("{pause} {n}")))
                .accepted()
        });
        gateway.crash_and_restart();
        assert_eq!(
            (gateway.sql(sql), receiver.bodies().len()),
            (vec![row.to_owned()], sent.len() - 3),
            "{pause}"
        );
        assert_has(
            &gateway.monitor(&format!("why {}", ids[0])).ok(),
            &["is New", &format!("psigw monitor resume {pause}")],
        );
        gateway.monitor("health").failed();
        gateway.monitor(&format!("resume {pause}")).ok();
        gateway.wait_for_rows(CONTRACTS, &vec!["DONE"; sent.len()]);
    }
    assert_eq!(receiver.bodies(), sent);
    assert_has(
        &gateway.monitor("pause queue work").failed(),
        &["write WORK"],
    );
    assert_books_balance(&gateway);
}

fn retries_are_counted_and_an_outage_is_not(store: Store) {
    let port = free_port();
    let gateway = Gateway::start(
        &hub(&[("A", &format!("http://127.0.0.1:{port}/"))], ""),
        store,
    );
    let id = gateway.post(JOB, "503").accepted();
    gateway.wait_for_rows(
        "SELECT MSGNODENAME, STATUSSTRING, RETRYCOUNT FROM PSNODESDOWN, PSAPMSGPUBCON",
        &["A|RETRY|0"],
    );
    assert_has(&gateway.monitor("health").failed(), &["the node A is down"]);
    let receiver = Receiver::on_port(port, |body| match body.parse() {
        Ok(status) => (status, String::new()),
        Err(_) => (
            200,
            format!(
                "<IBResponse><StatusCode>{}</StatusCode><DefaultMessage>their text</DefaultMessage></IBResponse>",
                &body[1..]
            ),
        ),
    });
    for (body, row) in [
        ("503", "TIME|2"),
        ("0", "TIME|2"),
        ("#10", "TIME|2"),
        ("#20", "ERROR|0"),
        ("302", "ERROR|0"),
        ("#0", "DONE|0"),
    ] {
        let id = if body == "503" {
            id.clone()
        } else {
            gateway.post(JOB, body).accepted()
        };
        gateway.wait_for_rows(
            &format!(
                "SELECT STATUSSTRING, RETRYCOUNT FROM PSAPMSGPUBCON WHERE IBPUBTRANSACTID = '{id}'"
            ),
            &[row],
        );
        let tries: Vec<_> = receiver
            .requests()
            .into_iter()
            .filter(|request| request.text() == body)
            .collect();
        assert!(
            tries.len() == if row.starts_with("TIME") { 3 } else { 1 }
                && tries
                    .iter()
                    .all(|request| request.header("TransactionID") == Some(&id)),
            "{body}"
        );
        gateway.monitor("cancel --all").ok();
    }
    assert_eq!(gateway.sql("SELECT COUNT(*) FROM PSNODESDOWN"), ["0"]);
    assert_books_balance(&gateway);
}

fn a_repeat_is_known_across_a_restart_and_a_changed_one_is_refused(store: Store) {
    let mut gateway = Gateway::start(&hub(&[], ""), store);
    let keyed = format!("{JOB} | ExternalMessageID: batch-7");
    let firsts: Vec<_> = std::thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(|| gateway.post(&keyed, "<a/>").accepted()))
            .map(|sender| sender.join().unwrap())
    })
    .into();
    gateway.crash_and_restart();
    assert_eq!(
        firsts,
        vec![gateway.post(&keyed, packed("<a/>")).accepted(); 8]
    );
    assert_has(
        &gateway.post(&keyed, "<b/>").refused("duplicate"),
        &[&firsts[0], "body is different"],
    );
    assert_eq!(
        gateway.sql("SELECT H.STATUSSTRING, S.STATUSSTRING FROM PSAPMSGPUBHDR H, PSAPMSGSUBCON S"),
        ["DONE|DONE"]
    );
    gateway.monitor("archive").ok();
    assert_ne!(gateway.post(&keyed, "<b/>").accepted(), firsts[0]);
}

fn segments_wait_on_hold_for_each_other(store: Store) {
    let receiver = Receiver::new();
    let gateway = Gateway::start(&hub(&[("A", &receiver.url)], ""), store);
    let send = |number: u8| {
        gateway
            .post(
                &format!(
                    "{JOB} | ExternalMessageID: big | DataChunk: {number} | DataChunkCount: 3"
                ),
                format!("part {number}"),
            )
            .accepted()
    };
    let id = send(3);
    gateway.post(JOB, "later").accepted();
    assert_eq!([send(1), send(1)], [id.as_str(); 2]);
    assert_has(
        &gateway.monitor(&format!("why {id}")).ok(),
        &["Hold with 2 of its 3 segments"],
    );
    send(2);
    let got: Vec<_> = receiver
        .wait_for(4)
        .iter()
        .map(|request| {
            format!(
                "{} {:?}",
                request.text(),
                request
                    .header("DataChunk")
                    .zip(request.header("DataChunkCount"))
            )
        })
        .collect();
    assert_eq!(
        got,
        [
            "part 1 Some((\"1\", \"3\"))",
            "part 2 Some((\"2\", \"3\"))",
            "part 3 Some((\"3\", \"3\"))",
            "later None"
        ]
    );
    gateway
        .post(&format!("{JOB} | DataChunk: 1 | DataChunkCount: 2"), "x")
        .refused("bad-envelope");
}

fn unordered_queues_and_other_targets_pass_a_slow_delivery(store: Store) {
    let gate = Arc::new(Barrier::new(2));
    let held = gate.clone();
    let (a, b) = (
        Receiver::answering(move |body| {
            (
                (body == "slow").then(|| held.wait()).map_or(200, |_| 204),
                String::new(),
            )
        }),
        Receiver::new(),
    );
    let gateway = Gateway::start(
        &hub(&[("A", &a.url), ("B", &b.url)], "ordered = false")
            .replace("lease = '2s'", "lease = '600ms'"),
        store,
    );
    let slow = gateway.post(JOB, "slow").accepted();
    gateway.post(JOB, "quick").accepted();
    gateway.wait_for_rows(CONTRACTS, &["WRKNG", "DONE", "DONE", "DONE"]);
    gateway
        .monitor(&format!("cancel {}", contract(&gateway, &slow, "A")))
        .failed();
    // The lease is renewed several times over, and the delivery is not repeated.
    let mut dues = std::collections::BTreeSet::new();
    wait_for("five renewals", || {
        (
            dues.extend(gateway.sql("SELECT DUE FROM PSIGW_LANE")),
            dues.len() > 5,
        )
            .1
    });
    gate.wait();
    gateway.wait_for_rows(CONTRACTS, &["DONE"; 4]);
    assert_eq!(a.bodies().len(), 2);
}

fn archiving_takes_only_what_is_finished(store: Store) {
    let receiver =
        Receiver::answering(|body| (if body == "bad" { 500 } else { 200 }, String::new()));
    let more = format!(
        "[[queue]]\nname = 'CHAT'\narchive = false\n{}",
        transactions(&["SRC CHAT.v1 IA"])
    );
    let gateway = Gateway::start(&hub(&[("A", &receiver.url)], &more), store);
    let done = gateway.post(JOB, "fine").accepted();
    gateway.post(JOB, "bad").accepted();
    (0..120).for_each(|_| {
        drop(
            gateway
                .post("From: SRC | OperationName: CHAT", "<a/>")
                .accepted(),
        )
    });
    gateway.wait_for_rows(CONTRACTS, &["DONE", "ERROR"]);
    assert_has(&gateway.monitor("archive --after 1h").ok(), &["false: 0\n"]);
    assert_has(&gateway.monitor("archive").ok(), &["false: 121\n"]);
    let sizes = || {
        [
            "PUBHDR", "PUBDATA", "PUBCON", "SUBCON", "ARCHPH", "ARCHPD", "ARCHPC", "ARCHSC",
        ]
        .map(|table| {
            gateway
                .sql(&format!("SELECT COUNT(*) FROM PSAPMSG{table}"))
                .concat()
        })
        .concat()
    };
    assert_eq!(sizes(), "11101110");
    assert_has(
        &gateway.monitor(&format!("show {done}")).ok(),
        &["(archived)", "fine"],
    );
    assert_books_balance(&gateway);
    gateway.monitor("cancel --all").ok();
    gateway.reconfigure(|config| {
        config + "[archive]\nevery = '50ms'\nafter = '0s'\npurge_after = '0s'\n"
    });
    wait_for("the schedule archives and purges", || sizes() == "00000000");
    assert_eq!(gateway.sql("SELECT COUNT(*) FROM PSIBERR"), ["0"]);
}

fn synchronous_calls_are_logged_at_their_level(store: Store) {
    let rows = transactions(&[
        "SRC QUIET.v1 IS",
        "SRC BRIEF.v1 IS log = 'header'",
        "SRC FULL.v1 IS log = 'detail'",
    ]);
    let gateway = Gateway::start(
        &hub(
            &[],
            &format!("{rows}[[stub]]\noperation = 'FULL'\nbody = '<answer/>'"),
        ),
        store,
    );
    let replies = ["QUIET", "BRIEF", "FULL"]
        .map(|name| gateway.post(&format!("From: SRC | OperationName: {name}"), "<question/>"));
    let logged = "SELECT IB_OPERATIONNAME, STATUSSTRING, (SELECT COUNT(*) FROM PSIBLOGDATA D WHERE D.GUID = H.GUID), (SELECT MAX(MESSAGE_NBR) FROM PSIBLOGERR E WHERE E.GUID = H.GUID) FROM PSIBLOGHDR H ORDER BY GUID";
    gateway.wait_for_rows(logged, &["BRIEF|ERROR|0|10001", "FULL|DONE|2|"]);
    assert_has(
        &gateway
            .monitor(&format!(
                "calls {}",
                replies[2].header("TransactionID").unwrap()
            ))
            .ok(),
        &["<question/>", "<answer/>"],
    );
    assert_eq!(
        gateway.api("/api/archive", json!({ "log_retention": "0s" }))["calls_purged"],
        2
    );
    assert!(
        gateway.sql(logged).is_empty() && gateway.sql("SELECT GUID FROM PSIBLOGDATA").is_empty()
    );
}

fn the_definitions_are_tables_and_the_manuals_sql_runs(store: Store) {
    let (a, gone) = (
        Receiver::answering(|_| (500, "no such employee".into())),
        format!("http://127.0.0.1:{}/", free_port()),
    );
    let gateway = Gateway::start(
        &hub(
            &[("A", &a.url), ("B", &gone)],
            &transactions(&["* ASK.v2 IS effective = 2020-02-03"]),
        ),
        store,
    );
    let ids = ["1", "2"].map(|body| gateway.post(JOB, body).accepted());
    gateway.wait_for_rows(
        "SELECT STATUSSTRING FROM PSAPMSGPUBCON WHERE SUBNODE = 'A' ORDER BY QUEUESEQID",
        &["ERROR", "NEW"],
    );
    assert_eq!(
        gateway.sql("SELECT * FROM PSNODETRX WHERE TRXTYPE = 'IS'"),
        ["~~ANY~~|2020-02-03|A|IS|ASK|v2"]
    );
    assert_eq!(gateway.sql("SELECT SENDERNODENAME, RECEIVERNODENAME, RTNGTYPE, LOGMSGDTLFLG FROM PSIBRTNGDEFN WHERE ROUTINGDEFNNAME = 'A_JOB_v1_OA'"), ["PSFT_HR|A|A|2"]);
    assert_eq!(
        gateway.sql("SELECT MSGNODENAME FROM PSMSGNODEDEFN WHERE LOCALDEFAULTFLG = 'Y'"),
        ["PSFT_HR"]
    );
    let manual = std::fs::read_to_string(repository("docs/tables.md")).unwrap();
    let results: Vec<_> = manual
        .split("```sql\n")
        .skip(1)
        .map(|block| gateway.sql(block.split("```").next().unwrap()).join("\n"))
        .collect();
    let first = contract(&gateway, &ids[0], "A");
    assert_has(&results[0], &["JOB|A|1|0|1|"]);
    assert_has(&results[1], &[&first, "Error", "no such employee"]);
    assert_has(&results[2], &["PSPUBDSP|ACT"]);

    gateway.reconfigure(|config| config.replacen("type = 'OA'", "type = 'OA'\nactive = false", 1));
    gateway.wait_for_rows(
        "SELECT MSGNODENAME FROM PSNODETRX WHERE EFF_STATUS = 'I'",
        &["A"],
    );
    gateway.monitor(&format!("resubmit {first}")).ok();
    wait_for("the routing is blamed", || {
        gateway.monitor(&format!("why {first}")).ok().contains(
            "to A is inactive. Set active = true on its transaction. The fault lies inward",
        )
    });
}

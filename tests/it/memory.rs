//! One budget covers the bodies that come in and those that go out.

use std::io::Write;
use std::sync::{Arc, RwLock};

use serde_json::json;

use crate::limits::{begin, limited, memory_in_use, wait_for_memory, xml_of_size};
use crate::rig::*;

const MIB: usize = 1 << 20;

/// A target that has read its requests, and answers them only once `gate` is unlocked.
fn gated(gate: &Arc<RwLock<()>>) -> Receiver {
    let gate = gate.clone();
    Receiver::replying(move |_| {
        drop(gate.read());
        Answer::status(200)
    })
}

/// A hub with 32 MiB of memory, in whose queue each message has a lane to itself.
fn small_hub(targets: &[(&str, &str)]) -> Config {
    hub_config(targets).set("limits.memory", "32MiB").set_in(
        "queue",
        named("WORK"),
        "ordered",
        false,
    )
}

#[test]
fn memory_is_charged_for_bytes_that_arrive_and_never_for_a_declared_length() {
    let gateway = limited(&[("memory", "1MiB")]);
    let _boasters: Vec<_> = (0..20).map(|_| begin(&gateway, 60 * MIB, b"<")).collect();

    wait_for_memory(&gateway, 20);
    gateway.post(PAY, xml_of_size(600_000)).accepted();
}

#[test]
fn a_body_that_does_not_fit_just_now_is_busy_while_a_small_one_is_served() {
    let gateway = limited(&[("memory", "1MiB")]);
    let large = xml_of_size(600_000);
    let holder = begin(&gateway, 900_000, &[b' '; 800_000]);
    wait_for_memory(&gateway, 800_000);

    let busy = gateway.post(PAY, &large);
    assert_has(&busy.refused("busy"), &["limits.memory"]);
    assert_has(&busy.text(), &["<StatusCode>10</StatusCode>"]);
    gateway.post(PAY, packed(&large)).refused("busy");
    gateway.post(PAY, "<small/>").accepted();

    drop(holder);
    wait_for_memory(&gateway, 0);
    gateway.post(PAY, &large).accepted();
}

#[test]
fn large_uploads_that_would_crowd_each_other_out_take_turns() {
    let gateway = limited(&[("memory", "16MiB")]);
    let body = xml_of_size(6 * MIB);

    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let mut upload = begin(&gateway, body.len(), b"");
                // In small pieces, so that all of them grow together.
                for piece in body.as_bytes().chunks(64 * 1024) {
                    upload.get_mut().write_all(piece).unwrap();
                    std::thread::sleep(std::time::Duration::from_millis(1));
                }
                Message::read(&mut upload).unwrap().accepted();
            });
        }
    });
}

#[test]
fn stalled_uploads_keep_nobody_out() {
    let gateway = limited(&[("memory", "16MiB")]);
    let _stalled: Vec<_> = (0..3)
        .map(|_| begin(&gateway, 15 * MIB, &[b' '; 65_536]))
        .collect();
    wait_for_memory(&gateway, 3 * 65_536);

    gateway.post(PAY, "<small/>").accepted();
    gateway.post(PAY, xml_of_size(10 * MIB)).accepted();
}

#[test]
fn an_upload_that_can_never_fit_is_refused_near_its_start() {
    let gateway = limited(&[("memory", "4MiB")]);

    let reply = Message::read(&mut begin(&gateway, 5 * MIB, &[b' '; 100_000])).unwrap();

    assert_has(&reply.refused("too-large"), &["limits.memory"]);
}

#[test]
fn all_targets_of_a_message_share_one_copy() {
    let gate = Arc::new(RwLock::new(()));
    let closed = gate.write().unwrap();
    let receiver = gated(&gate);
    let names: Vec<_> = (0..12).map(|number| format!("T{number}")).collect();
    let targets: Vec<_> = names
        .iter()
        .map(|name| (name.as_str(), receiver.url.as_str()))
        .collect();
    let gateway = Gateway::start(&small_hub(&targets), Store::Sqlite);

    gateway.post(JOB, xml_of_size(6 * MIB)).accepted();

    receiver.wait_for(12);
    wait_for_memory(&gateway, 6 * MIB);
    drop(closed);
    gateway.wait_for_rows(CONTRACTS, &["DONE"; 12]);
    wait_for_memory(&gateway, 0);
}

#[test]
fn slow_targets_take_at_most_half_and_hold_up_no_small_message() {
    let gate = Arc::new(RwLock::new(()));
    let closed = gate.write().unwrap();
    let slow = gated(&gate);
    let quick = Receiver::new();
    let names = ["A", "B", "C", "D", "E", "F"];
    let mut targets = names.map(|name| (name, slow.url.as_str())).to_vec();
    targets.push(("QUICK", &quick.url));
    let gateway = Gateway::start(&small_hub(&targets), Store::Sqlite);

    for name in names.iter().chain(&names) {
        gateway
            .post(&format!("{JOB} | To: {name}"), xml_of_size(4 * MIB))
            .accepted();
    }
    slow.wait_for(3);
    gateway
        .post(&format!("{JOB} | To: QUICK"), "<small/>")
        .accepted();
    quick.wait_for(1);

    assert!(memory_in_use(&gateway) <= 16 * MIB);
    assert_eq!(slow.requests().len(), 3);
    drop(closed);
    gateway.wait_for_rows(CONTRACTS, &["DONE"; 13]);
}

#[test]
fn a_body_that_fits_gets_past_one_that_waits_behind_hung_targets() {
    let gate = Arc::new(RwLock::new(()));
    let _closed = gate.write();
    let (hung, healthy) = (gated(&gate), Receiver::new());
    let names = ["A", "B", "C", "D"];
    let mut targets = names.map(|name| (name, hung.url.as_str())).to_vec();
    targets.push(("E", &healthy.url));
    let gateway = Gateway::start(&small_hub(&targets), Store::Sqlite);

    for name in names {
        gateway
            .post(&format!("{JOB} | To: {name}"), xml_of_size(4 * MIB))
            .accepted();
    }
    hung.wait_for(3);
    gateway
        .post(&format!("{JOB} | To: E"), xml_of_size(MIB))
        .accepted();

    healthy.wait_for(1);
}

#[test]
fn a_body_larger_than_half_of_the_memory_is_still_delivered() {
    let receiver = Receiver::new();
    let gateway = Gateway::start(&small_hub(&[("A", &receiver.url)]), Store::Sqlite);

    gateway.post(JOB, xml_of_size(28 * MIB)).accepted();

    assert_eq!(receiver.wait_for(1)[0].body.len(), 28 * MIB);
}

fn with_reading_stubs() -> Gateway {
    let gateway = limited(&[("memory", "8MiB")]);
    let stubs = [
        json!({ "operation": "BALANCE", "when": { "xpath": "/r/b" }, "body": "<has-b/>" }),
        json!({ "operation": "BALANCE", "when": { "json": { "b": 1 } }, "body": "<json/>" }),
    ];
    for stub in stubs {
        gateway.api("/api/stubs", stub);
    }
    gateway
}

#[test]
fn a_tree_is_charged_by_its_nodes_and_not_by_its_text() {
    let gateway = with_reading_stubs();
    let roomy = format!("<r><b>{}</b></r>", "x".repeat(400_000));
    let crowded = [
        format!("<r>{}<b/></r>", "<a/>".repeat(100_000)),
        format!(
            "<r xmlns='{}'>{}<b/></r>",
            "u".repeat(500),
            "<a/>".repeat(20_000)
        ),
        format!(
            "<data PsNonXml='Yes'>{{\"a\": [{}0], \"b\": 1}}</data>",
            "{},".repeat(100_000)
        ),
    ];

    assert_eq!(gateway.post(BALANCE, roomy).text(), "<has-b/>");
    for body in crowded {
        assert_has(
            &gateway.post(BALANCE, body).refused("too-large"),
            &["limits.memory"],
        );
    }
}

#[test]
fn a_verify_that_cannot_have_its_tree_says_so() {
    let gateway = limited(&[("memory", "8MiB")]);
    gateway
        .post(PAY, format!("<r>{}<b/></r>", "<a/>".repeat(100_000)))
        .accepted();

    let verdict = gateway.api(
        "/api/verify",
        json!({ "operation": "PERSON", "xpath": "//b", "count": 0 }),
    );

    assert_has(
        verdict["explanation"].as_str().unwrap(),
        &["was not read", "limits.memory"],
    );
}

#[test]
fn a_verify_waits_out_a_passing_shortage_of_memory() {
    let gateway = limited(&[("memory", "4MiB")]);
    gateway
        .post(PAY, format!("<r>{}</r>", "<a/>".repeat(10_000)))
        .accepted();
    let holder = begin(&gateway, 4_000_000, &vec![b' '; 3_000_000]);
    wait_for_memory(&gateway, 3_000_000);
    let verify = |within| {
        let expectation =
            json!({ "operation": "PERSON", "xpath": "/r/a", "count": 1, "within": within });
        gateway.api("/api/verify", expectation)
    };

    assert_has(&verify("0s").to_string(), &["was not read"]);
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| verify("60s"));
        assert_eq!(verify("300ms")["ok"], false);
        drop(holder);
        assert_eq!(waiting.join().unwrap()["ok"], true);
    });
}

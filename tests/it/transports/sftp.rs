use std::fs;

use super::*;

fn node(server: &Sshd, path: &str) -> Table {
    named("A").set("url", format!("sftp://hub@127.0.0.1:{}{path}", server.port))
}

fn pinned_node(server: &Sshd) -> Table {
    node(server, "/~/in")
        .set("ssh.key", "id")
        .set("ssh.host_key", server.fingerprint("ed25519"))
}

fn named_by_body() -> Table {
    plain_routing().set("request.file_name", "day/{{ xpath('//ID') }}.xml")
}

fn start(server: &Sshd, node: Table, routing: Table) -> Gateway {
    let files = [("id", &server.client_key()[..])];
    Gateway::with_files(&hub_to(node, routing), Store::Sqlite, &files)
}

#[test]
fn messages_become_whole_files_over_one_connection() {
    let Some(server) = Sshd::start() else { return };
    let gateway = start(&server, pinned_node(&server), plain_routing());
    let large = format!("<a>{}</a>", "é".repeat(300_000));

    let mut expected = Vec::new();
    for lane in 0..12 {
        let id = gateway
            .post(&format!("{JOB} | SubQueue: {lane}"), &large)
            .accepted();
        expected.push(format!("JOB.v1.{id}.xml"));
    }
    gateway.wait_for_rows(UNFINISHED, &["0"]);

    let folder = server.home().join("in");
    assert_eq!(names_in(&folder), expected);
    for name in expected {
        assert!(fs::read_to_string(folder.join(name)).unwrap() == large);
    }
    assert_eq!(server.connections(), 1);
}

#[test]
fn a_password_signs_in_and_any_of_the_servers_keys_may_be_the_pinned_one() {
    let Some(server) = Sshd::start() else { return };
    let folder = server.home().join("absolute");
    let node = node(&server, folder.to_str().unwrap())
        .set("ssh.password", Sshd::PASSWORD)
        .set("ssh.host_key", server.fingerprint("ecdsa"));
    let gateway = start(&server, node, named_by_body());

    gateway.post(JOB, "<ID>7</ID>").accepted();

    gateway.wait_for_rows(UNFINISHED, &["0"]);
    assert_eq!(names_in(&folder.join("day")), ["7.xml"]);
}

#[test]
fn a_wrong_password_is_explained_and_not_shown() {
    let Some(server) = Sshd::start() else { return };
    let node = node(&server, "/~/in")
        .set("ssh.password", "not-the-password")
        .set("ssh.host_key", server.fingerprint("ed25519"));
    let gateway = start(&server, node, plain_routing());

    let id = gateway.post(JOB, "<a/>").accepted();

    let why = why_in(&gateway, &id, "RETRY");
    assert_has(&why, &["does not let hub sign in"]);
    assert!(!(why + &gateway.log()).contains("not-the-password"));
}

#[test]
fn a_missing_or_wrong_pin_sends_nothing_and_shows_the_fingerprint() {
    let Some(server) = Sshd::start() else { return };
    let unpinned = node(&server, "/~/in").set("ssh.key", "id");
    let wrong = (unpinned.clone()).set("ssh.host_key", server.fingerprint("client"));

    for node in [unpinned, wrong] {
        let gateway = start(&server, node, plain_routing());
        let id = gateway.post(JOB, "<a/>").accepted();

        let fingerprint = server.fingerprint("ed25519");
        assert_has(&why_in(&gateway, &id, "RETRY"), &[&fingerprint]);
        assert_has(&gateway.monitor("ping A").failed(), &[&fingerprint]);
    }
    assert_eq!(names_in(&server.home()), [""; 0]);
}

#[test]
fn a_file_that_an_earlier_try_delivered_is_not_doubled() {
    let Some(server) = Sshd::start() else { return };
    let folder = server.home().join("in/day");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("7.xml"), "<ID>7</ID>").unwrap();
    let gateway = start(&server, pinned_node(&server), named_by_body());

    gateway.post(JOB, "<ID>7</ID>").accepted();

    gateway.wait_for_rows(UNFINISHED, &["0"]);
    assert_eq!(names_in(&folder), ["7.xml"]);
}

#[test]
fn another_messages_file_is_not_overwritten() {
    let Some(server) = Sshd::start() else { return };
    let gateway = start(&server, pinned_node(&server), named_by_body());

    gateway.post(JOB, "<a><ID>7</ID>first</a>").accepted();
    let second = gateway.post(JOB, "<a><ID>7</ID>other</a>").accepted();

    assert_has(
        &why_in(&gateway, &second, "ERROR"),
        &["another file named day/7.xml"],
    );
    let kept = fs::read_to_string(server.home().join("in/day/7.xml")).unwrap();
    assert_eq!(kept, "<a><ID>7</ID>first</a>");
}

#[test]
fn a_server_that_stops_in_mid_stream_gets_every_file_once_and_in_order() {
    let Some(server) = Sshd::start() else { return };
    let node = pinned_node(&server).set("rate", 20);
    let gateway = start(&server, node, named_by_body());
    let folder = server.home().join("in/day");
    let expected: Vec<_> = (10..50).map(|number| format!("{number}.xml")).collect();
    gateway.monitor("pause node A").ok();
    for number in 10..50 {
        gateway.post(JOB, format!("<ID>{number}</ID>")).accepted();
    }

    gateway.monitor("resume node A").ok();
    wait_for("some files arrive", || names_in(&folder).len() >= 3);
    server.stop();
    gateway.wait_for_rows("SELECT MSGNODENAME FROM PSNODESDOWN", &["A"]);
    server.start_again();

    gateway.wait_for_rows(UNFINISHED, &["0"]);
    assert_eq!(names_in(&folder), expected);
    let written = |name: &String| folder.join(name).metadata().unwrap().modified().unwrap();
    assert!(expected.iter().map(written).is_sorted());
    assert_eq!(names_in(&server.home().join("in")), ["day"]);
}

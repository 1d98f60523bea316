//! Finding a message by an indexed value, or by its text.

use super::*;

on_both_stores! {
    a_message_is_found_by_each_of_its_values_before_and_after_archiving
    text_is_found_in_any_case_in_large_edited_and_archived_bodies
    pages_of_any_size_give_each_item_once
    a_reindex_follows_the_config
    a_purged_message_leaves_nothing_in_the_index
    every_segment_is_indexed
}

fn a_message_is_found_by_each_of_its_values_before_and_after_archiving(store: Store) {
    let target = Receiver::new();
    let gateway = Gateway::start(&indexed(&[("A", &target.url)]), store);
    publish(&gateway, "<m><EMPLID>K1</EMPLID></m>");
    let headers = format!("{JOB} | ExternalMessageID: Key-7 | SubQueue: LANE9");
    let id = gateway
        .post(
            &headers,
            "<m><EMPLID>K2</EMPLID><b><EMPLID>K42</EMPLID></b></m>",
        )
        .accepted();
    let contract = gateway.contract(&id, "A");
    wait_until_delivered(&gateway);

    for _ in 0..2 {
        for value in ["K2", "k42", "Key-7", "LANE9", "lane9", &id, &contract] {
            assert_eq!(
                found(&gateway, &format!("search={value}")),
                [id.as_str()],
                "{value}"
            );
        }
        assert!(found(&gateway, "search=K4").is_empty());
        gateway.monitor("archive").ok();
    }
}

fn text_is_found_in_any_case_in_large_edited_and_archived_bodies(store: Store) {
    let target = picky();
    let gateway = Gateway::start(&indexed(&[("A", &target.url)]), store);
    let noise: String = std::iter::repeat_with(|| fastrand::digit(10))
        .take(200_000)
        .collect();
    let large = publish(&gateway, &format!("<m>{noise} Muñoz</m>"));
    wait_until_delivered(&gateway);
    gateway.monitor("archive").ok();
    let edited = publish(&gateway, "<m>bad</m>");
    gateway.wait_for_rows(CONTRACTS, &["ERROR"]);
    let edit = format!("monitor edit {} --body -", gateway.contract(&edited, "A"));
    gateway
        .command(&edit, "<m>MUÑOZ<EMPLID>K5</EMPLID></m>")
        .ok();
    publish(&gateway, "<m>Munoz</m>");

    let pages = pages(&gateway, "kind=instance&contains=mu%C3%B1oz");

    assert_eq!(ids_in(&pages), [edited.as_str(), &large]);
    let read = pages
        .iter()
        .map(|page| page["scanned"]["messages"].as_u64().unwrap());
    assert_eq!(read.sum::<u64>(), 3);
    assert_eq!(found(&gateway, "search=K5"), [edited]);
}

fn pages_of_any_size_give_each_item_once(store: Store) {
    let target = Receiver::new();
    let gateway = Gateway::start(&indexed(&[("A", &target.url), ("B", &target.url)]), store);
    for number in 0..6 {
        publish(
            &gateway,
            &format!("<m><EMPLID>K{}</EMPLID></m>", number % 2),
        );
        if number == 2 {
            wait_until_delivered(&gateway);
            gateway.monitor("archive").ok();
        }
    }

    for query in [
        "search=K0",
        "contains=K0",
        "contains=K0&oldest_first=true",
        "search=K0&to=B",
    ] {
        let whole = ids_in(&pages(&gateway, query));
        assert_eq!(whole.len(), if query.ends_with("to=B") { 3 } else { 9 });

        for limit in 1..=4 {
            let ids = ids_in(&pages(&gateway, &format!("{query}&limit={limit}")));
            assert_eq!(ids, whole, "{query}, {limit} a page");
        }
    }
}

fn a_reindex_follows_the_config(store: Store) {
    let gateway = Gateway::start(&indexed(&[]), store);
    let id = publish(&gateway, "<m><EMPLID>K1</EMPLID><DEPTID>D1</DEPTID></m>");
    gateway.reload(&indexed(&[]).set_in("operation", named("JOB"), "search_by", vec!["DEPTID"]));
    assert!(found(&gateway, "search=D1").is_empty());

    assert_has(&gateway.monitor("reindex").ok(), &["messages indexed: 1"]);

    assert_eq!(found(&gateway, "search=D1"), [id]);
    assert!(found(&gateway, "search=K1").is_empty());
}

fn a_purged_message_leaves_nothing_in_the_index(store: Store) {
    let gateway = Gateway::start(&indexed(&[]), store);
    publish(&gateway, "<m><EMPLID>K1</EMPLID></m>");
    assert_eq!(gateway.sql("SELECT TERM FROM PSIGW_SEARCH"), ["k1"]);

    gateway.monitor("archive --purge-after 0s").ok();

    assert!(gateway.sql("SELECT TERM FROM PSIGW_SEARCH").is_empty());
}

fn every_segment_is_indexed(store: Store) {
    let gateway = Gateway::start(&indexed(&[]), store);
    let segment = |number: u32| {
        let headers =
            format!("{JOB} | ExternalMessageID: k | DataChunk: {number} | DataChunkCount: 2");
        let body = format!("<m><EMPLID>BOTH</EMPLID><EMPLID>K{number}</EMPLID></m>");
        gateway.post(&headers, body).accepted()
    };
    let id = segment(1);
    segment(2);

    for value in ["BOTH", "K1", "K2", "k"] {
        assert_eq!(
            found(&gateway, &format!("search={value}")),
            [id.as_str()],
            "{value}"
        );
    }
}

#[test]
fn a_body_is_found_however_it_was_encoded() {
    let gateway = Gateway::start(&indexed(&[]), Store::Memory);
    let body = "<m>\r\n<EMPLID>\r\n Muñoz\r\n</EMPLID></m>";
    let latin1 = format!("<?xml version='1.0' encoding='ISO-8859-1'?>{body}");
    let latin1 = latin1.chars().map(|letter| letter as u8).collect();
    for bytes in [
        format!("\u{FEFF}{body}").into(),
        utf16(body),
        packed(body).into(),
        latin1,
    ] {
        gateway.post(JOB, bytes).accepted();
    }

    for _ in 0..2 {
        for query in ["search=MU%C3%91OZ", "contains=MU%C3%91OZ"] {
            assert_eq!(found(&gateway, query).len(), 4, "{query}");
        }
        gateway.monitor("reindex").ok();
    }
}

#[test]
fn a_message_of_a_space_is_found_by_its_external_id() {
    let gateway = Gateway::start(&hub_config(&[]), Store::Memory);
    let headers = format!("{JOB} | ExternalMessageID: k1 | X-Psigw-Space: one");
    let id = gateway.post(&headers, "<m/>").accepted();

    assert_eq!(found(&gateway, "search=k1"), [id]);
}

#[test]
fn the_command_shows_the_way_to_each_target() {
    let (good, bad) = (Receiver::new(), picky());
    let gateway = Gateway::start(
        &indexed(&[("A", &good.url), ("B", &bad.url)]),
        Store::Sqlite,
    );
    let id = publish(&gateway, "<m><EMPLID>KU0042</EMPLID>bad</m>");
    gateway.wait_for_rows(CONTRACTS, &["DONE", "ERROR"]);

    let text = gateway.monitor("list --search KU0042").ok();

    let lines: Vec<_> = text.lines().collect();
    assert_eq!(lines.len(), 3, "{text}");
    assert_has(lines[0], &[&id, "JOB.v1 from SRC, received 20"]);
    assert_has(lines[1], &["to A", "Done", "Z"]);
    assert_has(lines[2], &["to B", "Error", &gateway.contract(&id, "B")]);
}

#[test]
fn an_empty_search_and_an_action_on_a_search_are_refused() {
    let gateway = Gateway::start(&indexed(&[]), Store::Memory);
    let action = r#"{"action": "cancel", "filter": {"search": "K1"}, "all": true}"#;

    assert_eq!(
        gateway
            .ask_admin("GET /api/messages?contains=", "", "")
            .status(),
        400
    );
    assert_has(
        &gateway.ask_admin("POST /api/actions", "", action).text(),
        &["only for lists"],
    );
}

#[test]
fn a_password_cannot_be_a_search_field() {
    let config = indexed(&[]).set_in("operation", named("JOB"), "search_by", vec!["Password"]);
    let folder = folder_with(&[("psigw.toml", config.to_string().as_bytes())]);

    let output = psigw(folder.path(), "check --config psigw.toml", "");

    assert_has(&output.failed(), &["would copy this password"]);
}

/// Gives the archived message of the kept store a body with a field in it. `blob` writes the SQL
/// for some bytes, given in hexadecimal.
fn with_a_field(blob: fn(String) -> String) -> String {
    let body = "<m><EMPLID>K42</EMPLID></m>";
    let bytes = blob(
        zlib(body)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect(),
    );
    format!(
        "UPDATE PSAPMSGARCHPD SET MIMEDATALONG = {bytes}, UNCOMPMIMEDATALEN = {}",
        body.len()
    )
}

fn format_1(name: &str) -> Vec<u8> {
    std::fs::read(repository("tests/fixtures/format-1").join(name)).unwrap()
}

fn assert_format_1_can_be_searched(store: Store, file: &[u8]) {
    let config = String::from_utf8(format_1("psigw.toml")).unwrap()
        + "\n[[operation]]\nname = 'JOB'\nsearch_by = ['EMPLID']";
    let gateway = Gateway::with(&config, store, &[("psigw.db", file)], "exec psigw");
    assert_eq!(gateway.sql("SELECT VERSION FROM PSIGW_FORMAT"), ["2"]);
    let archived = gateway.sql("SELECT IBTRANSACTIONID FROM PSAPMSGARCHPH");

    let live = found(&gateway, "contains=error%20%C3%A9");
    assert_eq!(live.len(), 1);
    assert_eq!(found(&gateway, "search=error"), live);
    assert_eq!(
        found(&gateway, &format!("search={}", archived[0])),
        archived
    );
    assert_eq!(found(&gateway, "contains=K42"), archived);

    assert!(found(&gateway, "search=K42").is_empty());
    gateway.monitor("reindex").ok();
    assert_eq!(found(&gateway, "search=K42"), archived);
}

#[test]
fn format_1_can_be_searched_on_sqlite() {
    let folder = folder_with(&[("old.db", &format_1("store.sqlite"))]);
    let path = folder.path().join("old.db");
    let sql = with_a_field(|hex| format!("x'{hex}'"));
    rusqlite::Connection::open(&path)
        .unwrap()
        .execute(&sql, [])
        .unwrap();

    assert_format_1_can_be_searched(Store::Sqlite, &std::fs::read(path).unwrap());
}

#[test]
fn format_1_can_be_searched_on_postgres() {
    let Some(server) = Postgres::start() else {
        return;
    };
    server.sql(&String::from_utf8(format_1("store.postgres.sql")).unwrap());
    server.sql(&with_a_field(|hex| format!("decode('{hex}', 'hex')")));

    assert_format_1_can_be_searched(Store::Postgres(server.into()), &[]);
}

use std::fs;
use std::io::Write;
use std::time::Duration;

use super::*;

fn source(settle: &str) -> Table {
    Table::default()
        .set("folder", "inbox")
        .set("node", "SRC")
        .set("operation", "JOB.v1")
        .set("settle", settle)
}

fn hub_with_source(receiver: &Receiver) -> Config {
    hub_config(&[("A", &receiver.url)])
        .set_in("node", named("SRC"), "password", "s3cret")
        .with("source", source("0s"))
}

/// As a careful sender does: under another name first.
fn drop_in(gateway: &Gateway, name: &str, bytes: impl AsRef<[u8]>) {
    let inbox = gateway.folder().join("inbox");
    fs::create_dir_all(&inbox).unwrap();
    fs::write(inbox.join("draft.part"), bytes).unwrap();
    fs::rename(inbox.join("draft.part"), inbox.join(name)).unwrap();
}

fn wait_for_file(gateway: &Gateway, path: &str) -> String {
    let path = gateway.folder().join("inbox").join(path);
    wait_for("the file is moved", || path.symlink_metadata().is_ok());
    fs::read_to_string(path).unwrap_or_default()
}

fn note_of(gateway: &Gateway, name: &str) -> String {
    wait_for_file(gateway, &format!("refused/{name}"));
    wait_for_file(gateway, &format!("refused/{name}.why.txt"))
}

#[test]
fn a_later_file_of_the_same_name_is_a_new_message() {
    let receiver = Receiver::new();
    let gateway = Gateway::start(&hub_with_source(&receiver), Store::Sqlite);

    for kept_as in ["done/a.xml", "done/a.2.xml"] {
        drop_in(&gateway, "a.xml", "<a/>");
        assert_eq!(wait_for_file(&gateway, kept_as), "<a/>");
    }

    receiver.wait_for(2);
    assert_eq!(receiver.bodies(), ["<a/>", "<a/>"]);
}

#[test]
fn a_file_that_grows_is_waited_for_and_so_are_those_behind_it() {
    let receiver = Receiver::new();
    let config = hub_config(&[("A", &receiver.url)]).with("source", source("3s"));
    let gateway = Gateway::start(&config, Store::Sqlite);
    drop_in(&gateway, "1.txt", "");
    drop_in(&gateway, "2.txt", "second");

    let path = gateway.folder().join("inbox/1.txt");
    let mut growing = fs::File::options().append(true).open(path).unwrap();
    for _ in 0..40 {
        growing.write_all(b"x").unwrap();
        std::thread::sleep(Duration::from_millis(100));
    }

    receiver.wait_for(2);
    assert_eq!(receiver.bodies(), ["x".repeat(40), "second".into()]);
}

#[test]
fn a_refused_file_is_set_aside_with_a_note_and_shows_in_health() {
    let config = hub_config(&[]).with("source", source("0s"));
    let gateway = Gateway::start(&config, Store::Sqlite);

    drop_in(&gateway, "bad.xml", "<a>");

    assert_has(&note_of(&gateway, "bad.xml"), &["bad-xml", "line 1"]);
    wait_for("health tells of it", || {
        gateway.monitor("health").out.contains("1 file was refused")
    });
}

#[test]
fn a_file_past_the_limit_is_refused() {
    let config = hub_with_source(&Receiver::new()).set("limits.body", "1KB");
    let gateway = Gateway::start(&config, Store::Sqlite);

    drop_in(&gateway, "big.txt", "x".repeat(1001));

    assert_has(&note_of(&gateway, "big.txt"), &["limits.body"]);
}

#[test]
fn a_link_is_not_followed() {
    let receiver = Receiver::new();
    let gateway = Gateway::start(&hub_with_source(&receiver), Store::Sqlite);
    let inbox = gateway.folder().join("inbox");
    fs::create_dir_all(&inbox).unwrap();

    std::os::unix::fs::symlink(gateway.folder().join("psigw.toml"), inbox.join("link")).unwrap();

    assert_has(&note_of(&gateway, "link"), &["only ordinary files"]);
    assert_eq!(gateway.sql("SELECT COUNT(*) FROM PSAPMSGPUBHDR"), ["0"]);
}

#[test]
fn a_link_in_place_of_done_leads_no_file_out_and_doubles_no_message() {
    let gateway = Gateway::start(&hub_with_source(&Receiver::new()), Store::Sqlite);
    let elsewhere = tempfile::tempdir().unwrap();
    let done = gateway.folder().join("inbox/done");
    fs::create_dir_all(gateway.folder().join("inbox")).unwrap();
    std::os::unix::fs::symlink(elsewhere.path(), &done).unwrap();

    drop_in(&gateway, "a.xml", "<a/>");
    wait_for("health tells of it", || {
        gateway.monitor("health").out.contains("done is unusable")
    });
    gateway.wait_for_rows(UNFINISHED, &["0"]);
    gateway.monitor("archive").ok();
    fs::remove_file(done).unwrap();

    wait_for_file(&gateway, "done/a.xml");
    assert_eq!(names_in(elsewhere.path()), [""; 0]);
    assert_eq!(gateway.sql("SELECT COUNT(*) FROM PSAPMSGARCHPH"), ["1"]);
    assert_eq!(gateway.sql("SELECT COUNT(*) FROM PSAPMSGPUBHDR"), ["0"]);
}

#[test]
fn the_store_is_not_taken_as_a_file() {
    let config = hub_with_source(&Receiver::new());
    let shell = "mkdir inbox; exec psigw --store inbox/hub.db";
    let gateway = Gateway::with(&config, Store::Sqlite, &[], shell);

    wait_for("health tells of it", || {
        gateway
            .monitor("health")
            .out
            .contains("the store lies in it")
    });
    assert!(gateway.folder().join("inbox/hub.db").exists());
}

#[test]
fn a_file_waits_while_the_gateway_is_busy() {
    let receiver = Receiver::new();
    let config = hub_with_source(&receiver).set("limits.backlog", 1);
    let gateway = Gateway::start(&config, Store::Sqlite);
    gateway.monitor("pause node A").ok();

    // A message that is still being stored when `health` measures the backlog is not counted.
    drop_in(&gateway, "1.txt", "first");
    wait_for_file(&gateway, "done/1.txt");
    drop_in(&gateway, "2.txt", "second");
    wait_for("health tells of it", || {
        gateway.monitor("health").out.contains("in the source")
    });
    gateway.monitor("resume node A").ok();

    receiver.wait_for(2);
    assert_eq!(receiver.bodies(), ["first", "second"]);
}

#[test]
fn a_file_that_was_stored_just_before_a_kill_is_not_stored_again() {
    let mut gateway = Gateway::start(&hub_with_source(&Receiver::new()), Store::Sqlite);
    drop_in(&gateway, "a.xml", "<a/>");
    wait_for_file(&gateway, "done/a.xml");
    let key = gateway
        .sql("SELECT EXTERNALMESSAGEID FROM PSAPMSGPUBHDR")
        .remove(0);

    // As it would lie had the kill come between the commit and the move.
    gateway.kill();
    let inbox = gateway.folder().join("inbox");
    let claimed = inbox
        .join(".taking")
        .join(key.strip_suffix(" a.xml").unwrap());
    fs::create_dir_all(&claimed).unwrap();
    fs::rename(inbox.join("done/a.xml"), claimed.join("a.xml")).unwrap();
    gateway.crash_and_restart();

    wait_for_file(&gateway, "done/a.xml");
    assert_eq!(gateway.sql("SELECT COUNT(*) FROM PSAPMSGPUBHDR"), ["1"]);
}

#[test]
fn kills_neither_lose_a_file_nor_double_nor_reorder_one() {
    let receiver = Receiver::new();
    let mut gateway = Gateway::start(&hub_with_source(&receiver), Store::Sqlite);
    let done = gateway.folder().join("inbox/done");
    let bodies: Vec<_> = (100..300).map(|number| number.to_string()).collect();
    gateway.kill();
    for body in &bodies {
        drop_in(&gateway, &format!("{body}.txt"), body);
    }

    for goal in (25..=200).step_by(25) {
        gateway.crash_and_restart();
        wait_for("more files are taken", || names_in(&done).len() >= goal);
    }

    gateway.wait_for_rows(UNFINISHED, &["0"]);
    assert_eq!(gateway.sql("SELECT COUNT(*) FROM PSAPMSGPUBHDR"), ["200"]);
    let mut delivered = receiver.bodies();
    delivered.dedup();
    assert_eq!(delivered, bodies);
}

fn csv_hub(receiver: &Receiver) -> Gateway {
    let template = fs::read(repository("examples/sources/invoice.xml.jinja")).unwrap();
    let steps = vec!["invoice.xml.jinja"];
    let config = hub_with_source(receiver).set_in(
        "transaction",
        transaction("SRC JOB.v1 IA"),
        "transform",
        steps,
    );
    Gateway::with_files(&config, Store::Sqlite, &[("invoice.xml.jinja", &template)])
}

#[test]
fn a_csv_file_becomes_the_same_rowset_however_it_was_saved() {
    let receiver = Receiver::new();
    let gateway = csv_hub(&receiver);
    let clean = "INVOICE_ID,VENDOR,AMOUNT\n7,Smith & <Sons>,1.50\n8,\"Zoë, Ltd\",2\n";
    let saved = [
        clean.into(),
        format!("\u{FEFF}{}", clean.replace('\n', "\r\n\r\n")).into_bytes(),
        "Invoices, May\nAmount;Invoice ID;vendor\n1.50;7;Smith & <Sons>\n2;8;Zoë, Ltd\n".into(),
        utf16(clean),
    ];

    for (number, bytes) in saved.iter().enumerate() {
        drop_in(&gateway, &format!("{number}.csv"), bytes);
    }
    drop_in(&gateway, "zipped.csv.gz", gzip(clean));

    receiver.wait_for(5);
    let bodies = receiver.bodies();
    assert_has(
        &bodies[0],
        &["<VENDOR>Smith &amp; &lt;Sons&gt;</VENDOR>", "Zoë, Ltd"],
    );
    assert_eq!(bodies, vec![bodies[0].clone(); 5]);
}

#[test]
fn a_csv_file_that_lacks_a_column_is_an_error_that_names_it() {
    let gateway = csv_hub(&Receiver::new());

    drop_in(&gateway, "a.csv", "INVOICE_ID,VENDOR\n7,Smith\n");

    wait_for_file(&gateway, "done/a.csv");
    let id = gateway
        .sql("SELECT IBTRANSACTIONID FROM PSAPMSGPUBHDR")
        .remove(0);
    assert_has(&why_in(&gateway, &id, "ERROR"), &["has no column AMOUNT"]);
}

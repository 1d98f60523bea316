//! The SQLite file: who may use it, and the disk space that it takes.

use std::os::unix::fs::PermissionsExt;

use rusqlite::Connection;

use super::{execute, noise, refusal_of};
use crate::rig::*;

const MIB: u64 = 1 << 20;
const PURGE_ALL: &str = "archive --purge-after 0s --log-retention 0s";
const ASK: &str = "From: SRC | OperationName: ASK";

/// A hub whose JOB goes nowhere, and which logs the calls of ASK.
fn gateway() -> Gateway {
    let config = hub_config(&[])
        .transaction(transaction("SRC ASK.v1 IS").set("log", "detail"))
        .stub(for_operation("ASK").set("body", "<a/>"));
    Gateway::start(&config, Store::Sqlite)
}

/// Stores about 8 MiB in `table`, and restarts, so that none of it is left in the log.
fn fill(gateway: &mut Gateway, headers: &str, table: &str) {
    let body = noise(280_000, &mut fastrand::Rng::with_seed(1));
    for _ in 0..40 {
        assert_eq!(gateway.post(headers, &body).status(), 200);
    }
    gateway.wait_for_rows(&format!("SELECT COUNT(*) FROM {table}"), &["40"]);

    gateway.stop("TERM");
    gateway.crash_and_restart();
    assert!(size_of(gateway, "psigw.db") > 7 * MIB);
}

fn size_of(gateway: &Gateway, file: &str) -> u64 {
    gateway.folder().join(file).metadata().unwrap().len()
}

#[track_caller]
fn assert_is_small_and_sound(gateway: &Gateway) {
    let size = size_of(gateway, "psigw.db") + size_of(gateway, "psigw.db-wal");
    assert!(size < MIB, "{size} bytes");
    assert_eq!(gateway.sql("PRAGMA integrity_check"), ["ok"]);
}

#[test]
fn the_file_shrinks_when_messages_are_purged() {
    let mut gateway = gateway();
    fill(&mut gateway, JOB, "PSAPMSGPUBHDR");
    // This one lies at the end of the file, and has to move.
    gateway.monitor("pause queue WORK").ok();
    let waiting = gateway.post(JOB, "<waiting/>").accepted();

    gateway.monitor(PURGE_ALL).ok();
    assert_is_small_and_sound(&gateway);
    let body = gateway.api(&format!("/api/messages/{waiting}/body"), None);
    assert_eq!(body["text"], "<waiting/>");
}

#[test]
fn the_file_shrinks_when_logged_calls_are_purged() {
    let mut gateway = gateway();
    fill(&mut gateway, ASK, "PSIBLOGHDR");

    gateway.monitor(PURGE_ALL).ok();
    assert_is_small_and_sound(&gateway);
}

#[test]
fn the_file_of_an_older_psigw_shrinks_too() {
    let mut gateway = gateway();
    execute(
        &gateway,
        &Store::Sqlite,
        "PRAGMA auto_vacuum = NONE; VACUUM",
    );
    fill(&mut gateway, JOB, "PSAPMSGPUBHDR");
    assert_eq!(gateway.sql("PRAGMA auto_vacuum"), ["0"]);

    gateway.monitor(PURGE_ALL).ok();
    assert_is_small_and_sound(&gateway);
    gateway.post(JOB, "<a/>").accepted();
}

#[test]
fn archiving_needs_little_room_on_the_disk() {
    let mut gateway = gateway();
    fill(&mut gateway, JOB, "PSAPMSGPUBHDR");
    let on_disk = || size_of(&gateway, "psigw.db") + size_of(&gateway, "psigw.db-wal");
    let before = on_disk();

    let mut peak = before;
    std::thread::scope(|scope| {
        let archiving = scope.spawn(|| gateway.monitor("archive").ok());
        wait_for("the archive is done", || {
            let is_done = archiving.is_finished();
            peak = peak.max(on_disk());
            is_done
        });
    });

    assert_eq!(gateway.sql("SELECT COUNT(*) FROM PSAPMSGARCHPD"), ["40"]);
    assert!(peak - before < 3 * MIB, "it took {} bytes", peak - before);
}

#[test]
fn the_file_claims_its_room_soon_after_the_log() {
    let gateway = gateway();
    let body = noise(280_000, &mut fastrand::Rng::with_seed(1));
    for _ in 0..40 {
        gateway.post(JOB, &body).accepted();

        let pages: u64 = gateway.sql("PRAGMA page_count")[0].parse().unwrap();
        let outstanding = (pages * 4096).saturating_sub(size_of(&gateway, "psigw.db"));
        assert!(outstanding < 3 * MIB, "{outstanding} bytes");
    }
}

#[test]
fn a_message_larger_than_a_batch_is_archived() {
    let gateway = gateway();
    let large = noise(3 << 20, &mut fastrand::Rng::with_seed(1));
    for body in ["<a/>", &large, "<a/>"] {
        gateway.post(JOB, body).accepted();
    }

    gateway.monitor("archive").ok();
    assert_eq!(gateway.sql("SELECT COUNT(*) FROM PSAPMSGARCHPD"), ["3"]);
}

#[test]
fn a_backup_of_a_running_hub_can_be_served() {
    let gateway = gateway();
    let id = gateway.post(JOB, "<kept/>").accepted();
    let backup = gateway.folder().join("backup.db");
    gateway.sql(&format!("VACUUM INTO '{}'", backup.display()));

    let files = [("psigw.db", &std::fs::read(backup).unwrap()[..])];
    let restored = Gateway::with_files(&hub_config(&[]), Store::Sqlite, &files);
    let body = restored.api(&format!("/api/messages/{id}/body"), None);
    assert_eq!(body["text"], "<kept/>");
}

#[test]
fn only_its_owner_may_read_the_store() {
    let gateway = gateway();
    for name in ["psigw.db", "psigw.db-wal"] {
        let metadata = gateway.folder().join(name).metadata().unwrap();
        assert_eq!(metadata.permissions().mode() & 0o777, 0o600, "{name}");
    }
}

#[test]
fn a_store_in_use_is_refused() {
    let message = refusal_of(gateway().folder(), "psigw.db");
    assert_has(&message, &["another psigw is using it"]);
}

#[test]
fn a_file_that_is_no_database_is_refused() {
    let message = refusal_of(gateway().folder(), "psigw.toml");
    assert_has(&message, &["not a database"]);
}

#[test]
fn a_store_from_a_newer_psigw_is_refused() {
    let mut gateway = gateway();
    gateway.kill();
    let upgrade = "UPDATE PSIGW_FORMAT SET VERSION = 99";
    execute(&gateway, &Store::Sqlite, upgrade);

    let message = refusal_of(gateway.folder(), "psigw.db");
    assert_has(&message, &["format 99, from a newer psigw"]);
}

#[test]
fn another_programs_database_is_left_alone() {
    let folder = folder_with(&[]);
    let path = folder.path().join("other.db");
    let other = Connection::open(&path).unwrap();
    other.execute("CREATE TABLE notes (text)", []).unwrap();
    let before = std::fs::read(&path).unwrap();

    assert_has(
        &refusal_of(folder.path(), "other.db"),
        &["another program's"],
    );
    assert_eq!(std::fs::read(&path).unwrap(), before);
}

#[test]
fn a_hub_does_not_start_without_a_store() {
    let config = hub_config(&[("A", "http://127.0.0.1:9/")]).to_string();
    let folder = folder_with(&[("psigw.toml", config.as_bytes())]);

    let message = refusal_of(folder.path(), "none --config psigw.toml");
    assert_has(&message, &["JOB.v1 (OA) to A"]);
}

#[test]
fn the_log_tells_of_a_new_store_once() {
    let mut gateway = gateway();
    gateway.crash_and_restart();

    assert_eq!(
        gateway.log().matches("created the store psigw.db").count(),
        1
    );
}

#[test]
fn the_log_tells_from_which_format_a_store_was_migrated() {
    let old = std::fs::read(repository("tests/fixtures/format-1/store.sqlite")).unwrap();
    let gateway = Gateway::with_files(&hub_config(&[]), Store::Sqlite, &[("psigw.db", &old)]);

    assert_has(
        &gateway.log(),
        &["migrated the store psigw.db from format 1"],
    );
}

#[test]
fn a_damaged_file_is_refused_with_the_way_to_restore_it() {
    let mut gateway = gateway();
    gateway.kill();
    let damage = "PRAGMA writable_schema = ON; \
                  UPDATE sqlite_schema SET sql = 'CREATE nonsense' WHERE name = 'PSIGW_QUEUE'";
    execute(&gateway, &Store::Sqlite, damage);

    let message = refusal_of(gateway.folder(), "psigw.db");
    assert_has(&message, &["malformed", "-wal and -shm files away"]);
}

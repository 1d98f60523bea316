//! The store itself: its tables as they change, its file, and its ways with PostgreSQL.

mod connecting;
mod outages;
mod sqlite;

use std::path::Path;

use crate::rig::*;

on_both_stores! {
    columns_that_a_migration_adds_break_no_write
    the_archive_keeps_columns_that_a_migration_adds
    a_damaged_row_is_an_error_that_names_it
}

/// The message of a `psigw serve` that fails to start on `store`.
#[track_caller]
fn refusal_of(folder: &Path, store: &str) -> String {
    let line = format!("serve --listen 127.0.0.1:0 --admin 127.0.0.1:0 --store {store}");
    psigw(folder, &line, "").failed()
}

/// A well-formed body of about `bytes` that hardly compresses.
pub fn noise(bytes: usize, random: &mut fastrand::Rng) -> String {
    let text: String = (0..bytes).map(|_| random.alphanumeric()).collect();
    format!("<a>{text}</a>")
}

/// Runs statements that write, as an administrator or a migration would.
fn execute(gateway: &Gateway, store: &Store, sql: &str) {
    if let Store::Sqlite = store {
        let database = rusqlite::Connection::open(gateway.folder().join("psigw.db")).unwrap();
        database.execute_batch(sql).unwrap();
    } else {
        gateway.sql(sql);
    }
}

fn all_tables() -> Vec<&'static str> {
    let schema = include_str!("../../src/store/migrations/1.sql");
    let definitions = schema.split("CREATE TABLE ").skip(1);
    definitions
        .filter_map(|definition| definition.split(' ').next())
        .collect()
}

/// A migration that gives every table the two columns, in this order, each with its own name as
/// its default.
fn add_columns(tables: &[&str], columns: [&str; 2]) -> String {
    let mut sql = String::new();
    for table in tables {
        for column in columns {
            sql += &format!("ALTER TABLE {table} ADD COLUMN {column} TEXT DEFAULT '{column}';");
        }
    }
    sql
}

fn columns_that_a_migration_adds_break_no_write(store: Store) {
    let refusing = Receiver::always(Answer::status(400));
    let closed = format!("http://127.0.0.1:{}/", free_port());
    let config = hub_config(&[("A", &refusing.url), ("DOWN", &closed)])
        .transactions(&["SRC NOTE.v1 IA"])
        .transaction(transaction("SRC ASK.v1 IS").set("log", "detail"))
        .stub(for_operation("ASK").set("error", "handler-error"));
    let mut gateway = Gateway::start(&config, store.clone());
    gateway.kill();
    execute(&gateway, &store, &add_columns(&all_tables(), ["X", "Y"]));
    gateway.crash_and_restart();

    let keyed = format!("{JOB} | ExternalMessageID: 1");
    gateway.post(&keyed, "<a/>").accepted();
    gateway
        .post("From: SRC | OperationName: NOTE", "<a/>")
        .accepted();
    gateway.post("From: SRC | OperationName: ASK", "<a/>");
    gateway.wait_for_rows(CONTRACTS, &["ERROR", "RETRY"]);
    gateway.monitor("pause queue WORK").ok();
    gateway.monitor("archive").ok();

    // The one subscription contract has moved to the archive, and no publication contract has.
    let empty = ["PSAPMSGSUBCON", "PSAPMSGARCHPC"];
    for table in all_tables().iter().filter(|table| !empty.contains(table)) {
        let sql = format!("SELECT DISTINCT X, Y FROM {table}");
        gateway.wait_for_rows(&sql, &["X|Y"]);
    }
}

fn the_archive_keeps_columns_that_a_migration_adds(store: Store) {
    let live = ["PSAPMSGPUBHDR", "PSAPMSGPUBCON", "PSAPMSGPUBDATA"];
    let archive = ["PSAPMSGARCHPH", "PSAPMSGARCHPC", "PSAPMSGARCHPD"];
    let receiver = Receiver::new();
    let gateway = Gateway::start(&hub_config(&[("A", &receiver.url)]), store.clone());
    gateway.post(JOB, "<a/>").accepted();
    gateway.wait_for_rows(CONTRACTS, &["DONE"]);

    execute(&gateway, &store, &add_columns(&live, ["X", "Y"]));
    execute(&gateway, &store, &add_columns(&archive, ["Y", "X"]));
    for table in live {
        execute(&gateway, &store, &format!("UPDATE {table} SET X = 'kept'"));
    }
    gateway.monitor("archive").ok();

    for table in archive {
        let rows = gateway.sql(&format!("SELECT X, Y FROM {table}"));
        assert_eq!(rows, ["kept|Y"], "{table}");
    }
}

#[test]
fn a_copy_keeps_columns_that_a_migration_adds() {
    let Some(database) = Database::create() else {
        return;
    };
    let target = Store::Database(database.clone());
    let mut on_postgres = Gateway::start(&hub_config(&[]), target.clone());
    on_postgres.kill();
    execute(
        &on_postgres,
        &target,
        &add_columns(&all_tables(), ["Y", "X"]),
    );

    let mut on_sqlite = Gateway::start(&hub_config(&[]), Store::Sqlite);
    on_sqlite.post(JOB, "<a/>").accepted();
    on_sqlite.kill();
    let migration = add_columns(&all_tables(), ["X", "Y"]);
    execute(&on_sqlite, &Store::Sqlite, &migration);
    let update = "UPDATE PSAPMSGPUBHDR SET X = 'kept', Y = NULL";
    execute(&on_sqlite, &Store::Sqlite, update);

    let line = format!("copy-store psigw.db {}", database.url);
    psigw(on_sqlite.folder(), &line, "").ok();
    let copied = database.sql("SELECT X FROM PSAPMSGPUBHDR WHERE Y IS NULL");
    assert_eq!(copied, ["kept"]);
}

fn a_damaged_row_is_an_error_that_names_it(store: Store) {
    let gateway = Gateway::start(&hub_config(&[]), store.clone());
    let id = gateway.post(JOB, "<a/>").accepted();
    let damage = match store {
        Store::Sqlite => "UPDATE PSAPMSGPUBHDR SET RETRYCOUNT = 'many'",
        _ => "UPDATE PSAPMSGPUBHDR SET RETRYCOUNT = -1",
    };
    execute(&gateway, &store, damage);

    let message = gateway.monitor(&format!("show {id}")).failed();
    assert_has(&message, &["PSAPMSGPUBHDR", &id, "where psigw wrote"]);
}

#[test]
fn a_damaged_contract_holds_up_only_its_own_lane_until_it_is_repaired() {
    let (first, second) = (Receiver::new(), Receiver::new());
    let config = hub_config(&[("A", &first.url), ("B", &second.url)]);
    let gateway = Gateway::start(&config, Store::Sqlite);
    gateway.monitor("pause node A").ok();
    gateway.post(JOB, "<a/>").accepted();
    let set_count = |count| {
        let sql = format!("UPDATE PSAPMSGPUBCON SET RETRYCOUNT = {count} WHERE SUBNODE = 'A'");
        execute(&gateway, &Store::Sqlite, &sql);
    };

    set_count("''");
    gateway.monitor("resume node A").ok();
    wait_for("health names the row", || {
        gateway.monitor("health").out.contains("in PSAPMSGPUBCON")
    });
    gateway.post(JOB, "<b/>").accepted();
    second.wait_for(2);

    set_count("0");
    assert_eq!(first.wait_for(2)[0].text(), "<a/>");
}

#[test]
fn a_damaged_contract_keeps_no_sender_out() {
    let receiver = Receiver::new();
    let gateway = Gateway::start(&hub_config(&[("A", &receiver.url)]), Store::Sqlite);
    gateway.monitor("pause node A").ok();
    gateway.post(JOB, "<a/>").accepted();
    let damage = "UPDATE PSAPMSGPUBCON SET CREATEDTTM = 'soon'";
    execute(&gateway, &Store::Sqlite, damage);
    gateway.monitor("resume node A").ok();
    wait_for("the damage is logged", || {
        gateway.log().contains("in PSAPMSGPUBCON")
    });

    // Each of these makes the dispatcher try again, in a commit that senders share.
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..30 {
                    gateway.post(JOB, "<a/>").accepted();
                }
            });
        }
    });
}

#[test]
fn a_damaged_body_is_an_error_for_every_kind_of_target() {
    let receiver = Receiver::new();
    let config = hub_config(&[("A", &receiver.url)])
        .node(named("B").set("folder", "out"))
        .transactions(&["B JOB.v1 OA"])
        .stub(for_operation("JOB"));
    let gateway = Gateway::start(&config, Store::Sqlite);
    gateway.monitor("pause domain").ok();
    gateway.post(JOB, "<a/>").accepted();

    let damage = "UPDATE PSAPMSGPUBDATA SET MIMEDATALONG = x'789c00'";
    execute(&gateway, &Store::Sqlite, damage);
    gateway.monitor("resume domain").ok();

    let statuses = "SELECT STATUSSTRING FROM PSAPMSGPUBCON \
                    UNION ALL SELECT STATUSSTRING FROM PSAPMSGSUBCON";
    gateway.wait_for_rows(statuses, &["ERROR"; 3]);
    assert_has(&gateway.log(), &["The stored body is damaged"]);
}

//! What no running gateway can show. `tests/it/engine.rs` is the suite that runs on both databases.

use super::migrate::apply;
use super::sql::Database;
use super::sqlite::Sqlite;

#[test]
fn migrations_run_once_in_order_and_a_failed_one_changes_nothing() {
    let (first, second) = (
        include_str!("migrations/1.sql"),
        "ALTER TABLE PSIGW_PAUSE ADD COLUMN REASON TEXT NOT NULL DEFAULT 'none'",
    );
    let database: &mut dyn Database = &mut Sqlite::in_memory().unwrap();
    apply(database, &[first]).unwrap();
    database
        .write("INSERT INTO PSIGW_PAUSE VALUES ('domain', ' ')", &[])
        .unwrap();
    database.begin().unwrap();
    assert!(apply(database, &[first, second, "not SQL"]).is_err());
    database.rollback();
    for _ in 0..2 {
        apply(database, &[first, second]).unwrap();
    }
    let mut row = database
        .read_one(
            "SELECT SCOPE, REASON, VERSION FROM PSIGW_PAUSE, PSIGW_FORMAT",
            &[],
        )
        .unwrap()
        .unwrap();
    assert_eq!(
        (row.text().as_str(), row.text().as_str(), row.int()),
        ("domain", "none", 2)
    );
    assert!(
        apply(database, &[first])
            .unwrap_err()
            .to_string()
            .contains("newer psigw")
    );
}

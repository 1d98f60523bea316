//! What no running gateway can show. The tests in `tests/it` run on both databases.

use super::database::Database;
use super::error::{Cause, Result};
use super::migrate::apply;
use super::sqlite::Sqlite;
use super::tables::ITEM_TABLES;
use super::value::{Row, Value, columns, values};
use crate::model::Status;

const FIRST: &str = include_str!("migrations/1.sql");
const SECOND: &str = "ALTER TABLE PSIGW_PAUSE ADD COLUMN REASON TEXT NOT NULL DEFAULT 'none';
                      ALTER TABLE PSIGW_FORMAT ADD COLUMN NOTE TEXT";

fn format_1() -> Sqlite {
    let mut database = Sqlite::in_memory().unwrap();
    apply(&mut database, &[FIRST]).unwrap();
    database
}

fn only_row(database: &mut Sqlite, sql: &str) -> Row {
    database.read_one(sql, &[]).unwrap().unwrap()
}

fn stored_format(database: &mut Sqlite) -> i64 {
    let mut row = only_row(database, "SELECT VERSION FROM PSIGW_FORMAT");
    row.int().unwrap()
}

#[test]
fn a_migration_runs_once_and_keeps_the_rows() {
    let mut database = format_1();
    let pause = columns!["SCOPE" => "domain", "NAME" => ""];
    database.insert("PSIGW_PAUSE", pause).unwrap();

    for _ in 0..2 {
        apply(&mut database, &[FIRST, SECOND]).unwrap();
    }

    let mut row = only_row(&mut database, "SELECT SCOPE, REASON FROM PSIGW_PAUSE");
    assert_eq!(row.text().unwrap(), "domain");
    assert_eq!(row.text().unwrap(), "none");
    assert_eq!(stored_format(&mut database), 2);
}

#[test]
fn a_failed_migration_changes_nothing() {
    let mut database = format_1();

    database.begin().unwrap();
    assert!(apply(&mut database, &[FIRST, SECOND, "not SQL"]).is_err());
    database.rollback();

    assert_eq!(stored_format(&mut database), 1);
    let columns = database.columns_of("PSIGW_PAUSE").unwrap();
    assert_eq!(columns, ["SCOPE", "NAME"]);
}

#[test]
fn a_newer_format_is_refused() {
    let mut database = format_1();
    apply(&mut database, &[FIRST, SECOND]).unwrap();

    let error = apply(&mut database, &[FIRST]).unwrap_err();
    assert!(error.to_string().contains("newer psigw"), "{error}");
}

#[test]
fn a_value_of_the_wrong_type_is_an_error() {
    type Read = fn(&mut Row) -> Result<()>;
    let reads: [(Read, &[&str]); 7] = [
        (|row| row.int::<u32>().map(drop), &["'1'", "1.5", "-1"]),
        (|row| row.text().map(drop), &["1", "x'41'"]),
        (|row| row.blob().map(drop), &["'A'"]),
        (|row| row.id().map(drop), &["'A'"]),
        (|row| row.time().map(drop), &["'soon'", "' '", "0"]),
        (|row| row.status().map(drop), &["10", "'DONE'"]),
        (|row| row.kind().map(drop), &["3", "-1"]),
    ];

    let mut database = Sqlite::in_memory().unwrap();
    for (read, wrong_values) in reads {
        for value in wrong_values.iter().chain(&["NULL"]) {
            let mut row = only_row(&mut database, &format!("SELECT {value}"));
            assert_eq!(read(&mut row).expect_err(value).cause, Cause::Damaged);
        }
    }
}

/// The first step of SQLite's plan.
fn plan_of(sql: &str, parameters: &[Value]) -> String {
    let explain = format!("EXPLAIN QUERY PLAN {sql}");
    let mut step = format_1().read_one(&explain, parameters).unwrap().unwrap();
    for _number_column in 0..3 {
        step.int::<i64>().unwrap();
    }
    step.text().unwrap()
}

#[test]
fn the_front_of_a_lane_is_read_from_its_partial_index() {
    for table in &ITEM_TABLES {
        let sql = &table.statements().front_of_lane;
        let plan = plan_of(sql, values!["", "Q", "", 1]);
        assert!(plan.contains("_LANE ("), "{plan}");
    }
}

#[test]
fn the_items_of_a_status_are_read_from_their_partial_index() {
    for table in &ITEM_TABLES {
        for status in Status::ALL.iter().filter(|status| **status != Status::Done) {
            let rest = format!(
                "WHERE {} ORDER BY IBTRANSACTIONID",
                table.has_status(*status)
            );
            let plan = plan_of(&table.select(false, &rest), &[]);
            assert!(plan.contains("_STATUS ("), "{plan}");
        }
    }
}

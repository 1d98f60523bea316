//! Reading records from files, and their rows by space.

use std::fs;

use serde_json::json;

use super::*;

#[test]
fn the_rows_are_typed_and_in_key_order() {
    let rows = &start(&config()).api("/api/records/person", None)["rows"];
    let first = json!({ "EMPLID": "0007", "NAME": "Ñu", "DEPTID": "D10", "FTE": 1, "HIRE_DT": "" });
    assert_eq!((&rows[0], &rows[1]["FTE"]), (&first, &json!(0.5)));
}

#[test]
fn a_file_as_a_spreadsheet_saves_it_has_the_same_rows() {
    let saved = "\u{FEFF}Staff list;;;;\r\n\r\nEmplid;Name;DeptID;FTE;Hire Dt\r\n\
                 0042;A & <B>;D10;0,50;08.03.2021\r\n;;;;\r\n0007; Ñu ;D10;1;NULL\r\n\
                 0100;C;D20;0,75;14.07.2020\r\n";
    let other = Gateway::with_files(&config(), Store::None, &[("people.csv", saved.as_bytes())]);

    let rows = |gateway: &Gateway| gateway.api("/api/records/PERSON", None);
    assert_eq!(rows(&other), rows(&start(&config())));
}

#[test]
fn a_file_may_have_only_its_header() {
    let config = config().set_in("record", named("PHONE"), "rows", "EMPLID,KIND");
    assert_has(
        &check(&config, "EMPLID,NAME,FTE,HIRE_DT\n").ok(),
        &["2 records"],
    );
}

#[test]
fn check_quotes_a_repeated_key_with_both_rows() {
    let said = check(&config(), &format!("{PEOPLE}0042,D,D30,1,\n")).failed();
    assert_has(&said, &["people.csv:5:", "EMPLID \"0042\"", "row 2"]);
}

#[test]
fn check_quotes_each_wrong_value_with_its_row_and_column() {
    let wrong = PEOPLE
        .replace("0.75", "most")
        .replace("2021-03-08", "2021-02-30");
    let said = check(&config(), &wrong).failed();
    assert_has(
        &said,
        &[
            "people.csv:2: in HIRE_DT, \"2021-02-30\"",
            "people.csv:4: in FTE, \"most\"",
        ],
    );
}

#[test]
fn check_quotes_an_orphan() {
    let said = check(&config(), &PEOPLE.replace("0042", "0043")).failed();
    assert_has(&said, &["orphan", "PERSON has no row with EMPLID \"0042\""]);
}

#[test]
fn check_names_the_key_that_settles_an_ambiguous_date() {
    let said = check(&config(), "EMPLID,NAME,FTE,HIRE_DT\n0042,A,1,03/04/2019\n").failed();
    assert_has(&said, &["people.csv:2:", "dates = \"mdy\""]);
}

#[test]
fn check_finds_mistakes_in_a_definition() {
    for (record, key, value, expected) in [
        (
            "PERSON",
            "keys",
            vec!["EMPID"].into(),
            "Did you mean EMPLID?",
        ),
        (
            "PHONE",
            "keys",
            vec!["KIND", "EMPLID"].into(),
            "Put EMPLID first",
        ),
        ("PHONE", "parent", "PERSONS".into(), "Did you mean PERSON?"),
        (
            "PERSON",
            "parent",
            toml::Value::from("PHONE"),
            "in a circle",
        ),
        (
            "PHONE",
            "rows",
            "EMPLID,Kind,KIND".into(),
            "two columns are named KIND",
        ),
    ] {
        let config = config().set_in("record", named(record), key, value);
        assert_has(&check(&config, PEOPLE).failed(), &[expected]);
    }
}

#[test]
fn the_kept_config_with_every_key_loads() {
    let folder = repository("tests/fixtures/applications");
    psigw(&folder, "check --config every-key.toml", "").ok();
}

#[test]
fn a_space_has_its_own_rows_until_its_reset() {
    let gateway = start(&config());
    staffer_in(&gateway, "/s/one", "Create", "<EMPLID>0500</EMPLID>");
    let count = |space| column(&gateway, space, "PERSON", "EMPLID").len();
    assert_eq!([count("/s/one"), count("/s/two"), count("")], [4, 3, 3]);

    gateway.api("/s/one/api/reset", json!({}));
    assert_eq!(count("/s/one"), 3);
}

#[test]
fn a_changed_file_is_reloaded_in_every_space() {
    let gateway = start(&config());
    staffer_in(&gateway, "/s/one", "Create", "<EMPLID>0500</EMPLID>");

    fs::write(
        gateway.folder().join("people.csv"),
        format!("{PEOPLE}0200,D,D1,1,\n"),
    )
    .unwrap();
    wait_for("the new row", || {
        column(&gateway, "/s/one", "PERSON", "EMPLID") == ["0007", "0042", "0100", "0200"]
    });
}

#[test]
fn putting_json_replaces_the_rows_and_drops_the_collections_of_those_that_go() {
    let gateway = start(&config());
    let rows = json!({ "rows": [{ "emplid": "0007", "FTE": 0.2 }, { "EMPLID": "9" }] });

    let reply = gateway.ask_admin("PUT /api/records/PERSON", "", rows.to_string());
    assert_eq!(
        reply.json(),
        json!({ "added": 1, "changed": 1, "deleted": 2 })
    );
    assert_eq!(
        column(&gateway, "", "PERSON", "FTE"),
        [json!(0.2), json!(0)]
    );
    assert!(column(&gateway, "", "PHONE", "KIND").is_empty());
}

#[test]
fn putting_csv_with_an_orphan_changes_nothing() {
    let gateway = start(&config());
    let rows = "EMPLID,KIND\n0007,CELL\n0008,CELL\n";

    let reply = gateway.ask_admin("PUT /api/records/PHONE", "Content-Type: text/csv", rows);
    assert_eq!(reply.status(), 400);
    assert_has(&reply.text(), &["row 3", "orphan"]);
    assert_eq!(column(&gateway, "", "PHONE", "KIND"), ["HOME", "WORK"]);
}

#[test]
fn a_read_only_token_sees_no_rows() {
    let config = config()
        .set("admin.token", "full")
        .set("admin.read_token", "read");
    let gateway = start(&config);
    let status = |line| {
        gateway
            .ask_admin(line, "Authorization: Bearer read", "")
            .status()
    };

    let lines = [
        "GET /api/records",
        "GET /api/records/PERSON",
        "PUT /api/records/PERSON",
    ];
    assert_eq!(lines.map(status), [200, 403, 403]);
}

#[test]
fn the_copies_of_all_spaces_are_bounded_and_a_reset_frees_one() {
    let gateway = start(&config().set("limits.records", "400KiB"));
    let create = |space| staffer_in(&gateway, space, "Create", "<EMPLID>NEXT</EMPLID>");
    assert_eq!(create("/s/one").status(), 200);
    assert_has(&create("/s/two").refused("busy"), &["limits.records"]);

    gateway.api("/s/one/api/reset", json!({}));
    assert_eq!(create("/s/two").status(), 200);
}

#[test]
fn a_folder_of_files_needs_no_config() {
    let folder = folder_with(&[
        ("people.csv", PEOPLE.as_bytes()),
        ("Phone list.CSV", PHONES.as_bytes()),
        ("~$people.csv", b"a lock"),
    ]);
    let checked = psigw(folder.path(), "check --data .", "");
    assert_has(
        &checked.err,
        &["PHONE_LIST repeats, so its keys are EMPLID, KIND"],
    );
    assert_has(&checked.ok(), &["2 records"]);
}

#[test]
fn a_guess_keeps_codes_as_text_and_says_where_it_is_in_doubt() {
    let rows = b"ID,TEL,ACCT,FTE\n1,+16085550101,12345678901234567890,1\n2,,,n/a\n";
    let checked = psigw(folder_with(&[("a.csv", rows)]).path(), "check --data .", "");
    let doubts = [
        "A.TEL is taken as CHAR",
        "A.ACCT is taken as CHAR",
        "\"n/a\" on line 3",
    ];
    assert_has(&checked.err, &doubts);
    checked.ok();
}

#[test]
fn putting_a_control_character_is_refused() {
    let rows = json!({ "rows": [{ "EMPLID": "7", "NAME": "a\u{1}b" }] });
    let reply = start(&config()).ask_admin("PUT /api/records/PERSON", "", rows.to_string());
    assert_has(&reply.text(), &["row 1: in NAME", "control character"]);
}

#[test]
fn a_stub_in_the_config_takes_its_body_from_a_file() {
    let config = config().stub(for_operation("ListQuery").set("body_file", "people.csv"));
    let reply = start(&config).request(&format!("GET {REST}/ListQuery.v1/public"), "", "");
    assert_eq!(reply.text(), PEOPLE);
}

#[test]
fn the_api_refuses_a_body_file() {
    let gateway = start(&config());
    for stub in [
        json!({ "operation": "ListQuery", "body_file": "people.csv" }),
        json!({ "operation": "ListQuery", "sequence": [{ "body_file": "people.csv" }] }),
    ] {
        let reply = gateway.ask_admin("POST /api/stubs", "", stub.to_string());
        assert_eq!(reply.status(), 400);
        assert_has(&reply.text(), &["only in the config file"]);
    }
}

#[test]
fn a_long_row_is_not_taken_for_the_header() {
    let rows = b"ID,NAME\nK1,Ann\nK2,Bo\nK3,Smith,John\nK4,Di\n";
    let folder = folder_with(&[("a.csv", rows)]);
    for line in ["check --data .", "generate --operation A --csv a.csv"] {
        let said = psigw(folder.path(), line, "").failed();
        assert_has(&said, &["a.csv:4: the row has 3 values"]);
    }
}

#[test]
fn rows_that_are_put_are_charged_for_the_fields_that_they_leave_out() {
    let gateway = start(&with_wide_phones());
    let csv: String = (0..1000).map(|kind| format!("0042,{kind}\n")).collect();
    let objects = (0..1000).map(|kind| json!({ "EMPLID": "0042", "KIND": kind }));
    let objects = json!({ "rows": Vec::from_iter(objects) });

    for (header, body) in [
        ("Content-Type: text/csv", format!("EMPLID,KIND\n{csv}")),
        ("", objects.to_string()),
    ] {
        let reply = gateway.ask_admin("PUT /api/records/PHONE", header, body);
        assert_eq!(reply.status(), 413);
        assert_has(&reply.text(), &["These rows", "limits.memory"]);
    }
}

#[test]
fn rows_of_over_a_kilobyte_take_about_their_size() {
    let name = "n".repeat(1100);
    let rows: String = (0..1000).map(|id| format!("K{id},{name}\n")).collect();
    let people = format!("{PEOPLE}{rows}");
    let config = config().set("limits.records", "2MiB");
    let gateway = Gateway::with_files(&config, Store::None, &[("people.csv", people.as_bytes())]);
    assert_eq!(staffer(&gateway, "Create", "<EMPLID/>").status(), 200);
}

#[test]
fn check_names_the_limit_on_a_row() {
    let people = format!("{PEOPLE}0200,{}\n", "n".repeat(17 << 20));
    let said = check(&config(), &people).failed();
    assert_has(&said, &["PERSON with EMPLID \"0200\"", "limit of 16 MiB"]);
}

#[test]
fn check_names_the_limit_on_columns() {
    let more: String = (0..2000).map(|number| format!(",F{number}")).collect();
    let said = check(&config(), &format!("EMPLID{more}\n")).failed();
    assert_has(&said, &["2001 columns", "limit is 2000"]);
}

#[test]
fn guessed_keys_end_at_the_first_column_that_tells_all_rows_apart() {
    let rows = b"A,B,C,D\na,x,1,p\na,y,1,q\nb,x,1,r\nb,x,2,s\n";
    let checked = psigw(folder_with(&[("a.csv", rows)]).path(), "check --data .", "");
    assert_has(&checked.err, &["its keys are A, B, C."]);
}

/// PERSON's one row after `rows` are put, where its own file has the day first and a decimal comma.
fn put_over_german_file(rows: &str) -> Value {
    let people = b"EMPLID;NAME;FTE;HIRE_DT\n0042;A;0,5;25.03.2019\n";
    let gateway = Gateway::with_files(&config(), Store::None, &[("people.csv", people)]);
    gateway.ask_admin("PUT /api/records/PERSON", "Content-Type: text/csv", rows);

    let row = &gateway.api("/api/records/PERSON", None)["rows"][0];
    json!([row["FTE"], row["HIRE_DT"]])
}

#[test]
fn new_rows_fall_back_on_the_notation_of_the_records_file() {
    let row = put_over_german_file("EMPLID;FTE;HIRE_DT\n0042;1,500;3/5/2019\n");
    assert_eq!(row, json!([1.5, "2019-05-03"]));
}

#[test]
fn new_rows_that_show_a_notation_of_their_own_keep_it() {
    let row = put_over_german_file("EMPLID;FTE;HIRE_DT\n0042;0.25;3/26/2019\n");
    assert_eq!(row, json!([0.25, "2019-03-26"]));
}

#[test]
fn a_workbook_that_was_not_saved_as_csv_gets_a_warning() {
    let files = ["people.csv", "people.xlsx", "pay.XLSX", "~$pay.xlsx"];
    let folder = folder_with(&files.map(|name| (name, PEOPLE.as_bytes())));
    let warnings = psigw(folder.path(), "check --data .", "").err;
    assert_has(&warnings, &["pay.XLSX is not read"]);
    assert_eq!(warnings.lines().count(), 1, "{warnings}");
}

#[test]
fn a_folder_of_only_a_workbook_says_what_to_do() {
    let folder = folder_with(&[("pay.xls", b"")]);
    let said = psigw(folder.path(), "check --data .", "").failed();
    assert_has(&said, &["pay.xls is not read", "as CSV"]);
}

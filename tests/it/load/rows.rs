//! What a CSV fills besides a body.

use super::*;

const FILES: [(&str, &[u8]); 4] = [
    (
        "people.csv",
        b"\xEF\xBB\xBFEmplid;Dept Name;Oprid;Pwd\r\nKU1;R&D / West;ana;p:1\r\nKU2;;bo;p2\r\n",
    ),
    ("jobs.csv", b"EMPLID\nJ1\nJ2\n"),
    ("broken.csv", b"EMPLID\nKU1\n\"KU2\nX-Other: 1\"\n"),
    ("body.xml", b"<a>{{ as it is }}</a>"),
];

fn load_rows(receiver: &Receiver, flags: &str) -> Output {
    let line = format!("load {} --connections 1 {flags}", address_of(receiver));
    psigw(folder_with(&FILES).path(), &line, "")
}

#[test]
fn a_rest_path_and_its_query_are_filled_and_encoded_with_no_body() {
    let receiver = Receiver::new();
    let flags = "--connector rest --operation E.v1 --csv people.csv --count 3 \
                 --path employee/{{EMPLID}}?dept={{Dept_Name}}";

    let summary = load_rows(&receiver, flags).ok();

    let first = format!("GET {REST}/E.v1/employee/KU1?dept=R%26D%20%2F%20West");
    let second = format!("GET {REST}/E.v1/employee/KU2?dept=");
    assert_eq!(request_lines(&receiver), [&*first, &second, &first]);
    assert_eq!(receiver.bodies(), ["", "", ""]);
    assert_has(&summary, &["E.v1/employee/{{EMPLID}}\n"]);
}

#[test]
fn a_path_with_no_rest_connector_earns_a_warning() {
    let receiver = Receiver::new();

    let output = load_rows(&receiver, "--operation E.v1 --path employee/1 --count 1");

    assert_has(&output.err, &["Add --connector rest"]);
    assert_eq!(request_lines(&receiver), [format!("POST {HTTP}")]);
}

#[test]
fn a_query_gets_each_rows_prompt() {
    let config = std::fs::read_to_string(repository("examples/demo.toml")).unwrap();
    let gateway = Gateway::start(&config, Store::None);
    let dates = "SINCE\n2015-08-17\nnot a date\n2020-07-14\n";
    std::fs::write(gateway.folder().join("dates.csv"), dates).unwrap();
    let flags = "--connector rest --operation ExecuteQuery.v1 --csv dates.csv --count 3 --path \
                 public/STAFF/JSON/NONFILE?prompt_uniquepromptname=HIRE_DT&prompt_fieldvalue={{since}}";

    let counts = Counts::of(&report(&gateway, flags));

    assert_eq!(counts, Counts::answered(2, 1));
}

#[test]
fn headers_and_users_are_filled_around_a_body_that_is_not() {
    let receiver = Receiver::new();
    let flags = "--operation A --csv people.csv --count 2 --body body.xml \
                 --user {{oprid}} --user-password {{pwd}} -H X-Person:{{emplid}}-{{n}}";

    load_rows(&receiver, flags).ok();

    let expected = [("ana:p:1", "KU1-1"), ("bo:p2", "KU2-2")];
    for (request, (credentials, person)) in receiver.wait_for(2).iter().zip(expected) {
        let basic = format!("Basic {}", base64(credentials.as_bytes()));
        assert_eq!(request.header("Authorization"), Some(&*basic));
        assert_eq!(request.header("X-Person"), Some(person));
        assert_eq!(request.text(), "<a>{{ as it is }}</a>");
    }
}

#[test]
fn a_password_that_only_has_braces_in_it_is_sent_as_it_is() {
    let receiver = Receiver::new();

    load_rows(&receiver, "--operation A --count 1 --password a{{b{#").ok();

    assert_eq!(receiver.requests()[0].header("Password"), Some("a{{b{#"));
}

#[test]
fn each_operation_of_a_mix_can_have_its_own_rows() {
    let receiver = Receiver::new();
    let flags = "--connector rest --operation P.v1 --operation J.v1 --path {{emplid}} \
                 --csv people.csv --csv jobs.csv --count 4";

    load_rows(&receiver, flags).ok();

    let paths = ["P.v1/KU1", "J.v1/J1", "P.v1/KU2", "J.v1/J2"];
    assert_eq!(
        request_lines(&receiver),
        paths.map(|it| format!("GET {REST}/{it}"))
    );
}

#[test]
fn a_row_or_a_name_that_cannot_be_used_is_refused_before_anything_is_sent() {
    let receiver = Receiver::new();
    for (flags, cause) in [
        ("--csv broken.csv -H X:{{emplid}}", "broken.csv:3: a header"),
        ("--csv jobs.csv --user {{oprid}}", "the columns EMPLID"),
        ("--connector rest --path {{emplid}}", "with --csv"),
    ] {
        let output = load_rows(&receiver, &format!("--operation A --count 9 {flags}"));
        assert_has(&output.failed(), &[cause]);
    }
    assert!(receiver.requests().is_empty());
}

#[test]
fn rows_that_would_fill_nothing_are_a_mistake() {
    let receiver = Receiver::new();
    for (flags, fix) in [
        ("", "nothing to fill"),
        (" --body body.xml", "use --template in place of --body"),
        (" --connector soap --path {{n}}", "--connector rest"),
    ] {
        let flags = format!("--operation A --count 1 --csv jobs.csv{flags}");
        assert_usage_error(load_rows(&receiver, &flags), fix);
    }
}

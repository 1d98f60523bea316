//! `psigw generate` and `psigw check`, on files as people save them.

use crate::rig::*;

const FROM_PAY: &str = "From: PAY | OperationName: PERSON.v1";

const CLEAN: &str = "EMPLID,RATE,HOURS,HIRE_DT
K1,1200.50,12,2019-03-25
K2,980.00,1500,2020-04-03
K3,-0.25,3,2021-12-31
";

/// A config in which PERSON has these versions.
fn person_with(versions: impl IntoIterator<Item = Table>) -> Config {
    let mut operation = named("PERSON");
    for version in versions {
        operation = operation.with("version", version);
    }
    Config::new()
        .node(named("PAY"))
        .transactions(&["PAY PERSON.v1 IA"])
        .operation(operation)
}

fn rowset(version: &str, fields: &[(&str, &str)]) -> Table {
    let mut table = named(version);
    for (name, kind) in fields {
        table = table.set(&format!("rowset.JOB.{name}"), *kind);
    }
    table
}

/// Runs `psigw generate` for PERSON in a folder with `files`.
fn generate(files: &[(&str, &str)], flags: &str) -> Output {
    let files: Vec<_> = files
        .iter()
        .map(|(name, text)| (*name, text.as_bytes()))
        .collect();
    let line = format!("generate --operation PERSON {flags}");
    psigw(folder_with(&files).path(), line.trim(), "")
}

fn from_csv(csv: &str, flags: &str) -> Output {
    generate(&[("a.csv", csv)], &format!("--csv a.csv {flags}"))
}

fn from_csv_with(config: &Config, csv: &str) -> Output {
    let files = [("a.csv", csv), ("psigw.toml", &config.to_string())];
    generate(&files, "--csv a.csv --config psigw.toml")
}

fn job_gateway(csv: &str) -> Gateway {
    let fields = [("EMPLID", "CHAR"), ("EFFDT", "DATE"), ("RATE", "NUMBER")];
    let config = person_with([rowset("v1", &fields)]);
    Gateway::with(
        &config,
        Store::None,
        &[("a.csv", &utf16(csv))],
        "exec psigw",
    )
}

#[test]
fn the_gateway_takes_an_invented_rowset() {
    let gateway = job_gateway("");
    let line = "generate --operation PERSON --config psigw.toml --rows 5";
    let message = psigw(gateway.folder(), line, "").ok();
    gateway.post(FROM_PAY, message).accepted();
}

#[test]
fn the_gateway_takes_a_rowset_from_a_spreadsheet() {
    let gateway = job_gateway(
        "New hires\n\nemplid;EffDt;rate\nA & B;25/03/2019;1.50\n007;04/03/2019;\nTotal;;1.50\n",
    );
    for flags in ["--config psigw.toml", "--record JOB"] {
        let line = format!("generate --operation PERSON --csv a.csv {flags}");
        let message = psigw(gateway.folder(), &line, "").ok();

        gateway.post(FROM_PAY, &message).accepted();
        assert_has(&message, &[">A &amp; B<", "<EFFDT>2019-03-04<"]);
        assert!(!message.contains("Total"), "{message}");
    }
}

#[test]
fn a_heading_with_signs_names_its_field_as_in_a_record() {
    let message = from_csv("EMPLID,Pay rate ($)\nK1,12\n", "--type PAY_RATE=char").ok();
    assert_has(&message, &["<PAY_RATE type=\"CHAR\"/>", "<PAY_RATE>12<"]);
}

#[test]
fn two_headings_for_one_field_are_refused() {
    let said = from_csv("EMPLID,Pay ($),Pay (%)\nK1,12,3\n", "").failed();
    assert_has(&said, &["two columns are named PAY."]);
}

#[test]
fn a_clean_file_keeps_its_values_and_gets_no_note() {
    let output = from_csv(CLEAN, "");
    assert_eq!(output.err, "");
    assert_has(
        &output.ok(),
        &[
            "<EMPLID type=\"CHAR\"/><RATE type=\"NUMBER\"/><HOURS type=\"NUMBER\"/>",
            "<HIRE_DT type=\"DATE\"/>",
            "<RATE>980.00</RATE><HOURS>1500</HOURS><HIRE_DT>2020-04-03</HIRE_DT>",
        ],
    );
}

#[test]
fn a_file_gives_the_same_rowset_however_it_was_saved() {
    let saved = [
        "EMPLID,RATE,HOURS,HIRE_DT
         K1,\"$1,200.50\",12,3/25/2019 0:00
         K2,$980.00,\"1,500\",4/3/2020 0:00
         K3,($0.25),3,12/31/2021 0:00",
        "EMPLID;RATE;HOURS;HIRE_DT
         K1;1.200,50;12;25.03.2019
         K2;980,00;1.500;03.04.2020
         K3;0,25-;3;31.12.2021",
        "EMPLID;RATE;HOURS;Hire\u{A0}Dt
         K1;1\u{202F}200,50;12;20190325
         K2;980,00;1\u{202F}500;20200403
         K3;\u{2212}0,25;3;20211231",
        "EMPLID,RATE,HOURS,HIRE_DT
         K1,1.20050E+03,1.2E+01,43549
         K2,9.8000E+02,1.5E+03,43924
         K3,-2.5E-01,3E+00,44561",
    ];

    let fields = [
        ("EMPLID", "CHAR"),
        ("RATE", "NUMBER"),
        ("HOURS", "NUMBER"),
        ("HIRE_DT", "DATE"),
    ];
    let config = person_with([rowset("v1", &fields)]);
    let expected = from_csv(CLEAN, "--record JOB").ok();
    for csv in saved {
        assert_eq!(from_csv(csv, "--record JOB").ok(), expected, "{csv}");
        assert_eq!(from_csv_with(&config, csv).ok(), expected, "{csv}");
    }
}

#[test]
fn a_number_that_reads_two_ways_needs_the_decimal_mark() {
    for (csv, with_point, with_comma) in [
        ("ID,QTY\nA,\"1,500\"\nB,12", ">1500<", ">1.500<"),
        ("ID;QTY\nA;1.500\nB;12", ">1.500<", ">1500<"),
    ] {
        let message = from_csv(csv, "").failed();
        assert_has(&message, &["line 2, in QTY", "--decimal point"]);

        assert_has(&from_csv(csv, "--decimal point").ok(), &[with_point]);
        assert_has(&from_csv(csv, "--decimal comma").ok(), &[with_comma]);
    }
}

#[test]
fn three_decimals_between_commas_are_a_plain_number() {
    assert_has(&from_csv("ID,FTE\nA,1.000", "").ok(), &["<FTE>1.000<"]);
}

#[test]
fn one_column_settles_the_order_of_dates_in_the_others() {
    let output = from_csv("ID,BORN,HIRED\nA,25/03/1980,03/04/2019", "");
    assert_has(&output.ok(), &["<HIRED>2019-04-03<"]);
}

#[test]
fn numbers_that_may_be_dates_name_the_flag_that_settles_it() {
    let csv = "ID,HIRED\nA,43549\nB,43924";

    let output = from_csv(csv, "");
    assert_has(
        &output.err,
        &["HIRED is read as NUMBER", "--type HIRED=DATE"],
    );
    assert_has(&output.ok(), &["<HIRED>43549<"]);

    let output = from_csv(csv, "--type hired=date");
    assert_eq!(output.err, "");
    assert_has(&output.ok(), &["<HIRED>2019-03-25<"]);
}

#[test]
fn a_cell_that_keeps_a_column_from_being_numbers_is_named() {
    let output = from_csv("ID,RATE\nA,1.5\nB,#DIV/0!\nC,2", "");
    assert_has(
        &output.err,
        &["RATE is read as CHAR", "\"#DIV/0!\" on line 3", "--type"],
    );
}

#[test]
fn codes_that_look_like_numbers_or_dates_stay_text() {
    for code in [
        "007",
        "12E3",
        "555 123 456",
        "53706-1234",
        "10.10.10.5",
        "20190325-001",
        "25-MAR-19 02.30.00 PM",
    ] {
        let message = from_csv(&format!("ID,CODE\nA,{code}"), "").ok();
        assert_has(&message, &["<CODE type=\"CHAR\"/>", &format!(">{code}<")]);
    }
}

#[test]
fn a_key_that_a_spreadsheet_has_rounded_is_refused() {
    let message = from_csv("NATIONAL_ID,N\n1.23457E+11,1", "").failed();
    assert_has(&message, &["line 2, in NATIONAL_ID", "digits"]);
}

#[test]
fn times_are_read_as_spreadsheets_save_them() {
    let config = person_with([rowset("v1", &[("AT", "DATETIME"), ("UNTIL", "TIME")])]);
    for row in ["3/25/2019 2:30 PM,5:00 PM", "43549.6041667,17:00"] {
        let message = from_csv_with(&config, &format!("AT,UNTIL\n{row}")).ok();
        assert_has(&message, &[">2019-03-25T14:30:00<", ">17:00:00<"]);
    }
}

#[test]
fn a_type_for_a_column_that_is_not_there_is_refused() {
    let message = from_csv(CLEAN, "--type RAET=char").failed();
    assert_has(&message, &["--type names RAET", "RATE"]);
}

#[test]
fn an_audit_action_goes_to_pscama() {
    let csv = "EMPLID,AUDIT_ACTN\nK1,d\nK2,A\nK3,";
    let config = person_with([rowset("v1", &[("EMPLID", "CHAR")])]);

    for message in [from_csv(csv, "").ok(), from_csv_with(&config, csv).ok()] {
        let tree = roxmltree::Document::parse(&message).unwrap();
        let actions: Vec<_> = tree
            .descendants()
            .filter(|node| node.has_tag_name("AUDIT_ACTN") && !node.has_attribute("type"))
            .map(|node| (node.parent().unwrap().tag_name().name(), node.text()))
            .collect();
        let expected = [Some("D"), Some("A"), None].map(|action| ("PSCAMA", action));
        assert_eq!(actions, expected);
    }
}

#[test]
fn an_unknown_audit_action_is_refused() {
    let message = from_csv("EMPLID,AUDIT_ACTN\nK1,X", "").failed();
    assert_has(&message, &["line 2, in AUDIT_ACTN", "A, C, D"]);
}

#[test]
fn a_csv_needs_the_version_where_there_are_several() {
    let versions = ["v1", "v2"].map(|version| rowset(version, &[("EMPLID", "CHAR")]));
    let output = from_csv_with(&person_with(versions), "EMPLID\nK1");
    assert_has(&output.failed(), &["has the versions v1, v2"]);
}

/// The files of a config in which PERSON's request is an element with this `content`.
fn schema_files(content: &str) -> [(&'static str, String); 3] {
    let config = person_with([named("v1").set("request.schema", "a.xsd")]);
    let schema = format!(
        "<schema xmlns='http://www.w3.org/2001/XMLSchema'>\
         <element name='PERSON'>{content}</element></schema>"
    );
    [
        ("psigw.toml", config.to_string()),
        ("a.xsd", schema),
        ("a.csv", CLEAN.into()),
    ]
}

fn with_schema(content: &str, line: &str) -> Output {
    let files = schema_files(content);
    let files = files
        .each_ref()
        .map(|(name, text)| (*name, text.as_bytes()));
    let line = format!("{line} --config psigw.toml");
    psigw(folder_with(&files).path(), &line, "")
}

#[test]
fn a_csv_that_the_request_schema_would_refuse_is_an_error() {
    let content = "<complexType><sequence><element name='ID'/></sequence></complexType>";
    let output = with_schema(content, "generate --operation PERSON --csv a.csv");
    assert_eq!(output.out, "");
    assert_has(&output.failed(), &["request schema of PERSON"]);
}

#[test]
fn a_csv_fills_a_request_schema_that_takes_a_rowset() {
    let content = "<complexType><sequence>\
                   <any processContents='skip' maxOccurs='2'/></sequence></complexType>";
    let output = with_schema(content, "generate --operation PERSON --csv a.csv");
    assert_has(&output.ok(), &["<RATE>1200.50<"]);
}

#[test]
fn an_invented_message_that_breaks_its_schema_is_a_warning() {
    let impossible = "<simpleType><restriction base='string'>\
                      <pattern value='A{5}'/><maxLength value='2'/></restriction></simpleType>";
    let output = with_schema(impossible, "generate --operation PERSON");
    assert_has(&output.err, &["warning:", "/PERSON"]);
    assert_has(&output.ok(), &["<PERSON"]);
}

#[test]
fn an_invented_message_that_fits_its_schema_is_no_warning() {
    let content = "<simpleType><restriction base='int'/></simpleType>";
    let output = with_schema(content, "generate --operation PERSON");
    assert_eq!((output.code, output.err.as_str()), (0, ""));
}

#[test]
fn a_character_that_xml_cannot_hold_is_refused() {
    let message = from_csv("ID,NAME\nA,\u{1B}[32mAnn", "").failed();
    assert_has(&message, &["line 2, in NAME", "U+001B"]);
}

//! Component interfaces.

use serde_json::json;

use super::*;

const ID: &str = "<EMPLID>0042</EMPLID>";

fn fault(reply: &Message) -> String {
    assert_eq!(reply.status(), 500, "{}", reply.text());
    texts(&reply.text(), "IBResponse/DefaultMessage").concat()
}

fn phone(attribute: &str, kind: &str, number: &str) -> String {
    format!("<PHONE {attribute}><KIND>{kind}</KIND><NUMBER>{number}</NUMBER></PHONE>")
}

#[test]
fn get_gives_the_properties_and_then_the_collections() {
    let reply = staffer(&start(&config()), "Get", "<emplid> 0042 </emplid>").text();
    let content = "<EMPLID>0042</EMPLID><NAME>A &amp; &lt;B&gt;</NAME><DEPTID>D10</DEPTID>\
                   <FTE>0.5</FTE><HIRE_DT>2021-03-08</HIRE_DT>\
                   <PHONE><KIND>HOME</KIND><NUMBER>555-0100</NUMBER></PHONE><PHONE><KIND>WORK";
    assert_has(
        &reply,
        &["<Get__CompIntfc__STAFFERResponse xmlns=", content],
    );
}

#[test]
fn the_reply_has_the_prefix_of_the_request() {
    let request = "<m38:Create__CompIntfc__STAFFER xmlns:m38='urn:x'><m38:EMPLID>1</m38:EMPLID>\
                   </m38:Create__CompIntfc__STAFFER>";
    let reply =
        start(&config()).post_to(SOAP, "SOAPAction: CI_STAFFER_C.V1", envelope("", request));
    assert_has(
        &reply.text(),
        &["<m38:detail><m38:STAFFER><m38:EMPLID>1</m38:EMPLID>"],
    );
}

#[test]
fn find_matches_the_start_of_a_text_and_all_of_a_number() {
    let gateway = start(&config());
    let found = |keys| texts(&staffer(&gateway, "Find", keys).text(), "STAFFER/EMPLID");
    assert_eq!(found("<EMPLID>0_0</EMPLID><NAME/>"), ["0007", "0100"]);
    assert_eq!(found("<FTE>0.50</FTE>"), ["0042"]);
    assert!(found("<NAME>Z</NAME>").is_empty());
}

#[test]
fn find_gives_at_most_300_rows() {
    let gateway = start(&config());
    let rows: Vec<_> = (0..301).map(|id| json!({ "EMPLID": id })).collect();
    gateway.ask_admin(
        "PUT /api/records/PERSON",
        "",
        json!({ "rows": rows }).to_string(),
    );
    assert_eq!(
        texts(&staffer(&gateway, "Find", "").text(), "STAFFER").len(),
        300
    );
}

#[test]
fn create_numbers_a_key_and_gives_it_to_the_collections() {
    let gateway = start(&config());
    let content = format!("<EMPLID>NEXT</EMPLID>{}<PHONE/>", phone("", "CELL", "1"));

    let reply = staffer(&gateway, "Create", &content).text();
    assert_eq!(texts(&reply, "detail/STAFFER/EMPLID"), ["0101"]);
    assert_eq!(
        column(&gateway, "", "PHONE", "EMPLID"),
        ["0042", "0042", "0101"]
    );
}

#[test]
fn callers_at_once_each_get_a_key_of_their_own() {
    let gateway = start(&config());
    std::thread::scope(|scope| {
        for _ in 0..20 {
            scope.spawn(|| assert_eq!(staffer(&gateway, "Create", "<EMPLID/>").status(), 200));
        }
    });
    assert_eq!(column(&gateway, "", "PERSON", "EMPLID")[22], "0120");
}

#[test]
fn update_keeps_what_is_not_sent_or_is_empty() {
    let gateway = start(&config());
    staffer(
        &gateway,
        "Updatedata",
        &format!("{ID}<NAME/><HIRE_DT>2022/01/31</HIRE_DT>"),
    );

    let row = &gateway.api("/api/records/PERSON", None)["rows"][1];
    let kept = json!({ "EMPLID": "0042", "NAME": "A & <B>", "DEPTID": "D10", "FTE": 0.5, "HIRE_DT": "2022-01-31" });
    assert_eq!(*row, kept);
}

#[test]
fn update_changes_inserts_and_deletes_the_rows_of_a_collection() {
    let gateway = start(&config());
    let rows = [
        phone("", "HOME", "new"),
        phone("", "CELL", "added"),
        phone("CINodeAction='DELETE'", "WORK", ""),
    ];
    staffer(&gateway, "Update", &format!("{ID}{}", rows.concat()));
    assert_eq!(column(&gateway, "", "PHONE", "NUMBER"), ["added", "new"]);
}

#[test]
fn a_call_that_fails_saves_nothing() {
    let gateway = start(&config());
    let rows = phone("", "CELL", "1") + &phone("action='insert'", "HOME", "2");

    let reply = staffer(
        &gateway,
        "Update",
        &format!("{ID}<DEPTID>D99</DEPTID>{rows}"),
    );
    assert_has(&fault(&reply), &["(91,49)"]);
    assert_eq!(column(&gateway, "", "PHONE", "KIND"), ["HOME", "WORK"]);
    assert_eq!(column(&gateway, "", "PERSON", "DEPTID")[1], "D10");
}

#[test]
fn errors_have_the_words_and_numbers_of_peoplesoft() {
    let gateway = start(&config());
    let no_row = "No rows exist for the specified keys.  {STAFFER} (91,50)";
    for (method, content, expected) in [
        ("Get", "<EMPLID>9</EMPLID>", no_row),
        ("Update", "<EMPLID>9</EMPLID>", no_row),
        (
            "Create",
            ID,
            "Row already exists with the specified keys.  {STAFFER} (91,49)",
        ),
        (
            "Create",
            "<NAME>A</NAME>",
            "The key EMPLID was not found in the request. (158,16017)",
        ),
    ] {
        assert_eq!(fault(&staffer(&gateway, method, content)), expected);
    }
}

#[test]
fn a_fault_has_the_message_set_and_the_keys() {
    let reply = staffer(&start(&config()), "Get", "<EMPLID>&lt;9</EMPLID>").text();
    assert_has(
        &reply,
        &["<MessageSetID>91</MessageSetID><MessageID>50</MessageID>"],
    );
    assert_eq!(
        texts(&reply, "MessageParameters/keyinformation/EMPLID"),
        ["<9"]
    );
}

#[test]
fn a_mistake_is_explained() {
    let gateway = start(&config());
    for (method, content, expected) in [
        ("Update", "<NAEM>A</NAEM>", "Did you mean NAME?"),
        ("Update", "<PHONES><KIND/></PHONES>", "Did you mean PHONE?"),
        (
            "Update",
            "<FTE>half</FTE>",
            "In PERSON.FTE, \"half\" is not a NUMBER",
        ),
        ("Update", "<FTE>1</FTE><FTE>2</FTE>", "given twice"),
        (
            "Update",
            "<PHONE><EMPLID>0007</EMPLID><KIND>A</KIND></PHONE>",
            "other keys",
        ),
        (
            "Update",
            "<PHONE CINodeAction='drop'/>",
            "insert, update, delete",
        ),
        ("Update", "<PHONE>555</PHONE>", "is a collection"),
        ("Find", "<DEPTID>D</DEPTID>", "Use EMPLID, NAME, FTE"),
    ] {
        let reply = staffer(&gateway, method, &format!("{ID}{content}"));
        assert_has(&reply.refused("handler-error"), &[expected]);
    }
}

#[test]
fn a_fault_strikes_a_call_and_verify_counts_the_next() {
    let gateway = start(&config());
    gateway.api(
        "/api/faults",
        json!({ "operation": "CI_STAFFER_C", "error": "busy", "times": 1 }),
    );

    staffer(&gateway, "Create", "<EMPLID>1</EMPLID>").refused("busy");
    assert_eq!(
        staffer(&gateway, "Create", "<EMPLID>1</EMPLID>").status(),
        200
    );
    gateway
        .command("verify --operation CI_STAFFER_C --count 1", "")
        .ok();
}

#[test]
fn with_transactions_of_its_own_an_operation_is_closed_to_other_nodes() {
    let config = config()
        .node(named("PAY"))
        .transactions(&["PAY CI_STAFFER_G.V1 IS"]);
    let gateway = start(&config);
    staffer(&gateway, "Get", ID).refused("no-transaction");

    let request = format!("<Get__CompIntfc__STAFFER>{ID}</Get__CompIntfc__STAFFER>");
    let reply = gateway.post("From: PAY | OperationName: CI_STAFFER_G.V1", request);
    assert_eq!(texts(&reply.text(), "DEPTID"), ["D10"]);
}

#[test]
fn check_warns_of_a_stub_that_hides_a_component() {
    let config = config().stub(for_operation("CI_STAFFER_G").set("body", "<A/>"));
    assert_has(
        &check(&config, PEOPLE).err,
        &["the component STAFFER gets none"],
    );
}

#[test]
fn behind_an_imported_wsdl_it_has_that_wsdls_names_order_and_namespace() {
    let read = |name| std::fs::read(repository("tests/fixtures/roles").join(name)).unwrap();
    let files = ["CI_USER_ROLES.1.wsdl", "users.csv", "roles.csv"].map(|name| (name, read(name)));
    let files = files.each_ref().map(|(name, bytes)| (*name, &bytes[..]));
    let config = String::from_utf8(read("psigw.toml")).unwrap();
    let gateway = Gateway::with(&config, Store::None, &files, "exec psigw");

    let request = "<Get__CompIntfc__USER_ROLES xmlns='urn:example:schemas/M1.V1'>\
                   <KEYPROP_Emplid>0042</KEYPROP_Emplid></Get__CompIntfc__USER_ROLES>";
    let reply = gateway.post_to(SOAP, "SOAPAction: Get.V1", envelope("", request));
    let expected = "Response xmlns=\"urn:example:schemas/M2.V1\"><Oprid>USER42</Oprid>\
                    <KEYPROP_Emplid>0042</KEYPROP_Emplid><Locked/>\
                    <User_Role><RoleName>Advisor</RoleName></User_Role>";
    assert_has(&reply.text(), &[expected]);
    assert_has(&gateway.log(), &["has Locked, for which USER has no field"]);
}

fn bare_phones(kinds: std::ops::Range<usize>) -> String {
    kinds
        .map(|kind| format!("<PHONE><KIND>{kind}</KIND></PHONE>"))
        .collect()
}

#[test]
fn each_copy_of_a_parents_key_is_charged_to_the_memory() {
    let gateway = start(&config().set("limits.memory", "4MiB"));
    let content = format!(
        "<EMPLID>{}</EMPLID>{}",
        "x".repeat(20_000),
        bare_phones(0..300)
    );
    let said = staffer(&gateway, "Create", &content).refused("too-large");
    assert_has(&said, &["These rows", "limits.memory"]);
}

#[test]
fn the_fields_that_a_child_row_leaves_out_are_charged_to_the_memory() {
    let content = format!("{ID}{}", bare_phones(0..1000));
    let said = staffer(&start(&with_wide_phones()), "Update", &content).refused("too-large");
    assert_has(&said, &["These rows", "limits.memory"]);
}

#[test]
fn the_stored_rows_that_a_call_reads_are_charged_to_the_memory() {
    let more: String = (0..200).map(|number| format!(",F{number}")).collect();
    let rows: String = (0..1000).map(|kind| format!("0042,{kind}\n")).collect();
    let rows = format!("EMPLID,KIND{more}\n{rows}");
    let config = with_wide_phones().set_in("record", named("PHONE"), "rows", rows);
    staffer(&start(&config), "Get", ID).refused("too-large");
}

#[test]
fn a_long_pattern_is_refused() {
    let content = format!("<NAME>%{}</NAME>", "a".repeat(1000));
    let said = staffer(&start(&config()), "Find", &content).refused("too-large");
    assert_has(&said, &["1000 bytes"]);
}

#[test]
fn a_request_that_nests_too_deeply_is_too_large() {
    let content = "<a>".repeat(64) + &"</a>".repeat(64);
    let said = staffer(&start(&config()), "Get", &content).refused("too-large");
    assert_has(&said, &["up to 64 nested elements"]);
}

#[test]
fn update_clears_what_is_sent_as_nil() {
    let gateway = start(&config());
    let nil = "xmlns:xsi='http://www.w3.org/2001/XMLSchema-instance' xsi:nil";
    let content = format!(
        "{ID}<NAME {nil}='true'/><DEPTID {nil}='false'/><FTE {nil}='1'/><HIRE_DT {nil}='true'/>\
         <PHONE><KIND>HOME</KIND><NUMBER {nil}='true'/></PHONE>"
    );
    staffer(&gateway, "Update", &content);

    let row = &gateway.api("/api/records/PERSON", None)["rows"][1];
    let cleared = json!({ "EMPLID": "0042", "NAME": "", "DEPTID": "D10", "FTE": 0, "HIRE_DT": "" });
    assert_eq!(*row, cleared);
    assert_eq!(column(&gateway, "", "PHONE", "NUMBER"), ["", "555-0101"]);
}

#[test]
fn a_find_that_would_take_long_is_stopped() {
    let name = "v".repeat(5000);
    let rows: String = (0..3000).map(|id| format!("K{id},{name}\n")).collect();
    let people = format!("{PEOPLE}{rows}");
    let gateway = Gateway::with_files(&config(), Store::None, &[("people.csv", people.as_bytes())]);

    let content = format!("<NAME>%{}x</NAME>", &name[..990]);
    let said = staffer(&gateway, "Find", &content).refused("handler-error");
    assert_has(&said, &["3 seconds"]);
}

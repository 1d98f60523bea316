//! Query Access Service.

use serde_json::json;

use super::*;

const STAFF: &str =
    "SELECT A.EMPLID, A.NAME, A.FTE, A.HIRE_DT FROM PS_PERSON A WHERE A.DEPTID = :1 ORDER BY 1";
const IN_D10: &str = "prompt_uniquepromptname=P1&prompt_fieldvalue=D10";

/// With the query Q, whose prompts are P1, P2 and so on.
fn with_sql(sql: &str) -> Config {
    let prompts = (1..9).filter(|number| sql.contains(&format!(":{number}")));
    let prompts: Vec<_> = prompts.map(|number| format!("P{number}")).collect();
    config().with("query", named("Q").set("sql", sql).set("prompts", prompts))
}

fn execute(gateway: &Gateway, name: &str, kind: &str, parameters: &str) -> Message {
    let path = format!("{REST}/PSFT_HR/ExecuteQuery.v1/public/{name}/{kind}/NONFILE");
    gateway.request(&format!("GET {path}?{parameters}"), "", "")
}

fn rows(gateway: &Gateway, name: &str, parameters: &str) -> Value {
    let reply = execute(gateway, name, "JSON", parameters);
    assert_eq!(reply.status(), 200, "{}", reply.text());
    reply.json()["data"]["query"]["rows"].take()
}

fn ids(gateway: &Gateway, name: &str, parameters: &str) -> Vec<Value> {
    let rows = rows(gateway, name, parameters);
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| row["EMPLID"].clone()).collect()
}

/// The body that asks for Q in D10, in the messages that begin with `stem`.
fn body(stem: &str, more: &str) -> String {
    format!(
        "<{stem}_REQ_MSG><{stem}_REQ><QueryName>Q</QueryName><OwnerType>PUBLIC</OwnerType>\
         <OutResultType>xmlp</OutResultType>{more}<Prompts><PROMPT><PSQueryName/>\
         <UniquePromptName>P1</UniquePromptName><FieldValue>D10</FieldValue></PROMPT></Prompts>\
         </{stem}_REQ></{stem}_REQ_MSG>"
    )
}

fn soap(gateway: &Gateway, action: &str, body: &str) -> Message {
    gateway.post_to(SOAP, &format!("SOAPAction: {action}"), envelope("", body))
}

#[test]
fn json_is_written_as_peoplesoft_writes_it() {
    let reply = execute(
        &start(&with_sql(STAFF)),
        "Q",
        "json",
        &format!("{IN_D10}&maxrows=1"),
    );
    assert_eq!(reply.header("content-type"), Some("application/json"));
    assert_eq!(
        reply.text(),
        r#"{"status":"success","data":{"query":{"numrows":1,"queryname=":"Q","rows":[{"attr:rownumber":1,"EMPLID":"0007","NAME":"Ñu","FTE":1,"HIRE_DT":""}]}}}"#
    );
}

#[test]
fn xmlp_has_text_in_cdata_and_the_rest_bare() {
    let reply = execute(&start(&with_sql(STAFF)), "Q", "XMLP", IN_D10).text();
    let second = "<row rownumber=\"2\"><A.EMPLID><![CDATA[0042]]></A.EMPLID>\
                  <A.NAME><![CDATA[A & <B>]]></A.NAME><A.FTE>0.5</A.FTE>\
                  <A.HIRE_DT>2021-03-08</A.HIRE_DT></row>";
    assert_has(
        &reply,
        &[
            "<query numrows=\"2\" queryname=\"Q\"",
            "<A.HIRE_DT/>",
            second,
        ],
    );
}

#[test]
fn a_web_row_set_describes_its_columns() {
    let reply = execute(&start(&with_sql(STAFF)), "Q", "WEBROWSET", IN_D10).text();
    assert_eq!(
        texts(&reply, "column-name"),
        ["A.EMPLID", "A.NAME", "A.FTE", "A.HIRE_DT"]
    );
    assert_eq!(texts(&reply, "column-type"), ["12", "12", "3", "91"]);
    assert_eq!(texts(&reply, "column-precision"), ["0", "0", "1", "0"]);
    assert_eq!(
        texts(&reply, "columnValue")[4..],
        ["0042", "A & <B>", "0.5", "2021-03-08"]
    );
}

#[test]
fn json_keys_keep_their_aliases_if_two_would_collide() {
    let sql = "SELECT A.EMPLID, B.EMPLID, count(*) FROM PS_PERSON A JOIN PS_PHONE B USING (EMPLID)";
    let expected =
        json!([{ "attr:rownumber": 1, "A.EMPLID": "0042", "B.EMPLID": "0042", "EXPR3_3": 2 }]);
    assert_eq!(rows(&start(&with_sql(sql)), "Q", ""), expected);
}

#[test]
fn filter_fields_keep_the_order_of_the_query() {
    let parameters = format!("{IN_D10}&maxrows=1&filterfields=A.FTE,EMPLID");
    let rows = rows(&start(&with_sql(STAFF)), "Q", &parameters);
    assert_eq!(
        rows.to_string(),
        r#"[{"attr:rownumber":1,"EMPLID":"0007","FTE":1}]"#
    );
}

#[test]
fn the_prompts_of_a_record_filter_unless_they_are_empty() {
    let prompts = vec!["DEPTID", "NAME", "FTE >= LEAST"];
    let gateway = start(&config().set_in("query", named("PEOPLE"), "prompts", prompts));
    let parameters = "prompt_uniquepromptname=DEPTID,NAME,LEAST&prompt_fieldvalue=,,0.75";
    assert_eq!(ids(&gateway, "PEOPLE", parameters), ["0007", "0100"]);
}

#[test]
fn a_value_with_a_parameter_of_its_own_keeps_its_commas() {
    let gateway = start(&with_sql("SELECT :2 AS EMPLID UNION ALL SELECT :1"));
    let parameters = "prompt_uniquepromptname=P1&prompt_fieldvalue=a,b\
                      &prompt_uniquepromptname=P2&prompt_fieldvalue=c";
    assert_eq!(ids(&gateway, "Q", parameters), ["c", "a,b"]);
}

#[test]
fn a_prompt_never_becomes_sql() {
    let parameters = "prompt_uniquepromptname=P1&prompt_fieldvalue=x'%20OR%20'1'='1";
    assert_eq!(rows(&start(&with_sql(STAFF)), "Q", parameters), json!([]));
}

#[test]
fn a_client_pages_by_a_row_number() {
    let sql = "SELECT EMPLID FROM (SELECT EMPLID, row_number() OVER (ORDER BY EMPLID) N \
               FROM PS_PERSON) WHERE N BETWEEN :1 AND :2";
    let parameters = "prompt_uniquepromptname=P1,P2&prompt_fieldvalue=2,10";
    assert_eq!(
        ids(&start(&with_sql(sql)), "Q", parameters),
        ["0042", "0100"]
    );
}

#[test]
fn a_prompt_beside_an_expression_finds_its_rows() {
    for (condition, value, expected) in [
        ("substr(HIRE_DT, 1, 4) >= :1", "2021", &["0042"][..]),
        ("FTE * 100 = :1", "75", &["0100"]),
        ("substr(EMPLID, 1, 2) = :1", "01", &["0100"]),
        ("FTE / 2 = :1", "0.5", &["0007"]),
        (
            "(:1 = ' ' OR DEPTID = :1) AND FTE < 1",
            "",
            &["0042", "0100"],
        ),
        ("EMPLID = :1", "42", &[]),
        (
            "HIRE_DT BETWEEN :1 AND '2020-12-31'",
            "2020/01/01",
            &["0100"],
        ),
    ] {
        let sql = format!("SELECT EMPLID FROM PS_PERSON WHERE {condition} ORDER BY 1");
        let parameters = format!("prompt_uniquepromptname=P1&prompt_fieldvalue={value}");
        assert_eq!(
            ids(&start(&with_sql(&sql)), "Q", &parameters),
            expected,
            "{condition}"
        );
    }
}

#[test]
fn a_prompt_has_the_type_of_the_field_beside_it() {
    let gateway = start(&with_sql(
        "SELECT NAME FROM PS_PERSON A WHERE A.HIRE_DT > :1",
    ));
    let said = execute(&gateway, "Q", "JSON", IN_D10).refused("handler-error");
    assert_has(&said, &["\"D10\" is not a DATE"]);
}

#[test]
fn the_columns_of_a_query_export_are_prompts_without_their_aliases() {
    let export = named("EXPORT").set("rows", "A.EMPLID,B.DESCR\n1,x\n2,y");
    let config = config()
        .with("record", export)
        .with("query", named("Q").set("record", "EXPORT"));
    assert_eq!(
        ids(
            &start(&config),
            "Q",
            "prompt_uniquepromptname=DESCR&prompt_fieldvalue=y"
        ),
        ["2"]
    );
}

#[test]
fn a_mistake_is_a_failure_in_json_and_is_explained() {
    let gateway = start(&with_sql(STAFF));
    for (name, parameters, expected) in [
        ("PEOPEL", "", "Did you mean PEOPLE?"),
        (
            "PEOPLE",
            "prompt_uniquepromptname=deptid&prompt_fieldvalue=D",
            "write DEPTID",
        ),
        (
            "PEOPLE",
            "prompt_uniquepromptname=FTE&prompt_fieldvalue=x",
            "not a NUMBER",
        ),
        (
            "PEOPLE",
            "prompt_uniquepromptname=FTE,NAME&prompt_fieldvalue=1",
            "2 and 1",
        ),
        ("PEOPLE", "filterfields=NAMES", "Did you mean NAME?"),
        ("PEOPLE", "maxrows=all", "whole number"),
        ("PEOPLE", "isconnectedquery=Y", "only N"),
        ("Q", "", "needs the prompt P1"),
    ] {
        let reply = execute(&gateway, name, "JSON", parameters);
        assert_eq!(
            (reply.status(), &reply.json()["status"]),
            (500, &json!("fail"))
        );
        assert_has(&reply.refused("handler-error"), &[expected]);
    }
}

#[test]
fn only_one_select_passes_check() {
    for sql in [
        "DELETE FROM PS_PERSON RETURNING EMPLID",
        "SELECT 1; DELETE FROM PS_PERSON",
        "WITH A AS (SELECT 1) UPDATE PS_PERSON SET FTE = 0",
        "PRAGMA table_list",
        "ATTACH 'other.db' AS OTHER",
        "VACUUM INTO 'copy.db'",
    ] {
        assert_has(
            &check(&with_sql(sql), PEOPLE).failed(),
            &["only one SELECT"],
        );
    }
}

#[test]
fn check_names_the_near_miss_of_a_table_or_a_column() {
    let said = |sql| check(&with_sql(sql), PEOPLE).failed();
    assert_has(
        &said("SELECT * FROM PS_PERSONS"),
        &["Did you mean PS_PERSON?"],
    );
    assert_has(
        &said("SELECT A.EMPID FROM PS_PERSON A"),
        &["Did you mean EMPLID?"],
    );
}

#[test]
fn a_query_that_never_ends_is_stopped() {
    let sql =
        "WITH RECURSIVE N(I) AS (SELECT 1 UNION ALL SELECT I + 1 FROM N) SELECT max(I) FROM N";
    let gateway = start(&with_sql(sql));
    let said = execute(&gateway, "Q", "JSON", "").refused("handler-error");
    assert_has(&said, &["3 seconds"]);
    assert_eq!(ids(&gateway, "PEOPLE", "maxrows=1"), ["0007"]);
}

#[test]
fn a_result_is_bounded_by_the_memory() {
    let sql = "WITH RECURSIVE N(I) AS (SELECT 1 UNION ALL SELECT I + 1 FROM N) SELECT I FROM N";
    let gateway = start(&with_sql(sql).set("limits.memory", "1MiB"));
    assert_has(
        &execute(&gateway, "Q", "JSON", "").refused("too-large"),
        &["maxrows"],
    );
}

#[test]
fn a_post_and_a_soap_call_give_the_same_rows() {
    let gateway = start(&with_sql(STAFF));
    let request = body("QAS_EXEQRY_SYNC", "<MaxRows>1</MaxRows>");

    for reply in [
        gateway.post_to(&format!("{REST}/ExecuteAdhocQuery.v1/"), "", &request),
        gateway.post_to(
            &format!("{REST}/ExecuteAdhocQuery.v1/executeadhocquery"),
            "",
            &request,
        ),
        soap(&gateway, "QAS_EXECUTEQRYSYNC_OPER.VERSION_1", &request),
    ] {
        assert_eq!(texts(&reply.text(), "row/A.EMPLID"), ["0007"]);
    }
}

#[test]
fn polling_gives_every_row_once_and_says_which_block_is_the_last() {
    let sql = "WITH RECURSIVE N(I) AS (SELECT 1 UNION ALL SELECT I + 1 FROM N LIMIT 50) \
               SELECT I FROM N WHERE :1 <> ''";
    let gateway = start(&with_sql(sql));
    let request = body("QAS_EXEQRYSYNCPOLL", "<BlockSizeKB>1</BlockSizeKB>");
    let started = soap(&gateway, "QAS_EXECUTEQRYSYNCPOLL_OPER.VERSION_1", &request).text();
    let id = &texts(&started, "QAS_EXEQRYSYNCPOLL_RESP/PTQASWRK/QueryInstance")[0];

    let blocks = [1, 2, 3].map(|number| {
        let request = format!(
            "<QAS_GETQUERYRESULTS_REQ_MSG><R><BlockNumber>{number}</BlockNumber>\
             <QueryInstance>{id}</QueryInstance></R></QAS_GETQUERYRESULTS_REQ_MSG>"
        );
        soap(&gateway, "QAS_GETQUERYRESULTS_OPER.VERSION_2", &request).text()
    });
    let all = |path| Vec::from_iter(blocks.iter().flat_map(|block| texts(block, path)));
    assert_eq!(
        all("status"),
        ["blockRetrieved", "blockRetrieved", "finalBlockRetrieved"]
    );
    assert_eq!(
        all("row/I"),
        Vec::from_iter((1..=50).map(|it| it.to_string()))
    );
}

#[test]
fn the_listing_matches_by_prefix() {
    let line = format!("GET {REST}/ListQuery.v1/public/listquery?search=pe&maxrows=50");
    let reply = start(&with_sql(STAFF)).request(&line, "", "").text();
    assert_eq!(
        texts(&reply, "QAS_LISTQUERY_RESP/PTQASWRK/QueryName"),
        ["PEOPLE"]
    );
}

#[test]
fn a_stub_that_matches_comes_before_the_query() {
    let stub = for_operation("ExecuteQuery").set("when.path.query", "OTHER");
    let gateway = start(&config().stub(stub.set("body", "stubbed")));
    assert_eq!(execute(&gateway, "OTHER", "JSON", "").text(), "stubbed");
    assert_eq!(ids(&gateway, "PEOPLE", "maxrows=1"), ["0007"]);
}

#[test]
fn an_operation_that_names_its_users_is_closed_to_others() {
    let config = config()
        .with("user", named("APP").set("password", "pw"))
        .operation(named("ExecuteQuery").set("users", vec!["APP"]));
    assert_eq!(execute(&start(&config), "PEOPLE", "JSON", "").status(), 401);
}

/// What `check` warns of, with `query` over the record PAY.
fn warnings_over(pay: Table, query: Table) -> String {
    let rows = "CODE,RATE,SINCE,NOTE\n010,9,3/25/2019,a\n020,10,,b";
    let config = config().with("record", pay.set("rows", rows));
    check(&config.with("query", query), PEOPLE).err
}

#[test]
fn check_warns_of_a_prompt_that_orders_numbers_or_dates_as_text() {
    let prompts = vec!["RATE >", "SINCE <="];
    let query = named("Q").set("record", "PAY").set("prompts", prompts);
    assert_has(
        &warnings_over(named("PAY"), query),
        &[
            "Q compares PAY.RATE as text",
            "\"SINCE\" = \"date\"",
            "guess = true",
        ],
    );
}

#[test]
fn check_warns_of_sql_that_orders_numbers_as_text() {
    let sql = "SELECT A.CODE FROM PS_PAY A WHERE A.RATE BETWEEN :1 AND 99";
    let query = named("Q").set("sql", sql).set("prompts", vec!["LOW"]);
    assert_has(
        &warnings_over(named("PAY"), query),
        &["\"RATE\" = \"number\""],
    );
}

#[test]
fn codes_words_equality_and_declared_text_get_no_warning() {
    let prompts = vec!["CODE >", "NOTE >", "SINCE", "RATE >"];
    let query = named("Q").set("record", "PAY").set("prompts", prompts);
    assert_eq!(
        warnings_over(named("PAY").set("types.RATE", "text"), query),
        ""
    );
}

#[test]
fn a_prompt_sent_as_a_plain_parameter_gets_a_warning() {
    let gateway = start(&config());
    let is_warned = |parameters| {
        rows(&gateway, "PEOPLE", parameters);
        let journal = gateway.api("/api/requests", None).to_string();
        journal.contains("ignored-parameter")
    };
    assert!(!is_warned("MaxRows=1&json_resp=true"));
    assert!(is_warned("DEPTID=D10"));
}

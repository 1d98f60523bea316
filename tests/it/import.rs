//! From a WSDL or an export to a running gateway.

use std::path::Path;

use crate::rig::*;

const GET_ORDER: &str = "<GetOrder xmlns='urn:example:orders'>\n <Id>AB1234</Id></GetOrder>";

fn orders_file(name: &str) -> String {
    std::fs::read_to_string(repository("tests/fixtures/orders").join(name)).unwrap()
}

/// Imports `files` in `folder`, and serves the result.
fn serve_import(folder: &Path, files: &str) -> Gateway {
    let config = psigw(folder, &format!("import {files}"), "").ok();
    Gateway::start(&config, Store::Memory)
}

fn orders_gateway() -> Gateway {
    serve_import(&repository("tests/fixtures"), "orders/ORDERS.1.wsdl")
}

fn soap_call(gateway: &Gateway, action: &str, body: &str) -> Message {
    let envelope = format!(
        "<s:Envelope xmlns:s='http://schemas.xmlsoap.org/soap/envelope/'>\
         <s:Body>{body}</s:Body></s:Envelope>"
    );
    gateway.post_to(SOAP, &format!("SOAPAction: {action}"), envelope)
}

fn get(gateway: &Gateway, path: &str) -> String {
    gateway.request(&format!("GET {path}"), "", "").text()
}

#[test]
fn an_imported_wsdl_gives_a_config_without_warnings() {
    let gateway = orders_gateway();
    let output = psigw(gateway.folder(), "check --config psigw.toml", "");
    assert_has(&output.ok(), &["2 transactions, 1 stub, 0 warnings"]);
}

#[test]
fn an_imported_wsdl_is_served_with_the_gateways_address() {
    let gateway = orders_gateway();
    let wsdl = get(&gateway, &format!("{SOAP}/ORDERS.1.wsdl"));
    assert_has(&wsdl, &[&format!("location=\"{}{SOAP}", gateway.url())]);
}

#[test]
fn an_imported_schema_is_served_wherever_clients_look() {
    let gateway = orders_gateway();
    for path in [
        format!("{SOAP}/PSFT_HR/COMMON.V1.xsd"),
        format!("{SOAP}?Operation=GetSchema&xsd=COMMON.V1"),
        "/PSIGW/COMMON.V1.xsd".into(),
    ] {
        assert_has(&get(&gateway, &path), &["name=\"OrderId\""]);
    }
}

#[test]
fn an_imported_operation_is_answered_by_its_schema() {
    assert_has(
        &soap_call(&orders_gateway(), "ORDER_GET.V1", GET_ORDER).text(),
        &[
            "<GetOrderResponse xmlns=\"urn:example:orders\" revision=\"1\">",
            "<Id xmlns=\"urn:example:common\">AA1111</Id>",
            ">OPEN<",
        ],
    );
}

#[test]
fn an_imported_request_schema_is_enforced() {
    let gateway = orders_gateway();
    let refusal = |body: String| soap_call(&gateway, "ORDER_GET.V1", &body).refused("invalid-body");

    assert_has(
        &refusal(GET_ORDER.replace("AB1234", "ab")),
        &["/GetOrder/Id is \"ab\"", "pattern"],
    );
    assert_has(
        &refusal(GET_ORDER.replace("orders", "other")),
        &["the root must be GetOrder in the namespace \"urn:example:orders\""],
    );
}

#[test]
fn an_operation_without_output_is_asynchronous() {
    let body = "<CancelOrder xmlns='urn:example:orders'>AB1234</CancelOrder>";
    let reply = soap_call(&orders_gateway(), "CancelOrder.V2", body);
    assert_eq!(reply.status(), 202);
}

#[test]
fn a_stub_that_is_edited_out_of_its_schema_is_a_warning() {
    let gateway = orders_gateway();
    gateway.reconfigure(|config| config.replace(">OPEN<", ">LOST<"));
    assert_has(
        &gateway.log(),
        &[
            "breaks the response schema of ORDER_GET.V1",
            "/GetOrderResponse/Status is \"LOST\"",
        ],
    );
}

#[test]
fn an_import_by_url_is_read_from_beside_the_wsdl_and_never_fetched() {
    let site = Receiver::new();
    let url = format!("{}?Operation=GetSchema&amp;xsd=COMMON.V1", site.url);
    let wsdl = orders_file("ORDERS.1.wsdl").replace("COMMON.V1.xsd", &url);
    let folder = folder_with(&[("a.wsdl", &utf16(&wsdl))]);

    let without = psigw(folder.path(), "import a.wsdl", "");
    assert_has(&without.err, &["never follows a URL", "COMMON.V1.xsd"]);

    let saved = folder.path().join("common.v1.xsd");
    std::fs::write(saved, orders_file("COMMON.V1.xsd")).unwrap();
    assert_has(&psigw(folder.path(), "import a.wsdl", "").ok(), &["AA1111"]);
    assert!(site.requests().is_empty());
}

#[test]
fn a_renamed_schema_is_found_by_its_namespace() {
    let schema = orders_file("COMMON.V1.xsd");
    let folder = folder_with(&[
        ("a.wsdl", orders_file("ORDERS.1.wsdl").as_bytes()),
        ("download.xml", schema.as_bytes()),
        ("download (1).xml", schema.as_bytes()),
        ("broken.xsd", b"<"),
    ]);
    let gateway = serve_import(folder.path(), "a.wsdl");

    let reply = soap_call(&gateway, "ORDER_GET.V1", GET_ORDER);
    assert_has(&reply.text(), &["AA1111"]);
    soap_call(&gateway, "ORDER_GET.V1", &GET_ORDER.replace("AB", "")).refused("invalid-body");
}

#[test]
fn of_two_schemas_for_one_namespace_neither_is_guessed() {
    let schema = orders_file("COMMON.V1.xsd");
    let folder = folder_with(&[
        ("a.wsdl", orders_file("ORDERS.1.wsdl").as_bytes()),
        ("old.xsd", schema.as_bytes()),
        ("new.xsd", schema.replace("OPEN", "NEW").as_bytes()),
    ]);

    let output = psigw(folder.path(), "import a.wsdl", "");
    assert_has(&output.err, &["Save it as", "ORDER_GET are not checked"]);
}

/// A WSDL as PeopleSoft writes one, with a schema file for each of the operations FIND and GET.
fn wsdl_with_two_schemas() -> String {
    let each = |text: &str| text.replace("NAME", "FIND") + &text.replace("NAME", "GET");
    let imports = each("<x:import namespace='urn:NAME' schemaLocation='NAME.xsd'/>");
    let messages =
        each("<message name='NAME'><part name='p' element='m:Key' xmlns:m='urn:NAME'/></message>");
    let operations =
        each("<operation name='NAME'><input message='NAME'/><output message='NAME'/></operation>");
    format!(
        "<definitions name='PAY' xmlns='http://schemas.xmlsoap.org/wsdl/'>
           <types><x:schema xmlns:x='http://www.w3.org/2001/XMLSchema'>{imports}</x:schema></types>
           {messages}<portType name='Pay'>{operations}</portType>
         </definitions>"
    )
}

/// A schema whose element Key has the type `kind`, after any `links` to other files.
fn key_schema(namespace: &str, links: &str, kind: &str) -> String {
    format!(
        "<schema xmlns='http://www.w3.org/2001/XMLSchema' xmlns:t='urn:TYPES'
           targetNamespace='{namespace}'>{links}<element name='Key' type='{kind}'/></schema>"
    )
}

#[test]
fn a_missing_schema_leaves_only_its_own_operation_unchecked() {
    let import_types = "<import namespace='urn:TYPES' schemaLocation='TYPES.xsd'/>";
    let include_part = "<include schemaLocation='PART.xsd'/>";
    // It is missing itself, or something that it needs is.
    for (name, schema) in [
        ("unrelated.xsd", key_schema("urn:OTHER", "", "int")),
        ("FIND.xsd", key_schema("urn:FIND", import_types, "t:Id")),
        ("FIND.xsd", key_schema("urn:FIND", include_part, "int")),
    ] {
        let folder = folder_with(&[
            ("a.wsdl", wsdl_with_two_schemas().as_bytes()),
            ("GET.xsd", key_schema("urn:GET", "", "int").as_bytes()),
            (name, schema.as_bytes()),
        ]);
        let output = psigw(folder.path(), "import a.wsdl", "");
        assert_has(&output.err, &["requests of FIND are not checked"]);
        let gateway = Gateway::start(&output.ok(), Store::Memory);

        let find = soap_call(&gateway, "FIND", "<Key xmlns='urn:FIND'>x</Key>");
        assert_has(&find.text(), &["<Key xmlns=\"urn:FIND\"/>"]);
        soap_call(&gateway, "GET", "<Key xmlns='urn:GET'>x</Key>").refused("invalid-body");
    }
}

#[test]
fn every_missing_schema_is_named_at_once() {
    let folder = folder_with(&[("a.wsdl", wsdl_with_two_schemas().as_bytes())]);
    let output = psigw(folder.path(), "import a.wsdl", "");
    assert_has(&output.err, &["imports FIND.xsd", "imports GET.xsd"]);
}

#[test]
fn a_config_that_asks_for_an_incomplete_schema_is_refused() {
    let version = named("v1")
        .set("request.schema", "a.wsdl")
        .set("request.element", "GetOrder");
    let config = Config::new().operation(named("ORDER_GET").with("version", version));
    let folder = folder_with(&[
        ("a.wsdl", orders_file("ORDERS.1.wsdl").as_bytes()),
        ("psigw.toml", config.to_string().as_bytes()),
    ]);

    let output = psigw(folder.path(), "check --config psigw.toml", "");
    assert_has(&output.failed(), &["imports COMMON.V1.xsd", "Save it as"]);
}

/// Two services whose files have the same names, and whose address names the node OLD_HR.
fn twin_services() -> (tempfile::TempDir, Gateway) {
    let folder = folder_with(&[]);
    for name in ["ORDER", "QUOTE"] {
        let wsdl = orders_file("ORDERS.1.wsdl")
            .replace("ORDER", name)
            .replace("Connector\"", "Connector/OLD_HR\"");
        let schema = orders_file("COMMON.V1.xsd").replace("OPEN", name);

        let own = folder.path().join(name);
        std::fs::create_dir(&own).unwrap();
        std::fs::write(own.join("s.wsdl"), wsdl).unwrap();
        std::fs::write(own.join("COMMON.V1.xsd"), schema).unwrap();
    }
    let gateway = serve_import(folder.path(), "ORDER/s.wsdl QUOTE/s.wsdl");
    (folder, gateway)
}

#[test]
fn services_keep_their_own_schemas() {
    let (_folder, gateway) = twin_services();
    for name in ["ORDER", "QUOTE"] {
        let wsdl = get(&gateway, &format!("{SOAP}/{name}S.1.wsdl"));
        let (_, location) = wsdl.split_once("schemaLocation=\"").unwrap();
        let (location, _) = location.split_once('"').unwrap();

        let schema = get(&gateway, &format!("{SOAP}/{location}"));
        assert_has(&schema, &[&format!("value=\"{name}\"")]);
    }
}

#[test]
fn services_keep_the_node_of_their_address() {
    let (_folder, gateway) = twin_services();
    for name in ["ORDER", "QUOTE"] {
        let wsdl = get(&gateway, &format!("{SOAP}/{name}S.1.wsdl"));
        assert_has(&wsdl, &["Connector/OLD_HR\""]);
    }
}

/// An export of PSNODETRX, with the effective dates of its two rows.
fn export(first: &str, second: &str) -> String {
    format!(
        "MSGNODENAME,EFFDT,EFF_STATUS,TRXTYPE,RQSTMSGNAME,RQSTMSGVER\n\
         PAY,{first},A,IA,PERSON,v1\n\
         ~~ANY~~,{second},I,IS,ASK,v2\n"
    )
}

fn clean_export() -> String {
    export("2019-03-25", "2020-04-03")
}

/// The clean export with one more column, which is not imported.
fn described_export(first: &str, second: &str) -> String {
    let clean = clean_export();
    let lines = clean.lines().zip(["DESCR", first, second]);
    lines
        .map(|(line, description)| format!("{line},{description}\n"))
        .collect()
}

fn import_csv(bytes: impl AsRef<[u8]>, flags: &str) -> Output {
    let folder = folder_with(&[("t.csv", bytes.as_ref())]);
    psigw(folder.path(), format!("import t.csv {flags}").trim(), "")
}

#[test]
fn an_export_keeps_its_dates_and_statuses() {
    assert_has(
        &import_csv(clean_export(), "").ok(),
        &["node = \"*\"", "effective = 2020-04-03", "active = false"],
    );
}

#[test]
fn an_export_gives_the_same_config_however_it_was_saved() {
    let oracle: String = export("25-MAR-19", "03-APR-20")
        .lines()
        .map(|line| format!("\"{}\"\r\n", line.replace(',', "\",\"")))
        .collect();
    let sql_server = export("2019-03-25 00:00:00.000", "2020-04-03 00:00:00.000")
        .replacen('\n', "\n-----,-----,-,--,----,--\n", 1)
        .replace(',', "   ,")
        + "\n(2 rows affected)\n";
    let excel = "\u{FEFF}sep=;\nTransactions, all;;\n;;\n".to_owned()
        + &export("25.03.2019", "03.04.2020")
            .replace(',', ";")
            .replace("MSGNODENAME;EFFDT", "MsgNodeName;effdt");
    let unicode_text = utf16(&export("3/25/2019", "4/3/2020").replace(',', "\t"));
    let serials = export("43549", "43924");
    let described = described_export("\"two\r\n\"\"lines\"\"\"", "6\" pipe,,");

    let expected = import_csv(clean_export(), "").ok();
    for text in [oracle, sql_server, excel, serials, described] {
        assert_eq!(import_csv(&text, "").ok(), expected, "{text}");
    }
    assert_eq!(import_csv(unicode_text, "").ok(), expected);
}

#[test]
fn a_row_that_cannot_be_split_is_named_by_its_line() {
    for (first, second, problem) in [
        ("\"5 inch", "", "t.csv:2: a quote"),
        ("\"5 inch", "\"6 inch", "t.csv:2: a quote"),
        ("", "a, b", "t.csv:3: the row has 8 values"),
    ] {
        for line_end in ["\n", "\r\n", "\r"] {
            let text = described_export(first, second).replace('\n', line_end);
            assert_has(&import_csv(text, "").failed(), &[problem]);
        }
    }
}

#[test]
fn dates_that_read_two_ways_need_an_order() {
    let unclear = export("02/03/2019", "03/04/2020").replace("\nPAY", "\n\nPAY");
    assert_has(
        &import_csv(&unclear, "").failed(),
        &["t.csv:3:", "2019-02-03 or 2019-03-02", "--dates"],
    );
    assert_has(
        &import_csv(&unclear, "--dates dmy").ok(),
        &["2019-03-02", "2020-04-03"],
    );
}

#[test]
fn a_missing_column_is_named() {
    let output = import_csv(clean_export().replace("RQSTMSGVER", "DESCR"), "");
    assert_has(&output.failed(), &["lacks the column RQSTMSGVER"]);
}

const NODES: &str = "MSGNODENAME,ACTIVE_NODE,LOCALDEFAULTFLG,AUTHOPTN,NODE_TYPE
HR,1,Y,P,PIA
FIN,1,N,P,PIA
OLD,0,N,N,EX
";

fn routings(rows: &[&str]) -> String {
    let header = "ROUTINGDEFNNAME,EFFDT,EFF_STATUS,SENDERNODENAME,RECEIVERNODENAME,RTNGTYPE,\
                  IB_OPERATIONNAME,VERSIONNAME";
    format!("{header}\n{}\n", rows.join("\n"))
}

fn routings_both_ways() -> String {
    routings(&[
        "R1,01/01/1900,A,FIN,HR,A,PERSON,v1",
        "R2,01/01/1900,A,HR,FIN,S,ASK,v1",
    ])
}

#[test]
fn routings_that_do_not_show_the_local_node_ask_for_it() {
    let output = import_csv(routings_both_ways(), "");
    assert_has(&output.failed(), &["--local-node"]);
}

#[test]
fn routings_and_nodes_become_a_gateway() {
    let folder = folder_with(&[
        ("n.csv", NODES.as_bytes()),
        ("r.csv", routings_both_ways().as_bytes()),
    ]);
    let config = psigw(folder.path(), "import r.csv n.csv", "").ok();
    assert_has(
        &config,
        &[
            "local_node = \"HR\"",
            "kind = \"peoplesoft\"",
            "type = \"OS\"",
            "FIN has a password",
        ],
    );

    let gateway = Gateway::start(&config, Store::Memory);
    gateway
        .post("From: FIN | To: HR | OperationName: PERSON.v1", "<a/>")
        .accepted();
    gateway
        .post("From: OLD | OperationName: PERSON.v1", "<a/>")
        .refused("inactive-node");
}

#[test]
fn the_end_of_one_routing_does_not_switch_off_another() {
    let rows = routings(&[
        "R1,01-JAN-00,A,PAY,HR,A,LIVE,v1",
        "R2,25-JAN-20,I,PAY,HR,A,LIVE,v1",
        "R3,01-JAN-00,A,FIN,HR,A,OVER,v1",
        "R3,25-JAN-20,I,FIN,HR,A,OVER,v1",
    ]);
    let spool = format!("SQL> select SENDERNODENAME, RTNGTYPE, EFFDT from PSIBRTNGDEFN;\n{rows}");
    let gateway = Gateway::start(&import_csv(spool, "").ok(), Store::None);

    gateway
        .post("From: PAY | OperationName: LIVE", "")
        .accepted();
    gateway
        .post("From: FIN | OperationName: OVER", "")
        .refused("no-transaction");
}

#[test]
fn a_code_is_read_however_its_number_was_saved() {
    let nodes = |flag: &str| format!("MSGNODENAME;ACTIVE_NODE\nOLD;{flag}\n");
    for zero in ["0", "0.0", "0,00", "0E+00"] {
        assert_has(&import_csv(nodes(zero), "").ok(), &["active = false"]);
    }
    assert_has(
        &import_csv(nodes("0.5"), "").failed(),
        &["t.csv:2: ACTIVE_NODE"],
    );
}

/// Imports a WSDL and the first of `schemas`, which are named `0.xsd`, `1.xsd` and so on.
fn import_schemas(schemas: impl IntoIterator<Item = String>) -> Output {
    let folder = folder_with(&[]);
    let wsdl = "<definitions xmlns='http://schemas.xmlsoap.org/wsdl/'>\
                <portType><operation name='ASK'/></portType></definitions>";
    std::fs::write(folder.path().join("ask.wsdl"), wsdl).unwrap();
    for (number, content) in schemas.into_iter().enumerate() {
        let text = format!("<schema xmlns='http://www.w3.org/2001/XMLSchema'>{content}</schema>");
        std::fs::write(folder.path().join(format!("{number}.xsd")), text).unwrap();
    }
    psigw(folder.path(), "import ask.wsdl 0.xsd", "")
}

#[test]
fn a_chain_of_includes_names_its_true_limit() {
    let chain = |files| {
        let links = (1..files).map(|next| format!("<include schemaLocation='{next}.xsd'/>"));
        import_schemas(links.chain([String::new()]))
    };

    chain(15).ok();
    assert_has(&chain(16).failed(), &["limit of 15 schemas"]);
}

#[test]
fn a_deep_schema_names_its_true_limit() {
    // With the root and 42 levels of three, `innermost` starts at the 128th.
    let nested = |innermost: &str| {
        let starts = "<element name='e'><complexType><sequence>".repeat(42);
        let ends = "</sequence></complexType></element>".repeat(42);
        import_schemas([starts + innermost + &ends])
    };

    nested("<element name='e'/>").ok();
    let too_deep = nested("<element name='e'><complexType/></element>").failed();
    assert_has(
        &too_deep,
        &["0.xsd nests elements deeper than the limit of 128"],
    );
}

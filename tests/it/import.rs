//! From a WSDL or an export to a running gateway.

use crate::rig::*;
use crate::services::envelope;

#[test]
fn an_imported_wsdl_is_served_answered_validly_and_enforced() {
    let config = psigw(
        &repository("tests/fixtures"),
        "import orders/ORDERS.1.wsdl",
        "",
    )
    .ok();
    let gateway = Gateway::start(&config, Store::Memory);
    assert_has(
        &psigw(gateway.folder(), "check --config psigw.toml", "").ok(),
        &["2 transactions, 1 stub, 0 warnings"],
    );
    assert_has(
        &gateway
            .request(&format!("GET {SOAP}/ORDERS.1.wsdl"), "", "")
            .text(),
        &[&format!("location=\"{}{SOAP}", gateway.url())],
    );
    for path in [
        format!("{SOAP}/PSFT_HR/COMMON.V1.xsd"),
        format!("{SOAP}?Operation=GetSchema&xsd=COMMON.V1"),
        "/PSIGW/COMMON.V1.xsd".into(),
    ] {
        assert_has(
            &gateway.request(&format!("GET {path}"), "", "").text(),
            &["name=\"OrderId\""],
        );
    }
    let get = |body: &str| gateway.post_to(SOAP, "SOAPAction: ORDER_GET.V1", envelope("", body));
    let good = "<GetOrder xmlns='urn:example:orders'>\n <Id>AB1234</Id></GetOrder>";
    assert_has(
        &get(good).text(),
        &[
            "<GetOrderResponse xmlns=\"urn:example:orders\" revision=\"1\">",
            "<Id xmlns=\"urn:example:common\">AA1111</Id>",
            ">OPEN<",
        ],
    );
    assert_has(
        &get(&good.replace("AB1234", "ab")).refused("invalid-body"),
        &["/GetOrder/Id is \"ab\"", "pattern"],
    );
    assert_has(
        &get(&good.replace("orders", "other")).refused("invalid-body"),
        &["the root must be GetOrder in the namespace \"urn:example:orders\""],
    );
    assert_eq!(
        gateway
            .post_to(
                SOAP,
                "SOAPAction: CancelOrder.V2",
                envelope(
                    "",
                    "<CancelOrder xmlns='urn:example:orders'>AB1234</CancelOrder>"
                )
            )
            .status(),
        202
    );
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
    let (site, read) = (Receiver::new(), |name| {
        std::fs::read_to_string(repository("tests/fixtures/orders").join(name)).unwrap()
    });
    let wsdl = read("ORDERS.1.wsdl").replace(
        "\"COMMON.V1.xsd\"",
        &format!("\"{}?Operation=GetSchema&amp;xsd=COMMON.V1\"", site.url),
    );
    let folder = folder_with(&[("a.wsdl", &utf16(&wsdl))]);
    assert_has(
        &psigw(folder.path(), "import a.wsdl", "").failed(),
        &["never follows a URL", "COMMON.V1.xsd"],
    );
    std::fs::write(folder.path().join("common.v1.xsd"), read("COMMON.V1.xsd")).unwrap();
    assert_has(&psigw(folder.path(), "import a.wsdl", "").ok(), &["AA1111"]);
    assert!(site.requests().is_empty());
}

#[test]
fn an_export_gives_the_same_config_however_it_was_saved() {
    let clean = "MSGNODENAME,EFFDT,EFF_STATUS,TRXTYPE,RQSTMSGNAME,RQSTMSGVER\nPAY,2019-03-25,A,IA,PERSON,v1\n~~ANY~~,2020-04-03,I,IS,ASK,v2\n";
    let import = |bytes: &[u8], flags: &str| {
        psigw(
            folder_with(&[("t.csv", bytes)]).path(),
            &format!("import t.csv{flags}"),
            "",
        )
    };
    let dated = |first, second| {
        clean
            .replace("2019-03-25", first)
            .replace("2020-04-03", second)
    };
    let expected = import(clean.as_bytes(), "").ok();
    assert_has(
        &expected,
        &["node = \"*\"", "effective = 2020-04-03", "active = false"],
    );
    let quoted = dated("25-MAR-19", "03-APR-20")
        .lines()
        .map(|line| format!("\"{}\"\r\n", line.replace(',', "\",\"")))
        .collect::<String>();
    let sql_server = dated("2019-03-25 00:00:00.000", "2020-04-03 00:00:00.000")
        .replacen('\n', "\n-----,-----,-,--,----,--\n", 1)
        .replace(',', "   ,")
        + "\n(2 rows affected)\n";
    let excel = format!(
        "\u{FEFF}sep=;\nTransactions, all;;\n;;\n{}",
        dated("25.03.2019", "03.04.2020")
            .replace(',', ";")
            .replace("MSGNODENAME;EFFDT", "MsgNodeName;effdt")
    );
    for variant in [
        quoted.as_bytes(),
        sql_server.as_bytes(),
        excel.as_bytes(),
        &utf16(&dated("3/25/2019", "4/3/2020").replace(',', "\t")),
    ] {
        assert_eq!(import(variant, "").ok(), expected);
    }
    let described = |first: &str, second: &str| {
        clean
            .replace("VER\n", "VER,DESCR\n")
            .replace("v1\n", &format!("v1,{first}\n"))
            .replace("v2\n", &format!("v2,{second}\n"))
    };
    assert_eq!(
        import(
            described("\"two\r\n\"\"lines\"\"\"", "6\" pipe,,").as_bytes(),
            ""
        )
        .ok(),
        expected
    );
    for (first, second, problem) in [
        ("\"5 inch", "", "t.csv:2: a quote"),
        ("\"5 inch", "\"6 inch", "t.csv:2: a quote"),
        ("", "a, b", "t.csv:3: the row has 8 values"),
    ] {
        assert_has(
            &import(described(first, second).as_bytes(), "").failed(),
            &[problem],
        );
    }
    let unclear = dated("02/03/2019", "03/04/2020").replace("\nPAY", "\n\nPAY");
    assert_has(
        &import(unclear.as_bytes(), "").failed(),
        &["t.csv:3:", "2019-02-03 or 2019-03-02", "--dates"],
    );
    assert_has(
        &import(unclear.as_bytes(), " --dates dmy").ok(),
        &["2019-03-02", "2020-04-03"],
    );
    assert_has(
        &import(clean.replace("RQSTMSGVER", "DESCR").as_bytes(), "").failed(),
        &["lacks the column RQSTMSGVER"],
    );
}

#[test]
fn routings_and_nodes_become_a_gateway() {
    let nodes = "MSGNODENAME,ACTIVE_NODE,LOCALDEFAULTFLG,AUTHOPTN,NODE_TYPE\nHR,1,Y,P,PIA\nFIN,1,N,P,PIA\nOLD,0,N,N,EX\n";
    let routings = "ROUTINGDEFNNAME,EFFDT,EFF_STATUS,SENDERNODENAME,RECEIVERNODENAME,RTNGTYPE,IB_OPERATIONNAME,VERSIONNAME\nR1,01/01/1900,A,FIN,HR,A,PERSON,v1\nR2,01/01/1900,A,HR,FIN,S,ASK,v1\n";
    let folder = folder_with(&[("n.csv", nodes.as_bytes()), ("r.csv", routings.as_bytes())]);
    assert_has(
        &psigw(folder.path(), "import r.csv", "").failed(),
        &["--local-node"],
    );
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
    let routings = "SQL> select SENDERNODENAME, RTNGTYPE, EFFDT from PSIBRTNGDEFN;\n\
                    ROUTINGDEFNNAME,EFFDT,EFF_STATUS,SENDERNODENAME,RECEIVERNODENAME,RTNGTYPE,IB_OPERATIONNAME,VERSIONNAME\n\
                    R1,01-JAN-00,A,PAY,HR,A,LIVE,v1\nR2,25-JAN-20,I,PAY,HR,A,LIVE,v1\nR3,01-JAN-00,A,FIN,HR,A,OVER,v1\nR3,25-JAN-20,I,FIN,HR,A,OVER,v1\n";
    let gateway = Gateway::start(
        &psigw(
            folder_with(&[("r.csv", routings.as_bytes())]).path(),
            "import r.csv",
            "",
        )
        .ok(),
        Store::None,
    );
    gateway
        .post("From: PAY | OperationName: LIVE", "")
        .accepted();
    gateway
        .post("From: FIN | OperationName: OVER", "")
        .refused("no-transaction");
}

#[test]
fn services_keep_their_own_schemas_and_the_node_of_their_address() {
    let read =
        |name| std::fs::read_to_string(repository("tests/fixtures/orders").join(name)).unwrap();
    let folder = folder_with(&[]);
    for name in ["ORDER", "QUOTE"] {
        let own = folder.path().join(name);
        std::fs::create_dir(&own).unwrap();
        std::fs::write(
            own.join("s.wsdl"),
            read("ORDERS.1.wsdl")
                .replace("ORDER", name)
                .replace("Connector\"", "Connector/OLD_HR\""),
        )
        .unwrap();
        std::fs::write(
            own.join("COMMON.V1.xsd"),
            read("COMMON.V1.xsd").replace("OPEN", name),
        )
        .unwrap();
    }
    let gateway = Gateway::start(
        &psigw(folder.path(), "import ORDER/s.wsdl QUOTE/s.wsdl", "").ok(),
        Store::None,
    );
    let get = |name: &str| {
        gateway
            .request(&format!("GET {SOAP}/{name}"), "", "")
            .text()
    };
    for name in ["ORDER", "QUOTE"] {
        let wsdl = get(&format!("{name}S.1.wsdl"));
        assert_has(&wsdl, &["Connector/OLD_HR\""]);
        assert_has(
            &get(wsdl
                .split("schemaLocation=\"")
                .nth(1)
                .unwrap()
                .split('"')
                .next()
                .unwrap()),
            &[&format!("value=\"{name}\"")],
        );
    }
}

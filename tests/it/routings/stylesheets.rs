//! Steps that are XSLT, run by xsltproc.

use super::*;

const COPY_TEXT: &str = "<b><xsl:value-of select='a'/></b>";

#[test]
fn a_mended_stylesheet_and_a_resubmit_put_a_failure_right() {
    if !has_xsltproc() {
        return;
    }
    let receiver = Receiver::new();
    let failing = root_template("<xsl:message terminate='yes'>no dept</xsl:message>");
    let gateway = Hub::to(&receiver).step("t.xsl", failing).start();
    assert_has(&failure(&gateway, "<a>7</a>"), &["t.xsl", "no dept"]);

    mend(&gateway, "t.xsl", &root_template(COPY_TEXT));
    gateway.monitor("resubmit --all").ok();

    assert_eq!(receiver.wait_for(1)[0].text().trim(), "<b>7</b>");
}

#[test]
fn a_body_in_any_character_set_keeps_its_letters() {
    if !has_xsltproc() {
        return;
    }
    let receiver = Receiver::new();
    let hub = Hub::to(&receiver).step("t.xslt", root_template(COPY_TEXT));
    let gateway = hub.start();

    deliver(
        &gateway,
        utf16("<?xml version='1.0' encoding='UTF-16'?><a>é</a>"),
    );
    deliver(
        &gateway,
        b"<?xml version='1.0' encoding='ISO-8859-1'?><a>\xE9</a>",
    );
    let latin1 = format!("{JOB} | Content-Type: text/xml; charset=ISO-8859-1");
    gateway.post(&latin1, b"<a>\xE9</a>").accepted();
    let utf8 = format!("{JOB} | Content-Type: text/xml; charset=UTF-8");
    gateway.post(
        &utf8,
        " <?xml version='1.0' encoding='ISO-8859-1'?><a>é</a>",
    );

    for request in receiver.wait_for(4) {
        let text = request.text();
        let document = roxmltree::Document::parse(&text).unwrap();
        assert_eq!(document.root_element().text(), Some("é"));
    }
}

#[test]
fn the_output_of_an_imported_stylesheet_sets_the_content_type() {
    if !has_xsltproc() {
        return;
    }
    let receiver = Receiver::new();
    let base = "<xsl:output method='text' media-type='text/csv' encoding='UTF-8'/>";
    let main = "<xsl:import href='base.xsl'/><xsl:output encoding='ISO-8859-1'/>";
    let hub = Hub::to(&receiver)
        .file("base.xsl", stylesheet(base))
        .step("my sheet.xsl", stylesheet(main));

    deliver(&hub.start(), "<a>é</a>");

    let request = receiver.requests().remove(0);
    let content_type = request.header("Content-Type");
    assert_eq!(content_type, Some("text/csv; charset=ISO-8859-1"));
    assert_eq!(request.body, b"\xE9");
}

#[test]
fn the_next_step_reads_a_result_in_its_own_character_set() {
    if !has_xsltproc() {
        return;
    }
    let sheet = stylesheet("<xsl:output method='text' encoding='UTF-16'/>");
    let steps = vec!["t.xsl".into(), Value::from(command(&["cat"]))];
    let hub = Hub::to_folder().file("t.xsl", sheet);

    let output = hub.outbound("transform", steps).transform("<a>é李</a>");

    assert_eq!(output.ok(), "é李\n");
}

#[test]
fn a_doctype_never_reaches_xsltproc() {
    if !has_xsltproc() {
        return;
    }
    let receiver = Receiver::new();
    let gateway = Hub::to(&receiver)
        .file("private.txt", "PRIVATE")
        .step("t.xsl", root_template(COPY_TEXT))
        .start();

    let body = "<!DOCTYPE a [<!ENTITY e SYSTEM 'private.txt'>]><a>&e;</a>";

    assert_has(&failure(&gateway, body), &["t.xsl", "DOCTYPE"]);
    assert_eq!(receiver.bodies(), [""; 0]);
}

#[test]
fn a_stylesheet_writes_no_file() {
    if !has_xsltproc() {
        return;
    }
    let writes = "<e:document href='made.txt' xmlns:e='http://exslt.org/common' \
                  xsl:extension-element-prefixes='e'>x</e:document>";
    let sheet = root_template(writes).replacen(
        "version=",
        "xmlns:e='http://exslt.org/common' extension-element-prefixes='e' version=",
        1,
    );
    let gateway = Hub::to_folder().step("t.xsl", sheet).start();

    assert_has(&failure(&gateway, "<a/>"), &["refused"]);
    assert!(!gateway.folder().join("made.txt").exists());
}

#[test]
fn a_stylesheet_fetches_nothing() {
    if !has_xsltproc() {
        return;
    }
    let server = Receiver::always(Answer::status(200).body("<x/>"));
    let fetches = format!(
        "<b><xsl:copy-of select=\"document('{}')\"/></b>",
        server.url
    );

    Hub::to_folder()
        .step("t.xsl", root_template(&fetches))
        .transform("<a/>");

    assert_eq!(server.requests().len(), 0);
}

#[test]
fn check_compiles_each_stylesheet() {
    if !has_xsltproc() {
        return;
    }
    for mistake in ["<xsl:value-of select='a[['/>", "<xsl:for-each-group/>"] {
        let hub = Hub::to_folder().step("t.xsl", root_template(mistake));

        assert_has(&hub.check().failed(), &["psigw.toml:", "does not compile"]);
    }
}

#[test]
fn check_refuses_a_codeset_even_in_an_included_stylesheet() {
    let codeset = root_template("<psft_function name='codeset' codesetname='DEPT'/>");
    let hub = Hub::to_folder()
        .file("codes.xsl", codeset)
        .step("t.xsl", stylesheet("<xsl:include href='codes.xsl'/>"));

    assert_has(&hub.check().failed(), &["codes.xsl:2", "codeset"]);
}

#[test]
fn check_warns_only_where_document_may_read_the_message() {
    let warns = |content: &str| {
        let hub = Hub::to_folder().step("t.xsl", root_template(content));
        hub.check().err.contains("gives document() a name")
    };
    let by_variable = |select: &str| {
        format!("<xsl:variable name='f' select=\"{select}\"/><xsl:copy-of select='document($f)'/>")
    };

    assert!(warns("<xsl:copy-of select='document(a/@href)'/>"));
    assert!(warns("<b c=\"{document(concat('maps/', a))}\"/>"));
    assert!(warns(&by_variable("a")));
    assert!(!warns(&by_variable("'map.xml'")));
    assert!(!warns(
        "<xsl:copy-of select=\"document('')/*[. = current()]\"/>"
    ));
}

#[test]
fn check_says_how_to_install_a_missing_xsltproc() {
    let folder = Hub::to_folder().step("t.xsl", stylesheet("")).folder();
    let mut check = Command::new(BINARY);
    check
        .args(["check", "--config", "psigw.toml"])
        .current_dir(folder.path())
        .env("PATH", folder.path());

    assert_has(&run(&mut check, b"").failed(), &["apt install xsltproc"]);
}

#[test]
fn a_gateway_starts_without_xsltproc_and_says_why_a_message_fails() {
    let hub = Hub::to_folder().step("t.xsl", stylesheet(""));

    let gateway = hub.start_with(Store::Sqlite, "export PATH=.; exec psigw");

    assert_has(&failure(&gateway, "<a/>"), &["apt install xsltproc"]);
}

#[test]
fn the_example_hub_serves_three_targets_in_their_own_forms() {
    if !has_xsltproc() {
        return;
    }
    let [badges, directory] = [Receiver::new(), Receiver::new()];
    let files = files_in(&repository("examples/routings"));
    let text = |name: &str| &files.iter().find(|file| file.0 == name).unwrap().1;
    let config = text("psigw.toml")
        .replace("http://127.0.0.1:9001/api", &badges.url)
        .replace("http://127.0.0.1:9002/people", &directory.url);
    let steps = ["badge.json.jinja", "payroll.csv.jinja", "directory.xsl"];
    let steps = steps.map(|name| (name, text(name).as_bytes()));
    let gateway = Gateway::with(&config, Store::Sqlite, &steps, "exec psigw");

    let headers = "From: HR | OperationName: PERSON_SYNC.v1";
    let id = gateway.post(headers, text("person_sync.xml")).accepted();
    gateway.wait_for_rows(STATUSES, &["DONE"; 3]);

    let puts = badges.requests();
    let lines: Vec<_> = puts.iter().map(request_line).collect();
    assert_eq!(lines, ["PUT /in/people/KU0001", "PUT /in/people/KU0003"]);
    assert_eq!(puts[1].json()["name"], "Li, Mei \"May\"");

    let csv = "EMPLID,NAME,STATUS\nKU0001,\"Núñez, Ana\",A\nKU0002,\"Okafor, Ben\",T\n";
    let file = (format!("PERSON_SYNC.v1.{id}.csv"), csv.to_owned());
    assert_eq!(files_in(&gateway.folder().join("payroll")), [file]);

    let rowset = directory.bodies().remove(0);
    assert_has(&rowset, &["<DIRECTORY_SYNC>", "<DISPLAY_NAME>Núñez, Ana<"]);
    assert!(!rowset.contains("COMPANY"), "{rowset}");
}

#[test]
fn check_warns_of_a_lookup_file_that_is_missing() {
    let lookup = root_template("<xsl:value-of select=\"document('map.xml')/a\"/>");
    let warns = |hub: Hub| {
        hub.step("t.xsl", &lookup)
            .check()
            .err
            .contains("reads map.xml")
    };

    assert!(warns(Hub::to_folder()));
    assert!(!warns(Hub::to_folder().file("map.xml", "<a/>")));
}

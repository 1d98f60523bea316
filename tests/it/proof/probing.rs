//! `psigw probe`.

use super::*;

const FIN: &str = " --from FIN --password p@ss-w0rd";
const THREE: &[&str] = &["http", "peoplesoft", "soap"];
const FOUR: &[&str] = &["http", "peoplesoft", "soap", "rest"];
/// Every cause that a harmless request can have, and the connectors on which it can.
const REACHABLE: [(&str, &[&str]); 10] = [
    ("bad-envelope", THREE),
    ("missing-node", &["http", "peoplesoft"]),
    ("missing-operation", FOUR),
    ("unknown-node", THREE),
    ("bad-password", THREE),
    ("wrong-destination", FOUR),
    ("no-transaction", FOUR),
    ("not-text", THREE),
    ("bad-compression", THREE),
    ("unknown-user", &["soap", "rest"]),
];

fn probe(url: &str, flags: &str) -> Output {
    psigw(&repository(""), &format!("probe {url}{flags}"), "")
}

/// Stands before `gateway` and leaves out psigw's own headers, so that it passes for a real one.
/// `edit` may change a reply's body.
fn disguised(gateway: &Gateway, edit: fn(String) -> String) -> Receiver {
    let port = gateway.port;
    Receiver::replying(move |request| {
        let reply = exchange(port, &[request.head.as_bytes(), &request.body].concat()).unwrap();
        let mut answer = Answer::status(reply.status()).body(edit(reply.text()));
        for name in ["Content-Type", "TransactionID", "WWW-Authenticate"] {
            if let Some(value) = reply.header(name) {
                answer = answer.header(name, value);
            }
        }
        answer
    })
}

#[track_caller]
fn assert_comes_back(profile: &str) {
    let gateway = site(catalog(), profile);

    let probed = probe(address(&disguised(&gateway, |reply| reply)), FIN);

    let parse = |text: &str| text.parse::<toml::Table>().unwrap();
    assert_eq!(
        parse(&probed.out),
        parse(profile),
        "{}{}",
        probed.out,
        probed.err
    );
    assert_has(
        &probed.err,
        &["psigw answers every request as this gateway does"],
    );
}

#[test]
fn a_gateway_like_psigw_gives_an_empty_profile() {
    assert_comes_back("");
}

#[test]
fn a_profile_that_changes_every_common_key_comes_back_equal() {
    let mut profile = String::new();
    for (index, (cause, connectors)) in REACHABLE.into_iter().enumerate() {
        profile += &format!(
            "[refusal.{cause}]\nnumber = '158,{index}'\ntext = 'Größe <{index}> & {{{{so}}}}.'\n\
             parameters = ['two words']\n"
        );
        for (offset, connector) in connectors.iter().enumerate() {
            profile += &format!("{connector}_status = {}\n", 410 + offset);
        }
    }
    assert_comes_back(&profile);
}

#[test]
fn a_profile_that_changes_every_key_of_every_connector_comes_back_equal() {
    let mut profile = String::new();
    for (index, (cause, connectors)) in REACHABLE.into_iter().enumerate() {
        for (offset, connector) in connectors.iter().enumerate() {
            profile += &format!(
                "[refusal.{cause}.{connector}]\nnumber = '158,{}'\ntext = '{cause} on {connector}'\n",
                100 + 10 * index + offset
            );
            // These two forms of reply have no parameters.
            if *connector != "rest" && (cause, *connector) != ("bad-envelope", "soap") {
                profile += &format!("parameters = ['from {connector}']\n");
            }
        }
    }
    assert_comes_back(&profile);
}

#[test]
fn what_was_sent_becomes_placeholders() {
    assert_comes_back(
        "[refusal]
        wrong-destination.text = '{node} sent {operation} to {destination}.'
        unknown-user.text = 'Who is {user}?'",
    );
}

#[test]
fn a_language_with_no_spaces_keeps_its_words() {
    assert_comes_back("refusal.unknown-node.text = 'ノード{node}が見つかりません。'");
}

#[test]
fn no_message_is_taken_and_no_real_user_is_named() {
    let gateway = site(catalog().stub(for_operation("ASK").set("body", "<a/>")), "");
    let front = disguised(&gateway, |reply| reply);

    probe(address(&front), FIN).ok();

    let journal = gateway.api("/api/requests?limit=1000", None);
    let requests = journal["requests"].as_array().unwrap();
    assert!(requests.len() > 40);
    for request in requests {
        let operation = request["operation"].as_str().unwrap_or("PSIGW_PROBE");
        assert!(operation.starts_with("PSIGW_PROBE"), "{request}");
        assert!(request["type"].is_null(), "{request}");
    }
}

#[test]
fn a_cause_that_another_hides_is_not_learned() {
    let no_users = Config::new().node(named("ANONYMOUS"));
    let gateway = Gateway::start(&no_users, Store::None);

    let probed = probe(address(&disguised(&gateway, |reply| reply)), "");

    assert!(!probed.out.contains("refusal"), "{}", probed.out);
    assert_has(
        &probed.err,
        &["answered something else first: unknown-user"],
    );
}

#[test]
fn what_a_profile_cannot_close_is_listed() {
    let gateway = site(catalog(), "");
    let front = disguised(&gateway, |reply| {
        reply.replace("</IBResponse>", "<More/></IBResponse>")
    });

    let probed = probe(address(&front), "");

    let difference = "body /IBResponse/More\n    gateway: present\n    psigw:   absent\n";
    assert_has(&probed.err, &[difference, "unknown-node (http)"]);
}

#[test]
fn the_output_names_nothing_of_the_site() {
    let profile = "[refusal.no-transaction]
        text = 'On psft.example.edu:9000 (10.1.2.3), PSFT_HR told FIN p@ss-w0rd that Smith said no.'
        parameters = ['Smith']
        rest.text = 'See http://psft/x.'";
    let gateway = site(catalog(), profile);

    let probed = probe(&gateway.url(), FIN);

    let output = probed.out + &probed.err;
    assert_has(
        &output,
        &["On *** (***), *** told {node} *** that *** said no."],
    );
    for private in ["psft", "10.1", "PSFT_HR", "FIN", "w0rd", "Smith", "127.0"] {
        assert!(!output.contains(private), "{private} is in:\n{output}");
    }
}

#[test]
fn something_that_is_no_gateway_is_told_so_after_four_requests() {
    for answer in [
        Answer::status(404),
        Answer::status(200).body("<html>Hello</html>"),
        Answer::hang_up(),
    ] {
        let server = Receiver::always(answer);

        let probed = probe(address(&server), "");

        assert_eq!(probed.out, "");
        assert_has(&probed.failed(), &["is not a PeopleSoft gateway"]);
        assert_eq!(server.requests().len(), 4);
    }
}

#[test]
fn a_wrong_password_is_sent_once() {
    let gateway = site(catalog(), "");
    let front = disguised(&gateway, |reply| reply);

    let output = probe(address(&front), " --from FIN --password mistaken").failed();

    assert_has(&output, &["refused a ping from FIN"]);
    let requests = front.requests();
    assert_eq!(
        requests
            .iter()
            .filter(|it| it.head.contains("mistaken"))
            .count(),
        1
    );
}

#[test]
fn a_dry_run_prints_the_requests_with_no_password_and_sends_none() {
    let server = Receiver::new();

    let printed = probe(address(&server), &format!("{FIN} --dry-run")).ok();

    assert_has(
        &printed,
        &["### unknown-node (http)\nPOST http://", "password: ***"],
    );
    assert!(!printed.contains("w0rd"));
    assert!(server.requests().is_empty());
}

use super::*;

fn check(config: &str) -> Output {
    let folder = folder_with(&[
        ("psigw.toml", config.as_bytes()),
        ("id.pub", b"ssh-ed25519 AAAA"),
    ]);
    psigw(folder.path(), "check --config psigw.toml", "")
}

#[test]
fn a_mistake_in_a_node_names_its_fix() {
    let cases = [
        ("url = 'sftp://h/in'\nssh.password = 'p'", "needs a user"),
        ("url = 'sftp://u:s3cret@h/in'", "holds no password"),
        ("url = 'sftp://u@h:x/in'", "HOST:PORT"),
        ("url = 'sftp://u@h/in'", "needs a key or a password"),
        ("url = 'sftp://u@h/in'\nssh.key = 'id.pub'", "without .pub"),
        (
            "url = 'sftp://u@h/in'\nssh.password = 'p'\ncompress = true",
            "compress has no effect",
        ),
        (
            "url = 'http://h/'\nssh.password = 'p'",
            "starts with sftp://",
        ),
        ("url = 'kafka://h:9092'", "must end in a topic"),
        ("url = 'kafka://u:s3cret@h/t'", "no user or password"),
        (
            "url = 'kafka://h/t'\nkafka.user = 'u'",
            "sasl, user and password together",
        ),
    ];

    for (keys, expected) in cases {
        let said = check(&format!("[[node]]\nname = 'A'\n{keys}")).failed();
        assert_has(&said, &[expected]);
        assert!(!said.contains("s3cret"), "{said}");
    }
}

#[test]
fn a_source_needs_a_node_and_an_asynchronous_transaction() {
    let cases = [
        ("SCR", "JOB", "there is no node SCR"),
        ("SRC", "JOB.v2", "type IA"),
    ];

    for (node, operation, expected) in cases {
        let source = Table::default()
            .set("folder", "inbox")
            .set("node", node)
            .set("operation", operation);
        let config = hub_config(&[]).with("source", source);
        assert_has(&check(&config.to_string()).failed(), &[expected]);
    }
}

#[test]
fn a_source_needs_a_folder_of_its_own() {
    let cases = [
        (".", "the config"),
        ("./inbox/", "another source"),
        ("id.pub", "is a file"),
    ];

    for (folder, expected) in cases {
        let source = Table::default().set("node", "SRC").set("operation", "JOB");
        let config = hub_config(&[])
            .with("source", source.clone().set("folder", "inbox"))
            .with("source", source.set("folder", folder));
        assert_has(&check(&config.to_string()).failed(), &[expected]);
    }
}

#[test]
fn the_kept_config_loads() {
    let folder = repository("tests/fixtures/transports");
    assert_has(
        &psigw(&folder, "check --config every-key.toml", "").ok(),
        &["is valid"],
    );
}

/// SRC has a folder, and HR sends over the network.
fn hub_with_two_senders() -> Config {
    let source = Table::default()
        .set("folder", "inbox")
        .set("node", "SRC")
        .set("operation", "JOB");
    hub_config(&[])
        .node(named("HR"))
        .transactions(&["HR JOB.v1 IA"])
        .with("source", source)
}

#[test]
fn a_sources_node_without_a_password_is_warned_of_where_another_sender_has_one() {
    let config = hub_with_two_senders().set_in("node", named("HR"), "password", "s3cret");

    assert_has(&check(&config.to_string()).err, &["can send as SRC too"]);
}

#[test]
fn a_sources_node_is_not_warned_of_where_all_senders_are_alike() {
    let open = hub_with_two_senders();
    let closed = hub_with_two_senders()
        .set_in("node", named("HR"), "password", "s3cret")
        .set_in("node", named("SRC"), "password", "other");

    for config in [open, closed] {
        assert_has(&check(&config.to_string()).ok(), &["0 warnings"]);
    }
}

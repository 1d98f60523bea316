use std::path::Path;

use super::{Config, Origin, Problem, file};

/// With PSIGW_WRITE_SCHEMAS set, it rewrites the file.
pub fn assert_schema_is_current<T: schemars::JsonSchema>(name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("schemas")
        .join(name);
    let current = serde_json::to_string_pretty(&schemars::schema_for!(T)).unwrap() + "\n";
    if std::env::var_os("PSIGW_WRITE_SCHEMAS").is_some() {
        std::fs::write(&path, &current).unwrap();
    }

    assert!(
        std::fs::read_to_string(path).unwrap() == current,
        "schemas/{name} is out of date: run the tests with PSIGW_WRITE_SCHEMAS=1"
    );
}

/// The code blocks in these languages of the README and of `docs`, each with the name of its page.
pub fn blocks_of_the_manual(languages: &[&str]) -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = std::fs::read_dir(root.join("docs")).unwrap();
    let pages = docs
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension() == Some("md".as_ref()))
        .chain([root.join("README.md")]);

    let mut blocks = Vec::new();
    for page in pages {
        let name = page.file_name().unwrap().to_string_lossy();
        let text = std::fs::read_to_string(&page).unwrap();
        for fenced in text.split("```").skip(1).step_by(2) {
            let (language, code) = fenced.split_once('\n').unwrap();
            if languages.contains(&language) {
                blocks.push((name.to_string(), code.to_owned()));
            }
        }
    }

    assert!(!blocks.is_empty(), "no block is in {languages:?}");
    blocks
}

/// A config's mistakes, or if it has none its warnings.
fn problems(text: &str) -> Vec<String> {
    let problems = match Config::load(&Origin::Text(text.into())) {
        Ok(config) => config.warnings,
        Err(problems) => problems.0,
    };
    problems.iter().map(Problem::to_string).collect()
}

/// Asserts that a config has exactly these problems, each given by how it starts.
#[track_caller]
fn assert_problems(text: &str, expected: &[&str]) {
    let found = problems(text);
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.starts_with(expected), "{found}");
    }
}

/// Every key of every table.
fn keys() -> Vec<String> {
    let schema = serde_json::to_value(schemars::schema_for!(file::File)).unwrap();
    let tables = schema["$defs"].as_object().unwrap().values();
    tables
        .chain([&schema])
        .filter_map(|table| table["properties"].as_object())
        .flat_map(|keys| keys.keys().cloned())
        .collect()
}

#[test]
fn the_schema_file_is_current() {
    assert_schema_is_current::<file::File>("config.schema.json");
}

#[test]
fn the_manual_has_every_key() {
    let manual = concat!(
        include_str!("../../docs/applications.md"),
        include_str!("../../docs/config.md"),
        include_str!("../../docs/harness.md"),
        include_str!("../../docs/limits.md"),
        include_str!("../../docs/operations.md"),
        include_str!("../../docs/transports.md"),
    );
    for key in keys() {
        let forms = [format!("`{key}`"), format!("[{key}]"), format!(".{key}]")];
        let is_documented = forms.iter().any(|form| manual.contains(form));
        assert!(is_documented, "the manual lacks {key}");
    }
}

#[test]
fn the_manuals_configs_have_only_known_keys_and_valid_values() {
    for (page, toml) in blocks_of_the_manual(&["toml"]) {
        let is_profile = toml.starts_with("[refusal.");
        let is_scenario = toml.contains("[pace]");
        if is_profile || is_scenario {
            continue;
        }

        if let Err(error) = toml::from_str::<file::File>(&toml) {
            panic!("{page}: {error}");
        }
    }
}

#[test]
fn the_kept_config_has_every_key() {
    // A kept config never changes, so later keys are in folders of their own.
    let fixtures = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures"));
    let kept: String = fixtures
        .unwrap()
        .filter_map(|folder| super::read_text(&folder.unwrap().path().join("every-key.toml")).ok())
        .collect();

    for key in keys() {
        let is_kept = kept.contains(&format!("{key} =")) || kept.contains(&format!("{key}]"));
        assert!(is_kept, "every-key.toml lacks {key}");
    }
}

#[test]
fn every_mistake_is_reported_with_its_line() {
    let text = "[[node]]
        name = 'PAY'
        url = 'ftp://x'
        [[node]]
        name = 'PAY'
        [[transaction]]
        node = 'Pay'
        operation = 'A'
        version = 'v1'
        type = 'ia'
        [[stub]]
        operation = 'A'
        body = '{{ oops'";
    let expected = [
        "config:3: this is not an http",
        "config:5: the node PAY is defined twice",
        "config:7: there is no node Pay. Only the case differs",
        "config:11: syntax error",
    ];
    assert_problems(text, &expected);
}

#[test]
fn an_unknown_key_suggests_the_right_one() {
    assert_eq!(
        problems("[[node]]\nname = 'A'\npasword = 'hunter2'"),
        ["config:3: unknown key \"pasword\". Did you mean password?"]
    );
}

#[test]
fn no_message_quotes_a_password() {
    for line in [
        "password = 20261225",
        "password = hunter2",
        "url = 'http://me:hunter2@host/'",
    ] {
        let message = problems(&format!("[[node]]\nname = 'A'\n{line}")).concat();
        assert!(message.starts_with("config:3:"), "{message}");
        assert!(!message.contains("hunter2"), "{message}");
        assert!(!message.contains("2026"), "{message}");
    }
}

const TWO_VERSIONS: &str = "node = [{ name = 'PAY' }]
    transaction = [
        { node = 'PAY', operation = 'A', version = 'v1', type = 'IA' },
        { node = 'PAY', operation = 'A', version = 'v2', type = 'IA' },
    ]\n";

#[test]
fn an_ambiguous_name_is_a_warning() {
    let found = problems(TWO_VERSIONS);
    assert_eq!(found.len(), 1);
    assert!(found[0].contains("A.v1 (IA), A.v2 (IA)"), "{found:?}");
}

#[test]
fn a_default_version_settles_an_ambiguous_name() {
    let text = format!("{TWO_VERSIONS}operation = [{{ name = 'A', default_version = 'v2' }}]");
    assert_problems(&text, &[]);
}

/// Two operations that senders know as PET, each with the keys that are given.
fn one_name_for(first: &str, second: &str) -> String {
    format!(
        "transaction = [
            {{ node = '*', operation = 'A', version = 'v1', type = 'IS', external_name = 'PET' }},
            {{ node = '*', operation = 'B', version = 'v1', type = 'IS', external_name = 'PET' }},
        ]
        operation = [{{ name = 'A', {first} }}, {{ name = 'B', {second} }}]"
    )
}

#[test]
fn operations_that_differ_in_rest_method_may_share_a_name() {
    let text = one_name_for("rest.method = 'GET'", "rest.method = 'POST'");
    assert_problems(&text, &[]);
}

#[test]
fn a_shared_name_that_no_method_settles_is_a_warning() {
    for second in ["rest.method = 'GET'", "queue = 'Q'"] {
        let text = one_name_for("rest.method = 'GET'", second);
        assert_problems(&text, &["config:2: PET from the node * is ambiguous"]);
    }
}

#[test]
fn braces_in_any_url_are_a_warning() {
    let text = "transaction = [{ node = 'A', operation = 'JOB', version = 'v1', type = 'OA' }]
        [[node]]
        name = 'A'
        url = 'http://127.0.0.1:9/people/{emplid}'
        backup_urls = ['http://127.0.0.1:9/people?id={id}']
        reply_url = 'http://127.0.0.1:9/${PATH}'
        [[operation]]
        name = 'JOB'
        handler = [{ name = 'H', url = 'http://127.0.0.1:9/{id}' }]";

    let expected = [4, 5, 6, 9].map(|line| format!("config:{line}: a url is no template"));
    let expected = expected.each_ref().map(String::as_str);
    assert_problems(text, &expected);
}

/// The synchronous operation FORM, with these keys for itself and for its stub.
fn stubbed(operation_keys: &str, stub_keys: &str) -> String {
    format!(
        "transaction = [{{ node = '*', operation = 'FORM', version = 'v1', type = 'IS' }}]
        stub = [{{ operation = 'FORM', {stub_keys} }}]
        operation = [{{ name = 'FORM', {operation_keys} }}]"
    )
}

#[test]
fn a_media_type_that_peoplesoft_would_not_send_is_a_warning() {
    for keys in [
        "content_type = 'application/pdf'",
        "sequence = [{ body = '<A/>' }, { content_type = 'application/pdf' }]",
    ] {
        let expected = "config:2: this stub answers FORM as application/pdf";
        assert_problems(&stubbed("", keys), &[expected]);
    }
}

#[test]
fn a_stub_may_answer_as_xml_or_by_rest_as_anything() {
    let xml = stubbed("", "content_type = 'Text/XML; charset=UTF-8'");
    assert_problems(&xml, &[]);

    let rest = stubbed("rest.method = 'GET'", "content_type = 'application/pdf'");
    assert_problems(&rest, &[]);
}

#[test]
fn what_copying_leaves_in_a_config_is_named() {
    let invisible = "config:2: this line has the invisible character";
    for (text, expected) in [
        (
            "```toml\n[[node]]\n```",
            "config:1: this line belongs to Markdown",
        ),
        ("[[node]]\nname = “PAY”", "config:2: “ is a curly quote"),
        ("[[node]]\nname =\u{A0}'PAY'", invisible),
        ("[[node]]\n\u{200B}name = 'PAY'", invisible),
        ("[[node]]\nname = 'P\u{A0}Y' x", "config:2: unexpected"),
    ] {
        assert_problems(text, &[expected]);
    }
}

#[test]
fn old_mac_line_ends_are_named() {
    let message = problems("[[node]]\rname = 'PAY'\r").concat();
    assert!(message.contains("CR LF line ends"), "{message}");
}

#[test]
fn an_empty_name_is_not_offered_as_a_fix() {
    let text = "node = [{ name = '' }]
        transaction = [{ node = 'HR', operation = 'A', version = 'v1', type = 'IA' }]";
    let expected = ["config:1: a name has", "config:2: there is no node HR. Add"];
    assert_problems(text, &expected);
}

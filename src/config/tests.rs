use super::*;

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

fn problems(text: &str) -> Vec<String> {
    Config::load(&Origin::Text(text.into()))
        .map_or_else(|problems| problems.0, |config| config.warnings)
        .iter()
        .map(Problem::to_string)
        .collect()
}

/// Every key that the config has, with its table.
fn keys() -> Vec<String> {
    let schema = serde_json::to_value(schemars::schema_for!(file::File)).unwrap();
    let tables = schema["$defs"]
        .as_object()
        .unwrap()
        .values()
        .chain([&schema]);
    tables
        .filter_map(|table| table["properties"].as_object())
        .flat_map(|keys| keys.keys().cloned())
        .collect()
}

#[test]
fn the_schema_file_is_current() {
    assert_schema_is_current::<file::File>("config.schema.json");
}

#[test]
fn the_manual_and_the_kept_config_have_every_key() {
    let manual = [
        include_str!("../../docs/config.md"),
        include_str!("../../docs/harness.md"),
        include_str!("../../docs/limits.md"),
    ]
    .concat();
    let kept = include_str!("../../tests/fixtures/format-1/every-key.toml");
    for key in keys() {
        assert!(
            [format!("`{key}`"), format!("[{key}]"), format!(".{key}]")]
                .iter()
                .any(|form| manual.contains(form)),
            "the manual lacks {key}"
        );
        assert!(
            kept.contains(&format!("{key} =")) || kept.contains(&format!("{key}]")),
            "every-key.toml lacks {key}"
        );
    }
}

#[test]
fn every_mistake_is_reported_with_its_line_and_fix() {
    let text = "[[node]]\nname = 'PAY'\nurl = 'ftp://x'\n[[node]]\nname = 'PAY'\n[[transaction]]\nnode = 'Pay'\noperation = 'A'\nversion = 'v1'\ntype = 'ia'\n\
                [[stub]]\noperation = 'A'\nbody = '{{ oops'";
    let found = problems(text);
    let expected = [
        "config:3: this is not an http",
        "config:5: the node PAY is defined twice",
        "config:7: there is no node Pay. Only the case differs",
        "config:11: syntax error",
    ];
    assert_eq!(found.len(), expected.len(), "{found:?}");
    found
        .iter()
        .zip(expected)
        .for_each(|(found, expected)| assert!(found.starts_with(expected), "{found}"));
}

#[test]
fn an_unknown_key_suggests_the_right_one_and_no_message_quotes_a_password() {
    assert_eq!(
        problems("[[node]]\nname = 'A'\npasword = 'hunter2'"),
        ["config:3: unknown key \"pasword\". Did you mean password?"]
    );
    for line in [
        "password = 20261225",
        "password = hunter2",
        "url = 'http://me:hunter2@host/'",
    ] {
        let message = problems(&format!("[[node]]\nname = 'A'\n{line}")).concat();
        assert!(
            message.starts_with("config:3:")
                && !message.contains("hunter2")
                && !message.contains("2026"),
            "{message}"
        );
    }
}

#[test]
fn an_ambiguous_name_is_a_warning_until_it_has_a_default_version() {
    let two = "node = [{ name = 'PAY' }]\ntransaction = [{ node = 'PAY', operation = 'A', version = 'v1', type = 'IA' }, { node = 'PAY', operation = 'A', version = 'v2', type = 'IA' }]\n";
    assert!(matches!(&problems(two)[..], [only] if only.contains("A.v1 (IA), A.v2 (IA)")));
    assert!(
        problems(&format!(
            "{two}operation = [{{ name = 'A', default_version = 'v2' }}]"
        ))
        .is_empty()
    );
}

//! The conditions of a stub or a verify, and the words for those that fail.

use std::borrow::Cow;

use serde_json::Value;

use super::json_path::JsonPath;
use super::template::Template;
use super::{Call, State, When};
use crate::body::fields;
use crate::body::xml::XPath;
use crate::catalog::UriTemplate;
use crate::model::clip;

/// A request's value is quoted up to this length.
const MAX_QUOTED_CHARS: usize = 80;

/// A compiled [`When`]: tests that must all pass, with the cheap ones first.
pub struct Condition(Vec<Test>);

/// One thing that is asked of a call, with the value that it must have.
enum Test {
    Node(String),
    Version(String),
    Named {
        place: Place,
        name: String,
        wanted: String,
    },
    State {
        key: Template,
        wanted: WantedState,
    },
    Resource(UriTemplate),
    Body {
        /// Without the values of the `ignored` fields.
        wanted: String,
        ignored: Vec<String>,
    },
    Json {
        source: String,
        path: JsonPath,
        wanted: String,
    },
    XPath {
        source: String,
        xpath: XPath,
    },
}

/// What `when.state` asks of one key.
enum WantedState {
    /// Written as "*".
    Present,
    /// Written as "". A value that is empty counts too.
    Absent,
    Exactly(String),
}

/// Where a request has values by name.
#[derive(Clone, Copy)]
enum Place {
    Header,
    PathVariable,
    Query,
}

impl Condition {
    pub fn new(when: &When) -> Result<Self, String> {
        let mut tests = Vec::new();
        tests.extend(when.node.clone().map(Test::Node));
        tests.extend(when.version.clone().map(Test::Version));

        for (place, values) in [
            (Place::Header, &when.headers),
            (Place::PathVariable, &when.path),
            (Place::Query, &when.query),
        ] {
            for (name, wanted) in values.clone() {
                tests.push(Test::Named {
                    place,
                    name,
                    wanted,
                });
            }
        }
        for (key, wanted) in when.state.clone() {
            let key = Template::plain(&key)?;
            let wanted = match wanted.as_str() {
                "*" => WantedState::Present,
                "" => WantedState::Absent,
                _ => WantedState::Exactly(wanted),
            };
            tests.push(Test::State { key, wanted });
        }

        if let Some(template) = &when.resource {
            tests.push(Test::Resource(UriTemplate::parse(template)?));
        }

        match &when.body {
            Some(body) => tests.push(Test::Body {
                wanted: without_values(body, &when.ignore).into(),
                ignored: when.ignore.clone(),
            }),
            None if when.ignore.is_empty() => {}
            None => return Err("ignore names fields of when.body. Add that.".into()),
        }
        for (source, wanted) in &when.json {
            tests.push(Test::Json {
                source: source.clone(),
                path: JsonPath::new(source)?,
                wanted: scalar(wanted),
            });
        }
        if let Some(source) = when.xpath.clone() {
            let xpath = XPath::new(&source)?;
            tests.push(Test::XPath { source, xpath });
        }
        Ok(Self(tests))
    }

    pub fn reads_body(&self) -> bool {
        let mut tests = self.0.iter();
        tests.any(|test| {
            matches!(
                test,
                Test::Body { .. } | Test::Json { .. } | Test::XPath { .. }
            )
        })
    }

    pub fn reads_state(&self) -> bool {
        self.0.iter().any(|test| matches!(test, Test::State { .. }))
    }

    /// Each test that fails, in words. They are tried only as far as the caller reads.
    pub fn failures<'a>(
        &'a self,
        call: &'a Call,
        state: &'a State,
    ) -> impl Iterator<Item = String> + 'a {
        self.0.iter().filter_map(|test| test.run(call, state).err())
    }
}

impl Test {
    fn run(&self, call: &Call, state: &State) -> Result<(), String> {
        match self {
            Self::Node(wanted) => compare("the node", wanted, Some(call.node())),
            Self::Version(wanted) => compare("the version", wanted, Some(call.version())),
            Self::Named {
                place,
                name,
                wanted,
            } => {
                let subject = format!("{} {name}", place.noun());
                compare(&subject, wanted, place.value(call, name))
            }
            Self::State { key, wanted } => {
                let key = key.render(call, state, 0).unwrap_or_default();
                let subject = format!("the state {key}");
                match (wanted, state.get(&key).map(String::as_str)) {
                    (WantedState::Present, Some(_)) | (WantedState::Absent, None) => Ok(()),
                    (WantedState::Present, None) => compare(&subject, "*", None),
                    (WantedState::Absent, actual) => compare(&subject, "", actual),
                    (WantedState::Exactly(wanted), actual) => compare(&subject, wanted, actual),
                }
            }
            Self::Resource(template) => {
                let context = call.context();
                let fit = template.fit(&context.resource, &context.query);
                fit.map(drop).ok_or_else(|| {
                    let path = quoted(Some(&context.resource));
                    format!("the path {path} does not fit {}", template.text())
                })
            }
            Self::Body { wanted, ignored } if *wanted == *call.text_without(ignored) => Ok(()),
            Self::Body { .. } => Err("the body is another".into()),
            Self::Json {
                source,
                path,
                wanted,
            } => {
                let selected = call.json(path)?;
                if selected.iter().any(|value| scalar(value) == *wanted) {
                    return Ok(());
                }
                let first = selected.first().map(|value| scalar(value));
                compare(
                    &format!("the JSON field {source}"),
                    wanted,
                    first.as_deref(),
                )
            }
            Self::XPath { source, xpath } => match xpath.holds(call.tree()?) {
                Ok(true) => Ok(()),
                Ok(false) => {
                    let actual = left_side(call, source).unwrap_or_default();
                    Err(format!("the XPath {source} is false{actual}"))
                }
                Err(limit) => Err(call.give_up(limit)),
            },
        }
    }
}

impl Place {
    fn noun(self) -> &'static str {
        match self {
            Self::Header => "the header",
            Self::PathVariable => "the variable",
            Self::Query => "the query parameter",
        }
    }

    /// The first value of that name.
    fn value<'a>(self, call: &'a Call, name: &str) -> Option<&'a str> {
        let context = call.context();
        let (pairs, is_same): (_, fn(&str, &str) -> bool) = match self {
            Self::Header => (&context.headers, str::eq_ignore_ascii_case),
            Self::PathVariable => (&context.variables, str::eq),
            Self::Query => (&context.query, str::eq),
        };

        let (_, value) = pairs.iter().find(|(given, _)| is_same(given, name))?;
        Some(value)
    }
}

/// A body as `when.body` compares it: trimmed, and with the fields of these names emptied.
pub fn without_values<'a>(body: &'a str, names: &[String]) -> Cow<'a, str> {
    if names.is_empty() {
        return body.trim().into();
    }
    fields::rewrite(body.trim(), names, &mut |field| {
        field.sought.map(|_| String::new())
    })
}

fn compare(subject: &str, wanted: &str, actual: Option<&str>) -> Result<(), String> {
    if actual == Some(wanted) {
        return Ok(());
    }
    Err(format!("{subject} is {}, not \"{wanted}\"", quoted(actual)))
}

fn quoted(value: Option<&str>) -> String {
    match value {
        Some(value) => format!("\"{}\"", clip(value, MAX_QUOTED_CHARS)),
        None => "absent".into(),
    }
}

/// 7 and "7" compare as the same, because users write either.
fn scalar(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// For a comparison such as `path = value`, what the path does hold.
fn left_side(call: &Call, expression: &str) -> Option<String> {
    let (left, _) = expression.rsplit_once(['=', '<', '>'])?;
    let left = left.trim_end_matches(['!', '<', '>']).trim();

    let path = XPath::new(left).ok()?;
    let values = path.strings(call.tree().ok()?).ok()?.result;
    let first = values.first().map(AsRef::as_ref);
    Some(format!(" ({left} is {})", quoted(first)))
}

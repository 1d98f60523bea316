use indexmap::IndexMap;
use serde_json::Value;

use super::template::Template;
use super::{Call, State, When};
use crate::body::xml::XPath;
use crate::model::{Pairs, clip};

/// A compiled [`When`].
pub struct Condition {
    when: When,
    xpath: Option<XPath>,
    state_keys: Vec<Template>,
}

impl Condition {
    pub fn new(when: &When) -> Result<Self, String> {
        let xpath = when.xpath.as_deref().map(XPath::new).transpose()?;
        let state_keys = when
            .state
            .keys()
            .map(|key| Template::plain(key))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            when: when.clone(),
            xpath,
            state_keys,
        })
    }

    pub fn reads_body(&self) -> bool {
        self.xpath.is_some() || !self.when.json.is_empty() || self.when.body.is_some()
    }

    pub fn reads_state(&self) -> bool {
        !self.state_keys.is_empty()
    }

    /// Each condition that fails, in words. The cheap ones are tried first, and only as far as the caller reads.
    pub fn failures<'a>(
        &'a self,
        call: &'a Call,
        state: &'a State,
    ) -> impl Iterator<Item = String> + 'a {
        let (when, facts) = (&self.when, &call.0);
        let fields = [
            ("the node", &when.node, &facts.node),
            ("the version", &when.version, &facts.version),
        ];
        let fields = fields
            .into_iter()
            .filter_map(|(what, wanted, actual)| differs(what, wanted.as_ref()?, Some(actual)));
        let remembered =
            self.state_keys
                .iter()
                .zip(when.state.values())
                .filter_map(|(key, wanted)| {
                    let key = key.render(call, state, 0).unwrap_or_default();
                    match (wanted.as_str(), state.get(&key)) {
                        ("*", Some(_)) | ("", None) => None,
                        (_, actual) => differs(&format!("the state {key}"), wanted, actual),
                    }
                });
        let body = when
            .body
            .iter()
            .filter(|body| body.trim() != call.text().trim())
            .map(|_| "the body is another".into());
        let json = when
            .json
            .iter()
            .filter_map(|(path, wanted)| match call.json(path) {
                Ok(actual) => differs(
                    &format!("the JSON field {path}"),
                    &scalar(wanted),
                    actual.map(scalar).as_ref(),
                ),
                Err(cause) => Some(cause),
            });
        let xpath = self
            .xpath
            .iter()
            .zip(&when.xpath)
            .filter_map(|(path, text)| {
                match call.with_tree(|tree| path.holds(tree).map_err(|limit| limit.to_string())) {
                    Ok(holds) => (!holds)
                        .then(|| format!("the XPath {text} is false{}", actual_side(call, text))),
                    Err(cause) => Some(cause),
                }
            });
        fields
            .chain(unmet(
                "the header",
                &when.headers,
                &facts.context.headers,
                str::eq_ignore_ascii_case,
            ))
            .chain(unmet(
                "the variable",
                &when.path,
                &facts.context.variables,
                str::eq,
            ))
            .chain(unmet(
                "the query parameter",
                &when.query,
                &facts.context.query,
                str::eq,
            ))
            .chain(remembered)
            .chain(body)
            .chain(json)
            .chain(xpath)
    }
}

fn unmet<'a>(
    what: &'a str,
    wanted: &'a IndexMap<String, String>,
    given: &'a Pairs,
    same_name: fn(&str, &str) -> bool,
) -> impl Iterator<Item = String> + 'a {
    wanted.iter().filter_map(move |(name, wanted)| {
        let actual = given
            .iter()
            .find(|(given, _)| same_name(given, name))
            .map(|(_, value)| value);
        differs(&format!("{what} {name}"), wanted, actual)
    })
}

fn differs(what: &str, wanted: &str, actual: Option<&String>) -> Option<String> {
    match actual {
        Some(actual) if actual == wanted => None,
        Some(actual) => Some(format!(
            "{what} is \"{}\", not \"{wanted}\"",
            clip(actual, 80)
        )),
        None => Some(format!("{what} is absent, not \"{wanted}\"")),
    }
}

/// 7 and "7" compare as the same, because users write either.
fn scalar(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// For `path = value`, what the path does hold.
fn actual_side(call: &Call, expression: &str) -> String {
    let shown = expression.rsplit_once('=').and_then(|(left, _)| {
        let path = XPath::new(left).ok()?;
        let value = call
            .with_tree(|tree| path.strings(tree).map_err(|limit| limit.to_string()))
            .ok()?
            .into_iter()
            .next();
        let value = value.map_or("absent".into(), |value| format!("\"{}\"", clip(&value, 80)));
        Some(format!(" ({} is {value})", left.trim()))
    });
    shown.unwrap_or_default()
}

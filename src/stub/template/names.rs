//! The filters, tests, methods and functions that a template calls.
//!
//! The engine looks each one up only when it is reached, and has no stable way to list them. So
//! they are found in the source, and a wrong one is refused before the first call.

use std::collections::HashSet;
use std::sync::LazyLock;

use minijinja::{Environment, Error, ErrorKind, State, Value};
use regex::bytes::Regex;

use super::functions::BODY_FUNCTIONS;
use super::tags::regex;

/// The methods of Python's strings and dictionaries that work, each with the filter that does it.
const METHODS: [(&str, &str); 8] = [
    ("split", "split"),
    ("items", "items"),
    ("keys", "list"),
    ("strip", "trim"),
    ("upper", "upper"),
    ("lower", "lower"),
    ("title", "title"),
    ("replace", "replace"),
];

/// The engine's own objects, which have methods of their own.
const OBJECTS: [&str; 2] = ["loop", "self"];

/// A string, which is passed over, or else a name in the group that says how it is used.
static USE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#,
        r"|(?:\||^\s*filter\s)\s*(?<filter>\w+)",
        r"|\bis\s+(?:not\s+)?(?<test>\w+)",
        r"|(?<object>\w*)\.\s*(?<method>\w+)\s*\(",
        r"|(?<function>\w+)\s*\(",
    ))
});

/// `free_names` are those that the template does not define itself.
pub(super) fn check(
    environment: &Environment,
    codes: &[&[u8]],
    free_names: &HashSet<String>,
) -> Result<(), String> {
    let mut state = environment.empty_state();

    for code in codes {
        for found in USE.captures_iter(code) {
            let group = |name| str::from_utf8(found.name(name)?.as_bytes()).ok();

            // With no arguments, one that exists fails in another way.
            if let Some(name) = group("filter")
                && is_kind(state.apply_filter(name, &[]), ErrorKind::UnknownFilter)
            {
                return Err(format!("there is no filter {name}"));
            }
            if let Some(name) = group("test")
                && is_kind(state.perform_test(name, &[]), ErrorKind::UnknownTest)
            {
                return Err(format!("there is no test {name}"));
            }
            if let Some(name) = group("method") {
                check_method(group("object").unwrap_or_default(), name)?;
            }
            if let Some(name) = group("function")
                && free_names.contains(name)
                && !is_function(environment, name)
            {
                return Err(format!("there is no function {name}()"));
            }
        }
    }
    Ok(())
}

/// Runs `value.method(arguments)` as the filter that does the same.
pub(super) fn call_method(
    state: &mut State,
    value: &Value,
    method: &str,
    arguments: &[Value],
) -> Result<Value, Error> {
    let filter = filter_for(method).ok_or(ErrorKind::UnknownMethod)?;
    state.apply_filter(filter, &[std::slice::from_ref(value), arguments].concat())
}

fn check_method(object: &str, method: &str) -> Result<(), String> {
    if OBJECTS.contains(&object) || filter_for(method).is_some() {
        return Ok(());
    }
    let known = METHODS.map(|(name, _)| name).join(", ");
    Err(format!(
        "there is no method .{method}(). Use a filter, or one of {known}"
    ))
}

fn filter_for(method: &str) -> Option<&'static str> {
    let (_, filter) = METHODS.iter().find(|(name, _)| *name == method)?;
    Some(filter)
}

fn is_function(environment: &Environment, name: &str) -> bool {
    ["caller", "loop", "super"].contains(&name)
        || BODY_FUNCTIONS.iter().any(|(known, _)| *known == name)
        || environment.globals().any(|(known, _)| known == name)
}

fn is_kind<T>(result: Result<T, Error>, kind: ErrorKind) -> bool {
    result.is_err_and(|error| error.kind() == kind)
}

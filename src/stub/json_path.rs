//! Paths into a JSON body: JSONPath (RFC 9535), and the shorter forms that people write.

use serde_json::Value;

use crate::model::clip;

/// Of brackets and parentheses. It bounds the stack that the library's parser takes.
const MAX_NESTING: usize = 8;

/// A parsed path.
pub(super) struct JsonPath(serde_json_path::JsonPath);

impl JsonPath {
    pub fn new(path: &str) -> Result<Self, String> {
        let parsed = standard_form(path).and_then(|standard| {
            serde_json_path::JsonPath::parse(&standard).map_err(|error| error.message().to_owned())
        });
        parsed
            .map(Self)
            .map_err(|cause| format!("\"{}\" is not a JSON path: {cause}", clip(path, 200)))
    }

    pub fn select<'a>(&self, root: &'a Value) -> Vec<&'a Value> {
        self.0.query(root).all()
    }
}

/// Puts each bare name in brackets and quotes, so that `lines.0.unit-price` is standard too.
fn standard_form(path: &str) -> Result<String, String> {
    let mut standard = String::from("$");
    let mut rest = path.strip_prefix('$').unwrap_or(path);

    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix("..") {
            standard += "..";
            rest = after;
        } else if let Some(after) = rest.strip_prefix('.') {
            rest = after;
        } else if rest.starts_with('[') {
            let end = closing_bracket(rest)?;
            standard += &segment_in_brackets(&rest[1..end]);
            rest = &rest[end + 1..];
        } else {
            let (name, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            standard += &segment_named(name);
            rest = after;
        }
    }
    Ok(standard)
}

/// A number is an array's index or an object's key, whichever it meets.
fn segment_named(name: &str) -> String {
    let quoted = Value::from(name);
    match name.parse::<u32>() {
        _ if name == "*" => "[*]".into(),
        Ok(index) => format!("[{quoted},{index}]"),
        Err(_) => format!("[{quoted}]"),
    }
}

fn segment_in_brackets(inside: &str) -> String {
    let is_of_indexes = |c: char| c.is_ascii_digit() || "-:, ".contains(c);
    let is_selector = inside.trim_start().starts_with(['\'', '"', '?', '*'])
        || (inside.chars().all(is_of_indexes) && inside.contains(['-', ':', ',', ' ']));

    if is_selector {
        format!("[{inside}]")
    } else {
        segment_named(inside)
    }
}

/// Where the bracket that `text` starts with is closed.
fn closing_bracket(text: &str) -> Result<usize, String> {
    let mut depth = 0;
    let mut quote = None;
    let mut characters = text.char_indices();

    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (Some(_), '\\') => drop(characters.next()),
            (Some(opening), _) if opening == character => quote = None,
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(character),
            (None, '[' | '(') if depth == MAX_NESTING => {
                return Err(format!("it nests deeper than the limit of {MAX_NESTING}"));
            }
            (None, '[' | '(') => depth += 1,
            (None, ']') if depth == 1 => return Ok(at),
            (None, ']' | ')') if depth > 1 => depth -= 1,
            (None, _) => {}
        }
    }
    Err("a [ is not closed".into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[track_caller]
    fn assert_selects(cases: &[(&str, Value)]) {
        let body = json!({
            "a": 1,
            "lines": [{ "a": 2, "unit-price": 5 }, { "a": 3, "unit-price": 9 }],
            "odd": { "0": "key", "007": "bond", "@type": "t", "a b": "s", "it's": "q", "x.y": "d" },
        });
        for (path, expected) in cases {
            let selected = JsonPath::new(path).unwrap().select(&body);
            assert_eq!(json!(selected), *expected, "{path}");
        }
    }

    #[test]
    fn a_dotted_path_needs_no_dollar_or_quotes() {
        assert_selects(&[
            ("a", json!([1])),
            (".a", json!([1])),
            ("lines.1.unit-price", json!([9])),
            ("$.lines[0].a", json!([2])),
            ("lines.[0][a]", json!([2])),
            ("odd.0", json!(["key"])),
            ("odd[007]", json!(["bond"])),
            ("odd.@type", json!(["t"])),
            ("odd.a b", json!(["s"])),
            ("odd.it's", json!(["q"])),
            ("lines.2.a", json!([])),
        ]);
    }

    #[test]
    fn the_standards_selectors_mean_what_it_says() {
        assert_selects(&[
            ("$..a", json!([1, 2, 3])),
            ("$..unit-price", json!([5, 9])),
            ("lines.*.a", json!([2, 3])),
            ("$.lines[-1].a", json!([3])),
            ("$.lines[0:1].a", json!([2])),
            ("$.lines[?(@['unit-price'] > 6)].a", json!([3])),
            ("$.odd['x.y']", json!(["d"])),
        ]);
    }

    #[test]
    fn a_broken_path_is_refused() {
        let too_deep = format!("$[?{}@.a{}]", "(".repeat(50), ")".repeat(50));
        for path in ["a[0", "$..", "$[?]", "a['b]", &too_deep] {
            assert!(JsonPath::new(path).is_err(), "{path}");
        }
    }

    #[test]
    fn no_text_makes_it_panic() {
        let pieces = [
            "$", ".", "[", "]", "(", ")", "'", "\\", "?@", "*", "é", "0", "-",
        ];
        let mut random = fastrand::Rng::with_seed(1);

        let mut parsed = 0;
        for _ in 0..3000 {
            let path: String = (0..5).filter_map(|_| random.choice(pieces)).collect();
            parsed += usize::from(JsonPath::new(&path).is_ok());
        }
        assert!((300..2900).contains(&parsed), "{parsed}");
    }
}

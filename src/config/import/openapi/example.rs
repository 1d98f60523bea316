//! A reply's body from a JSON Schema: its examples where it has them, and plain values elsewhere.

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::{Document, items, members};
use crate::body::xml::{escape, escape_attribute, safe_name};

/// These keep an example small, however a schema nests and repeats itself.
const MAX_DEPTH: usize = 16;
const MAX_VALUES: usize = 5000;
/// Of the names and the given values that are copied from the document. The last may pass it.
const MAX_COPIED_BYTES: usize = 1 << 20;
const MAX_ITEMS: u64 = 20;
const MAX_LENGTH: u64 = 1000;

/// Invents the bodies of one document.
pub(super) struct Examples<'a> {
    document: Document<'a>,
    unresolved: IndexSet<&'a str>,
    /// The schemas that the value in hand stands inside.
    open: Vec<&'a Value>,
    values_left: usize,
    copied_bytes: usize,
}

impl<'a> Examples<'a> {
    pub fn new(document: Document<'a>) -> Self {
        Self {
            document,
            unresolved: IndexSet::new(),
            open: Vec::new(),
            values_left: 0,
            copied_bytes: 0,
        }
    }

    /// The references that led nowhere.
    pub fn unresolved(self) -> impl Iterator<Item = &'a str> {
        self.unresolved.into_iter()
    }

    pub fn resolved(&mut self, value: &'a Value) -> &'a Value {
        self.document.resolve(value).unwrap_or_else(|reference| {
            self.unresolved.insert(reference);
            &Value::Null
        })
    }

    /// `given` is the document's own example of the whole body.
    pub fn body(&mut self, given: Option<&Value>, schema: &'a Value, content_type: &str) -> String {
        self.values_left = MAX_VALUES;
        self.copied_bytes = 0;
        let value = given
            .cloned()
            .or_else(|| self.value(schema))
            .unwrap_or(json!({}));

        let is_json = |text: &str| {
            serde_json::from_str::<Value>(text).is_ok_and(|it| it.is_object() || it.is_array())
        };
        match value {
            Value::String(text) if !content_type.contains("json") || is_json(&text) => text,
            _ if content_type.contains("xml") => {
                let referred = schema["$ref"].as_str().and_then(|it| it.rsplit('/').next());
                self.element(referred.unwrap_or("response"), &value, schema, true)
            }
            _ => format!("{value:#}"),
        }
    }

    /// `None` where a schema holds itself, or a limit is reached.
    fn value(&mut self, schema: &'a Value) -> Option<Value> {
        if self.copied_bytes >= MAX_COPIED_BYTES {
            return None;
        }
        if let Some(given) = given_value(schema) {
            return Some(self.copy(given));
        }
        let schema = self.resolved(schema);
        let is_open = self.open.iter().any(|open| std::ptr::eq(*open, schema));
        if is_open || self.open.len() >= MAX_DEPTH || schema.is_null() {
            return None;
        }
        self.values_left = self.values_left.checked_sub(1)?;

        self.open.push(schema);
        let value = match given_value(schema) {
            Some(given) => self.copy(given),
            None => self.invented(schema),
        };
        self.open.pop();
        Some(value)
    }

    fn copy(&mut self, given: &Value) -> Value {
        self.copied_bytes += given.to_string().len();
        given.clone()
    }

    fn invented(&mut self, schema: &'a Value) -> Value {
        let mut object = Map::new();
        for part in parts(schema) {
            match self.value(part) {
                Some(Value::Object(members)) => object.extend(members),
                Some(other) => return other,
                None => {}
            }
        }

        match type_of(schema) {
            "string" => string(schema).into(),
            "integer" | "number" => number(schema),
            "boolean" => true.into(),
            "null" => Value::Null,
            "array" => {
                let count = schema["minItems"].as_u64().unwrap_or(1).clamp(1, MAX_ITEMS);
                (0..count)
                    .filter_map(|_| self.value(&schema["items"]))
                    .collect()
            }
            _ => {
                let shown =
                    members(&schema["properties"]).filter(|(_, it)| it["writeOnly"] != true);
                for (name, property) in shown {
                    if let Some(value) = self.value(property) {
                        self.copied_bytes += name.len();
                        object.insert(name.clone(), value);
                    }
                }
                object.into()
            }
        }
    }

    /// `value` as XML, by the names that the schema's `xml` keys give.
    fn element(&mut self, name: &str, value: &Value, schema: &'a Value, is_root: bool) -> String {
        let schema = self.resolved(schema);
        let name = schema["xml"]["name"].as_str().unwrap_or(name);
        let mut attributes = match schema["xml"]["namespace"].as_str() {
            Some(namespace) => format!(" xmlns=\"{}\"", escape_attribute(namespace)),
            None => String::new(),
        };

        let mut content = String::new();
        match value {
            Value::Array(all) => {
                content.extend(
                    all.iter()
                        .map(|it| self.element(name, it, &schema["items"], false)),
                );
                if !is_root && schema["xml"]["wrapped"] != true {
                    return content;
                }
            }
            Value::Object(all) => {
                for (key, member) in all {
                    let property = &schema["properties"][key];
                    if property["xml"]["attribute"] == true {
                        let key = property["xml"]["name"].as_str().unwrap_or(key);
                        let text = escape_attribute(&scalar(member));
                        attributes += &format!(" {}=\"{text}\"", safe_name(key));
                    } else {
                        content += &self.element(key, member, property, false);
                    }
                }
            }
            _ => content = escape(&scalar(value)).into(),
        }
        let name = safe_name(name);
        format!("<{name}{attributes}>{content}</{name}>")
    }
}

fn given_value(schema: &Value) -> Option<&Value> {
    (schema.get("example"))
        .or(schema["examples"].get(0))
        .or(schema.get("const"))
        .or(schema.get("default"))
        .or(schema["enum"].get(0))
}

/// All of `allOf`, and the first choice that is not null.
fn parts(schema: &Value) -> impl Iterator<Item = &Value> {
    let mut choices = items(&schema["oneOf"]).chain(items(&schema["anyOf"]));
    items(&schema["allOf"]).chain(choices.find(|it| it["type"] != "null"))
}

fn type_of(schema: &Value) -> &str {
    let mut listed = items(&schema["type"]).filter_map(Value::as_str);
    let implied = if schema.get("items").is_some() {
        "array"
    } else {
        "object"
    };
    (schema["type"].as_str())
        .or(listed.find(|it| *it != "null"))
        .unwrap_or(implied)
}

fn string(schema: &Value) -> String {
    let text = match schema["format"].as_str().unwrap_or_default() {
        "date" => "2024-01-15",
        "date-time" => "2024-01-15T09:30:00Z",
        "time" => "09:30:00Z",
        "email" => "name@example.com",
        "uri" | "url" => "https://example.com/",
        "uuid" => "00000000-0000-4000-8000-000000000000",
        "byte" => "dGV4dA==",
        _ => {
            let min = schema["minLength"]
                .as_u64()
                .unwrap_or(0)
                .clamp(4, MAX_LENGTH);
            let length = min.min(schema["maxLength"].as_u64().unwrap_or(min));
            return "text".chars().cycle().take(length as usize).collect();
        }
    };
    text.into()
}

/// 1 if the bounds allow it, else a value near them.
fn number(schema: &Value) -> Value {
    let bound = |inclusive: &str, exclusive: &str, inward: f64| {
        let step = if schema[exclusive] == true {
            inward
        } else {
            0.0
        };
        let beyond = schema[exclusive].as_f64().map(|it| it + inward);
        beyond.or(schema[inclusive].as_f64().map(|it| it + step))
    };
    let is_integer = type_of(schema) == "integer";
    let step = if is_integer { 1.0 } else { 0.01 };
    let min = bound("minimum", "exclusiveMinimum", step).unwrap_or(f64::MIN);
    let max = bound("maximum", "exclusiveMaximum", -step).unwrap_or(f64::MAX);

    let mut value = 1.0_f64.max(min).min(max);
    if let Some(unit) = schema["multipleOf"].as_f64().filter(|it| *it > 0.0) {
        value = (value / unit).ceil() * unit;
    }
    if is_integer || value.fract() == 0.0 {
        return (value.ceil() as i64).into();
    }
    value.into()
}

fn scalar(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

//! A body's structure: what it is, and the paths in it.

use std::collections::HashSet;

use bytes::Bytes;
use http::{Response, header};
use indexmap::IndexMap;
use serde_json::Value;

use super::{ABSENT, Difference, PRESENT};
use crate::body::{self, DecodeLimits, Expect, Packing, Segment, xml};
use crate::connector::{mime_parts, whole_body};
use crate::model::MemoryBudget;

/// The tree parser recurses.
const MAX_DEPTH: u32 = 200;
/// It says nothing of a field's type.
const NULL: &str = "null";

/// By path, in the order of first appearance: a namespace, or a JSON type. However often a path
/// repeats, it counts once. The empty path says what the whole body is.
#[derive(Clone, Default)]
pub(super) struct Shape(IndexMap<String, String>);

impl Shape {
    pub fn of(reply: &Response<Bytes>) -> Self {
        let mut shape = Self::default();
        let Some(text) = text_of(&whole_body(reply)) else {
            shape.add("", "not text");
            return shape;
        };

        let content_type = reply.headers().get(header::CONTENT_TYPE);
        let is_csv = content_type.is_some_and(|it| it.as_bytes().starts_with(b"text/csv"));
        match mime_parts(reply.headers(), text.clone().into(), DecodeLimits::GENEROUS) {
            Some(Ok((info, parts))) => shape.add_mime(&info, parts),
            _ if is_csv => shape.add_csv(&text),
            _ => shape.add_document("", &text),
        }
        shape
    }

    /// Removes each path that has a step with such a name.
    pub fn remove(&mut self, is_named: impl Fn(&str) -> bool) {
        let name_of = |step: &str| {
            step.trim_start_matches('@')
                .trim_end_matches("[]")
                .to_owned()
        };
        let is_removed = |path: &str| path.split('/').skip(1).any(|it| is_named(&name_of(it)));
        self.0.retain(|path, _| !is_removed(path));
    }

    /// Below a path that differs, nothing more is listed.
    pub fn differences(&self, psigw: &Self) -> Vec<Difference> {
        let mut found = Vec::new();
        let mut differing = HashSet::new();
        let only_ours = psigw.0.keys().filter(|path| !self.0.contains_key(*path));

        for path in self.0.keys().chain(only_ours) {
            let [theirs, ours] =
                [self, psigw].map(|it| it.0.get(path).map_or(ABSENT, String::as_str));
            let is_open = [theirs, ours].contains(&NULL) && ![theirs, ours].contains(&ABSENT);
            if theirs != ours && !is_open && !ancestors(path).any(|it| differing.contains(it)) {
                differing.insert(path.as_str());
                found.extend(Difference::between(
                    format!("body {path}").trim(),
                    theirs,
                    ours,
                ));
            }
        }

        if found.is_empty() {
            found.extend(self.first_out_of_order(psigw));
        }
        found
    }

    /// JSON's members and XML's attributes have no order.
    fn first_out_of_order(&self, psigw: &Self) -> Option<Difference> {
        if self.0.get("")? == "JSON" {
            return None;
        }
        let [theirs, ours] = [self, psigw].map(|it| it.0.keys().filter(|path| !path.contains('@')));
        let mut pairs = theirs.zip(ours);
        pairs.find_map(|(theirs, ours)| Difference::between("body, what comes first", theirs, ours))
    }

    fn add(&mut self, path: &str, kind: &str) {
        let known = self.0.entry(path.into()).or_insert(kind.into());
        if known == NULL {
            *known = kind.into();
        }
    }

    fn add_mime(&mut self, info: &str, parts: Vec<Segment>) {
        self.add("", "MIME");
        self.add_document("/(info)", info);
        for mut part in parts {
            if part.starts_packed() {
                part.packing = Packing::Base64Deflate;
            }
            self.add_document("/(content)", &text_of(&part).unwrap_or_default());
        }
    }

    fn add_csv(&mut self, text: &str) {
        self.add("", "CSV");
        let mut reader = csv::Reader::from_reader(text.as_bytes());
        for column in reader.headers().into_iter().flatten() {
            self.add(&format!("/{column}"), PRESENT);
        }
    }

    fn add_document(&mut self, path: &str, text: &str) {
        let text = text.trim();
        let is_page = xml::root_name(text).is_some_and(|root| root.eq_ignore_ascii_case("html"));
        let is_xml = !is_page && xml::check(text, MAX_DEPTH).is_ok();

        if is_xml && let Ok(document) = roxmltree::Document::parse(text) {
            self.add(path, "XML");
            self.add_element(path, document.root_element());
        } else if let Ok(value @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(text)
        {
            self.add(path, "JSON");
            self.add_json(&format!("{path}/$"), &value);
        } else if is_page {
            self.add(path, "HTML");
        } else {
            self.add(path, if text.is_empty() { "empty" } else { "text" });
        }
    }

    fn add_element(&mut self, parent: &str, element: roxmltree::Node) {
        let name = element.tag_name();
        let path = format!("{parent}/{}", name.name());
        match name.namespace().filter(|namespace| !namespace.is_empty()) {
            Some(namespace) => self.add(&path, &format!("in {namespace}")),
            None => self.add(&path, PRESENT),
        }

        for attribute in element.attributes() {
            self.add(&format!("{path}/@{}", attribute.name()), PRESENT);
        }
        for child in element.children().filter(roxmltree::Node::is_element) {
            self.add_element(&path, child);
        }
    }

    fn add_json(&mut self, path: &str, value: &Value) {
        match value {
            Value::Null => self.add(path, NULL),
            Value::Bool(_) => self.add(path, "a boolean"),
            Value::Number(_) => self.add(path, "a number"),
            Value::String(_) => self.add(path, "a string"),
            Value::Array(items) => {
                self.add(path, "an array");
                for item in items {
                    self.add_json(&format!("{path}[]"), item);
                }
            }
            Value::Object(members) => {
                self.add(path, "an object");
                for (name, member) in members {
                    self.add_json(&format!("{path}/{name}"), member);
                }
            }
        }
    }
}

fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices(['/', '[']).map(|(end, _)| &path[..end])
}

fn text_of(segment: &Segment) -> Option<String> {
    let mut uncharged = MemoryBudget::unlimited().reservation();
    let limits = DecodeLimits::GENEROUS;
    let body = body::decode(segment, Expect::AnyText, limits, &mut uncharged, |_| Ok(()));
    Some(body.ok()?.in_utf8().text())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_with_many_other_keys_differ_once_for_each() {
        let shape = |prefix: &str| {
            let members: Vec<_> = (0..50_000)
                .map(|n| format!(r#""{prefix}{n}": [1]"#))
                .collect();
            Shape::of(&Response::new(format!("{{{}}}", members.join(",")).into()))
        };

        assert_eq!(shape("a").differences(&shape("b")).len(), 100_000);
    }
}

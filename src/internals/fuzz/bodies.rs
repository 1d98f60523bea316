//! What looks into a body, or changes one.

use std::sync::Arc;

use serde::de::IgnoredAny;

use super::{SMALL, assert_well_formed, is_well_formed, parts, uncharged};
use crate::body::schema::{SchemaDocument, SchemaSet};
use crate::body::search::{self, Phrase, Terms};
use crate::body::xml::{Cuts, Tree, XPath};
use crate::body::{self, Payload};
use crate::harness::Mask;
use crate::internals::{check_xml, check_xml_with_parser};
use crate::model::RequestContext;
use crate::stub::{Call, Condition, Escape, State, Template, When};

/// The scanner never changes the conforming parser's verdict.
pub fn xml(input: &[u8]) {
    assert_eq!(check_xml(input), check_xml_with_parser(input));
}

/// An XPath and a document. Each element that a split cuts out is a document too.
pub fn xpath(input: &[u8]) {
    let [expression, document] = parts(input);
    let (Ok(xpath), Ok(tree)) = (XPath::new(&expression), Tree::parse(&document)) else {
        return;
    };
    let _ = xpath.holds(&tree);
    let _ = xpath.strings(&tree);

    if let Ok(elements) = xpath.elements(&tree)
        && is_well_formed(&document)
    {
        let cuts = Cuts::find(&document, &elements).expect("the document is well-formed");
        assert_eq!(cuts.count(), elements.len());
        for index in 0..cuts.count() {
            assert_well_formed(&cuts.element(&document, index));
        }
    }
}

/// A JSON path, a template and a body.
pub fn stub(input: &[u8]) {
    let [path, template, body] = parts(input);
    let body = Payload::from_text(body, None);
    let context = RequestContext::default();
    let call = Call::new("NODE", "OPERATION", "v1", context, body, uncharged());

    let when = When {
        json: [(path, "7".into())].into(),
        ..When::default()
    };
    if let Ok(condition) = Condition::new(&when) {
        condition.failures(&call, &State::new()).count();
    }

    let escapes = [Escape::Xml, Escape::Json, Escape::Csv, Escape::Url];
    if let Ok(template) = Template::new(&template, escapes[input.len() % escapes.len()]) {
        let _ = template.render(&call, &State::new(), 1);
    }
}

/// Masking a field leaves XML as XML and JSON as JSON, whatever is put in its place.
pub fn fields(input: &[u8]) {
    let [text] = parts(input);
    let names = ["id".to_owned()];
    search::collect_terms(&text, &names, &mut Terms::new());
    Phrase::new("a&b").is_in(&text);

    let hostile = body::fields::rewrite(&text, &names, &mut |field| {
        field.sought.map(|_| "<'a\", &\\b]]>".into())
    });
    let invented = Mask::new(&names).body(&text);

    let is_json = |text: &str| serde_json::from_str::<IgnoredAny>(text).is_ok();
    for masked in [hostile, invented] {
        if is_well_formed(&text) {
            assert_well_formed(&masked);
        } else if text.starts_with(['{', '[']) && is_json(&text) {
            assert!(is_json(&masked), "{masked:?} is not JSON");
        }
    }
}

/// An XSD, and a body to check against its first element.
pub fn schema(input: &[u8]) {
    let [text, body] = parts(input);
    if !is_well_formed(&text) {
        return;
    }

    let document = SchemaDocument {
        name: "a.xsd".into(),
        namespace: String::new(),
        text,
    };
    let set = SchemaSet::compile(vec![document]).map(Arc::new);
    if let Ok(schema) = set.and_then(|set| set.element(None)) {
        let _ = schema.validate(&body, SMALL.xml_depth);
        let _ = schema.check(&schema.example(), SMALL.xml_depth);
    }
}

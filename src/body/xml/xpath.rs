//! XPath 1.0 with no namespace set-up: prefixes are dropped from both sides, so a name matches in any namespace.

use std::sync::LazyLock;

use regex::bytes::Regex;
use uppsala::{Document, Parser, QName, XPathEvaluator, XPathValue};

use super::XmlError;

/// The largest body that is worth a tree, which takes many times the memory of its text.
pub const MAX_TREE_BYTES: usize = 16 << 20;
const DEEPEST_TREE: u32 = 256;

/// An expression that is known to parse.
#[derive(Clone, Debug)]
pub struct XPath(String);

/// A parsed body.
pub struct Tree {
    document: Document<'static>,
    length: usize,
}

impl XPath {
    pub fn new(expression: &str) -> Result<Self, String> {
        static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?-u)('[^']*'|"[^"]*")|[A-Za-z_][\w.-]*:([A-Za-z_*\x80-\xFF])"#)
                .expect("the pattern is valid")
        });
        let bare = PREFIX.replace_all(expression.as_bytes(), b"${1}${2}");
        let path = Self(String::from_utf8_lossy(&bare).into_owned());
        Tree::parse("<a/>")?
            .evaluate(&path)
            .map_err(|cause| format!("\"{expression}\" is not XPath 1.0: {cause}"))?;
        Ok(path)
    }
}

impl Tree {
    pub fn parse(text: &str) -> Result<Self, String> {
        super::check(text, DEEPEST_TREE).map_err(|fault| match fault {
            XmlError::TooDeep(_) => {
                format!("the body nests deeper than the {DEEPEST_TREE} elements that XPath reads")
            }
            _ => format!("the body is not XML: it {fault}"),
        })?;
        let parsed = Parser::new()
            .with_max_depth(DEEPEST_TREE + 2)
            .with_forbid_dtd(true)
            .parse(text.trim_ascii_start());
        let mut document = parsed.map_err(|error| error.to_string())?.into_static();
        if text.contains("xmlns") {
            for node in document.descendants(document.root()) {
                if let Some(element) = document.element_mut(node) {
                    element.namespace_declarations.clear();
                    let attributes = element
                        .attributes
                        .iter_mut()
                        .map(|attribute| &mut attribute.name);
                    for name in attributes.chain([&mut element.name]) {
                        *name = QName::local(std::mem::take(&mut name.local_name));
                    }
                }
            }
        }
        document.prepare_xpath();
        Ok(Self {
            document,
            length: text.len(),
        })
    }

    pub fn holds(&self, path: &XPath) -> Result<bool, String> {
        self.evaluate(path).map(|value| value.to_boolean())
    }

    pub fn string(&self, path: &XPath) -> Result<String, String> {
        self.evaluate(path)
            .map(|value| value.to_string_value(&self.document))
    }

    /// The text of every node that `path` selects.
    pub fn strings(&self, path: &XPath) -> Result<Vec<String>, String> {
        let text_of = |value: XPathValue| value.to_string_value(&self.document);
        Ok(match self.evaluate(path)? {
            XPathValue::NodeSet(nodes) => nodes
                .into_iter()
                .map(|node| text_of(XPathValue::NodeSet(vec![node])))
                .collect(),
            other => vec![text_of(other)],
        })
    }

    fn evaluate(&self, path: &XPath) -> Result<XPathValue, String> {
        // Work may grow with the body, but not with its square.
        let evaluator = XPathEvaluator::new().with_max_node_visits(1_000_000 + self.length * 4);
        evaluator
            .evaluate(&self.document, self.document.root(), &path.0)
            .map_err(|error| error.to_string())
    }
}

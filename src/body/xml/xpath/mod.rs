//! XPath 1.0 with no namespace set-up: a name matches in any namespace, and its prefix is ignored.
//!
//! An expression goes through `token` and `parser` to the types of `syntax`. `evaluate` runs it on
//! a `tree`, with the help of `axis`, `compare` and `function`.

mod axis;
mod compare;
mod evaluate;
mod function;
mod parser;
mod syntax;
mod token;
mod tree;
mod value;

use std::borrow::Cow;

pub use tree::{MAX_TREE_BYTES, Tree, TreeError};

use crate::model::clip;
use evaluate::{Context, Evaluator};
use syntax::Expr;
use value::Value;

/// A parsed expression. Its functions exist, and get arguments of the right number and type.
#[derive(Clone, Debug)]
pub struct XPath(Expr);

/// The only way for an evaluation to fail: it needs more steps than the body's size allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the XPath passes its limit of {0} steps on this body. \
     Avoid searching the whole body again for each node"
)]
pub struct StepLimit(usize);

/// A result, and the steps that it took.
pub struct Counted<T> {
    pub result: T,
    pub steps: usize,
}

/// A node's text stays in its tree, so that its size is known before it is copied.
type Texts<'a> = Vec<Cow<'a, str>>;

impl XPath {
    pub fn new(expression: &str) -> Result<Self, String> {
        parser::parse(expression)
            .map(Self)
            .map_err(|cause| format!("\"{}\" is not XPath 1.0: {cause}", clip(expression, 200)))
    }

    /// The result, as `boolean()` converts it.
    pub fn holds(&self, tree: &Tree) -> Result<bool, StepLimit> {
        let evaluator = Evaluator::new(tree);
        evaluator.boolean(&self.0, evaluator.at_root())
    }

    /// The result, as `string()` converts it.
    pub fn string(&self, tree: &Tree) -> Result<Counted<String>, StepLimit> {
        let evaluator = Evaluator::new(tree);
        let text = evaluator.string(&self.0, evaluator.at_root())?;
        Ok(evaluator.counted(text.into()))
    }

    /// The place of each selected element among all the elements, in document order. It is an
    /// error if anything else is selected.
    pub fn elements(&self, tree: &Tree) -> Result<Vec<usize>, String> {
        let evaluator = Evaluator::new(tree);
        let value = evaluator.value(&self.0, evaluator.at_root());
        let Value::Nodes(nodes) = value.map_err(|limit| limit.to_string())? else {
            return Err("the XPath gives a value, and not elements".into());
        };

        let mut all = tree.elements().enumerate();
        let mut places = Vec::with_capacity(nodes.len());
        for node in nodes.iter() {
            let found = all.find(|(_, element)| element == node);
            places.push(
                found
                    .ok_or("the XPath selects something that is no element")?
                    .0,
            );
        }
        Ok(places)
    }

    /// For each selected node, the text that each of `columns` gives from there.
    pub fn rows<'a>(
        &'a self,
        columns: &'a [Self],
        tree: &'a Tree,
    ) -> Result<Counted<Vec<Texts<'a>>>, StepLimit> {
        let evaluator = Evaluator::new(tree);
        let Value::Nodes(nodes) = evaluator.value(&self.0, evaluator.at_root())? else {
            return Ok(evaluator.counted(Vec::new()));
        };

        let mut rows = Vec::with_capacity(nodes.len());
        for (position, node) in (1..).zip(nodes.iter().copied()) {
            let size = nodes.len();
            let context = Context {
                node,
                position,
                size,
            };
            let cells = columns.iter().map(|it| evaluator.string(&it.0, context));
            rows.push(cells.collect::<Result<_, _>>()?);
        }
        Ok(evaluator.counted(rows))
    }

    /// The text of each selected node, in document order. Any other result is one string.
    pub fn strings<'a>(&'a self, tree: &'a Tree) -> Result<Counted<Texts<'a>>, StepLimit> {
        let evaluator = Evaluator::new(tree);
        let nodes = match evaluator.value(&self.0, evaluator.at_root())? {
            Value::Nodes(nodes) => nodes,
            other => return Ok(evaluator.counted(vec![evaluator.to_string(other)?])),
        };

        let mut strings = Vec::with_capacity(nodes.len());
        for node in nodes.iter() {
            let text = tree.string_value(*node);
            evaluator.charge_characters(text)?;
            strings.push(text.into());
        }
        Ok(evaluator.counted(strings))
    }
}

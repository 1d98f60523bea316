//! Runs an expression on a tree, and counts its steps.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use super::syntax::{Expr, Operator, Path, Start, Step};
use super::tree::{Node, Tree};
use super::value::{NodeSet, Value, format_number, parse_number};
use super::{Counted, StepLimit};

/// Work may grow with the body, but not with its square.
const BASE_STEPS: usize = 1_000_000;
const STEPS_PER_BODY_BYTE: usize = 4;
/// Comparing, searching or hashing this much text counts as one step.
const BYTES_PER_STEP: usize = 16;

pub(super) type Evaluated<T> = Result<T, StepLimit>;

/// One evaluation.
pub(super) struct Evaluator<'a> {
    pub tree: &'a Tree,
    steps_left: Cell<usize>,
    /// What absolute paths selected, so that a predicate does not search again for each node.
    absolute_paths: RefCell<HashMap<*const Path, NodeSet>>,
}

/// The node that an expression is asked about, and its place among those being filtered.
#[derive(Clone, Copy)]
pub(super) struct Context {
    pub node: Node,
    pub position: usize,
    pub size: usize,
}

/// How many of a path's nodes its reader needs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    All,
    /// It only asks whether there is one.
    Any,
}

impl<'a> Evaluator<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Self {
            tree,
            steps_left: Cell::new(max_steps(tree)),
            absolute_paths: RefCell::default(),
        }
    }

    pub fn at_root(&self) -> Context {
        Context {
            node: Node::ROOT,
            position: 1,
            size: 1,
        }
    }

    pub fn counted<T>(&self, result: T) -> Counted<T> {
        let steps = max_steps(self.tree) - self.steps_left.get();
        Counted { result, steps }
    }

    pub fn value(&self, expr: &'a Expr, context: Context) -> Evaluated<Value<'a>> {
        self.charge(1)?;
        Ok(match expr {
            Expr::Literal(text) => {
                self.charge(text.len() / BYTES_PER_STEP)?;
                Value::String(text.into())
            }
            Expr::Number(number) => Value::Number(*number),
            Expr::Negate(operand) => Value::Number(-self.number(operand, context)?),
            Expr::Chain(first, rest) => self.chain(first, rest, context)?,
            Expr::Union(members) => Value::Nodes(self.union(members, context)?),
            Expr::Call(function, arguments) => self.call(*function, arguments, context)?,
            Expr::Path(path) => Value::Nodes(self.path(path, context, Need::All)?),
        })
    }

    pub fn boolean(&self, expr: &'a Expr, context: Context) -> Evaluated<bool> {
        match expr {
            Expr::Path(path) => {
                self.charge(1)?;
                Ok(!self.path(path, context, Need::Any)?.is_empty())
            }
            _ => Ok(self.value(expr, context)?.is_true()),
        }
    }

    pub fn number(&self, expr: &'a Expr, context: Context) -> Evaluated<f64> {
        self.to_number(self.value(expr, context)?)
    }

    pub fn string(&self, expr: &'a Expr, context: Context) -> Evaluated<Cow<'a, str>> {
        self.to_string(self.value(expr, context)?)
    }

    /// The parser has made sure that `expr` gives nodes.
    pub fn nodes(&self, expr: &'a Expr, context: Context) -> Evaluated<NodeSet> {
        match self.value(expr, context)? {
            Value::Nodes(nodes) => Ok(nodes),
            _ => Ok(NodeSet::default()),
        }
    }

    pub fn to_number(&self, value: Value<'a>) -> Evaluated<f64> {
        Ok(match value {
            Value::Number(number) => number,
            Value::Boolean(value) => f64::from(value),
            Value::Nodes(_) | Value::String(_) => parse_number(&self.to_string(value)?),
        })
    }

    pub fn to_string(&self, value: Value<'a>) -> Evaluated<Cow<'a, str>> {
        Ok(match value {
            Value::String(text) => text,
            Value::Number(number) => format_number(number).into(),
            Value::Boolean(value) => value.to_string().into(),
            Value::Nodes(nodes) => match nodes.first() {
                Some(first) => self.text_of(*first)?.into(),
                None => "".into(),
            },
        })
    }

    /// A node's string-value, charged for one quick pass over it.
    pub fn text_of(&self, node: Node) -> Evaluated<&'a str> {
        let text = self.tree.string_value(node);
        self.charge(1 + text.len() / BYTES_PER_STEP)?;
        Ok(text)
    }

    /// For text that is copied, or read one character at a time. This also bounds memory.
    pub fn charge_characters(&self, text: &str) -> Evaluated<()> {
        self.charge(1 + text.len() / 2)
    }

    pub fn charge(&self, steps: usize) -> Evaluated<()> {
        let Some(left) = self.steps_left.get().checked_sub(steps) else {
            return Err(StepLimit(max_steps(self.tree)));
        };
        self.steps_left.set(left);
        Ok(())
    }

    fn chain(
        &self,
        first: &'a Expr,
        rest: &'a [(Operator, Expr)],
        context: Context,
    ) -> Evaluated<Value<'a>> {
        let mut left = match rest {
            [(Operator::Or | Operator::And, _), ..] => {
                Value::Boolean(self.boolean(first, context)?)
            }
            _ => self.value(first, context)?,
        };
        for (operator, right) in rest {
            left = self.apply(*operator, left, right, context)?;
        }
        Ok(left)
    }

    fn apply(
        &self,
        operator: Operator,
        left: Value<'a>,
        right: &'a Expr,
        context: Context,
    ) -> Evaluated<Value<'a>> {
        let calculate: fn(f64, f64) -> f64 = match operator {
            Operator::Or => {
                let either = left.is_true() || self.boolean(right, context)?;
                return Ok(Value::Boolean(either));
            }
            Operator::And => {
                let both = left.is_true() && self.boolean(right, context)?;
                return Ok(Value::Boolean(both));
            }
            Operator::Compare(comparison) => {
                let right = self.value(right, context)?;
                return self.compare(left, comparison, right).map(Value::Boolean);
            }
            Operator::Add => |a, b| a + b,
            Operator::Subtract => |a, b| a - b,
            Operator::Multiply => |a, b| a * b,
            Operator::Divide => |a, b| a / b,
            Operator::Modulo => |a, b| a % b,
        };

        let result = calculate(self.to_number(left)?, self.number(right, context)?);
        Ok(Value::Number(result))
    }

    fn union(&self, members: &'a [Expr], context: Context) -> Evaluated<NodeSet> {
        let mut all = Gathered::default();
        for member in members {
            let nodes = self.nodes(member, context)?;
            self.charge(nodes.len())?;
            all.add(&nodes);
        }
        Ok(all.finish())
    }

    fn path(&self, path: &'a Path, context: Context, need: Need) -> Evaluated<NodeSet> {
        match &path.start {
            Start::ContextNode => self.steps([context.node].into(), &path.steps, need),
            Start::Filter(expr, predicates) => {
                let mut nodes = self.nodes(expr, context)?.to_vec();
                self.charge(nodes.len() / BYTES_PER_STEP)?;
                self.filter(&mut nodes, predicates)?;
                self.steps(nodes.into(), &path.steps, need)
            }
            Start::Root => {
                // One place in an expression always has the same need.
                let place = std::ptr::from_ref(path);
                if let Some(known) = self.absolute_paths.borrow().get(&place) {
                    return Ok(known.clone());
                }

                let nodes = self.steps([Node::ROOT].into(), &path.steps, need)?;
                self.absolute_paths
                    .borrow_mut()
                    .insert(place, nodes.clone());
                Ok(nodes)
            }
        }
    }

    fn steps(&self, mut nodes: NodeSet, steps: &'a [Step], need: Need) -> Evaluated<NodeSet> {
        let mut selected = Vec::new();
        for (number, step) in (1..).zip(steps) {
            self.charge(1)?;
            let one_is_enough = need == Need::Any && number == steps.len();

            let mut reached = Gathered::default();
            for from in nodes.iter() {
                self.select(step, *from, one_is_enough, &mut selected)?;
                reached.add(&selected);
                if one_is_enough && !selected.is_empty() {
                    break;
                }
            }
            nodes = reached.finish();
        }
        Ok(nodes)
    }

    /// Replaces `selected` with what one step reaches from one node, in the order of its axis.
    fn select(
        &self,
        step: &'a Step,
        from: Node,
        one_is_enough: bool,
        selected: &mut Vec<Node>,
    ) -> Evaluated<()> {
        // Stopping early keeps `following-sibling::V[1]` from walking past all the others.
        let enough = match step.predicates.first() {
            Some(Expr::Number(position)) => *position as usize,
            None if one_is_enough => 1,
            _ => usize::MAX,
        };

        selected.clear();
        let mut looked_at = 1;
        for candidate in step.axis.walk(self.tree, from) {
            looked_at += 1;
            if let Some(node) = candidate
                && step.test.passes(self.tree, node, step.axis)
            {
                selected.push(node);
                if selected.len() >= enough {
                    break;
                }
            }
        }
        self.charge(looked_at)?;

        self.filter(selected, &step.predicates)
    }

    fn filter(&self, nodes: &mut Vec<Node>, predicates: &'a [Expr]) -> Evaluated<()> {
        for predicate in predicates {
            let size = nodes.len();
            let mut kept = 0;
            for position in 1..=size {
                let node = nodes[position - 1];
                let context = Context {
                    node,
                    position,
                    size,
                };
                if self.satisfies(predicate, context)? {
                    nodes[kept] = node;
                    kept += 1;
                }
            }
            nodes.truncate(kept);
        }
        Ok(())
    }

    /// As a predicate, a number asks for that position.
    fn satisfies(&self, predicate: &'a Expr, context: Context) -> Evaluated<bool> {
        if predicate.gives_nodes() {
            return self.boolean(predicate, context);
        }
        Ok(match self.value(predicate, context)? {
            Value::Number(position) => position == context.position as f64,
            other => other.is_true(),
        })
    }
}

fn max_steps(tree: &Tree) -> usize {
    BASE_STEPS + tree.source_bytes() * STEPS_PER_BODY_BYTE
}

/// Nodes on their way to being a [`NodeSet`]. Repeats are dropped whenever the list has doubled,
/// so that it is never much larger than the tree.
#[derive(Default)]
struct Gathered {
    nodes: Vec<Node>,
    /// How many were left when repeats were last dropped.
    distinct: usize,
}

impl Gathered {
    fn add(&mut self, nodes: &[Node]) {
        self.nodes.extend_from_slice(nodes);
        if self.nodes.len() > 2 * self.distinct + 1024 {
            self.put_in_order();
        }
    }

    fn finish(mut self) -> NodeSet {
        self.put_in_order();
        self.nodes.into()
    }

    fn put_in_order(&mut self) {
        // The stable sort merges runs, and each axis gives one, forwards or backwards.
        self.nodes.sort();
        self.nodes.dedup();
        self.distinct = self.nodes.len();
    }
}

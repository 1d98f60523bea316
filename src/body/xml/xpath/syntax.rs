//! A parsed expression.

use super::axis::Axis;
use super::function::Function;

/// Operators of one precedence are held as a list, so that a long chain makes no deep tree.
#[derive(Clone, Debug)]
pub(super) enum Expr {
    Literal(String),
    Number(f64),
    Negate(Box<Expr>),
    /// The first operand, then each further one with its operator, from left to right.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    Union(Vec<Expr>),
    Call(Function, Vec<Expr>),
    Path(Path),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Or,
    And,
    Compare(Comparison),
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// A location path, or a filtered expression and the steps that follow it.
#[derive(Clone, Debug)]
pub(super) struct Path {
    pub start: Start,
    pub steps: Vec<Step>,
}

/// The nodes that a path's first step is taken from.
#[derive(Clone, Debug)]
pub(super) enum Start {
    Root,
    ContextNode,
    /// As in `(//V)[2]`: an expression that gives nodes, and its predicates.
    Filter(Box<Expr>, Vec<Expr>),
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub axis: Axis,
    pub test: NodeTest,
    pub predicates: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum NodeTest {
    /// A local name.
    Name(String),
    /// `*`.
    AnyName,
    AnyNode,
    Text,
    Comment,
    /// With its target, if one was given.
    ProcessingInstruction(Option<String>),
}

impl Expr {
    /// With no variables, every expression's type is known before it runs.
    pub fn gives_nodes(&self) -> bool {
        matches!(
            self,
            Self::Path(_) | Self::Union(_) | Self::Call(Function::Id, _)
        )
    }
}

impl Operator {
    pub const LOOSEST: u8 = 0;
    pub const TIGHTEST: u8 = 5;

    pub fn precedence(self) -> u8 {
        match self {
            Self::Or => Self::LOOSEST,
            Self::And => 1,
            Self::Compare(Comparison::Equal | Comparison::NotEqual) => 2,
            Self::Compare(_) => 3,
            Self::Add | Self::Subtract => 4,
            Self::Multiply | Self::Divide | Self::Modulo => Self::TIGHTEST,
        }
    }
}

impl Step {
    /// The step that `.`, `..` and `//` stand for: every node on `axis`.
    pub fn all_on(axis: Axis) -> Self {
        Self {
            axis,
            test: NodeTest::AnyNode,
            predicates: Vec::new(),
        }
    }
}

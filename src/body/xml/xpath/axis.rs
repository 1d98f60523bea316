//! The thirteen axes, and the node tests.

use std::collections::HashSet;
use std::iter::successors;

use super::syntax::NodeTest;
use super::tree::{Kind, Node, Tree};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Axis {
    Ancestor,
    AncestorOrSelf,
    Attribute,
    Child,
    Descendant,
    DescendantOrSelf,
    Following,
    FollowingSibling,
    Namespace,
    Parent,
    Preceding,
    PrecedingSibling,
    Itself,
}

/// One item for each entry that a walk looks at, so that all of its work can be counted: the node,
/// or `None` for an entry that is not on the axis.
pub(super) type Walk<'t> = Box<dyn Iterator<Item = Option<Node>> + 't>;

impl Axis {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "ancestor" => Self::Ancestor,
            "ancestor-or-self" => Self::AncestorOrSelf,
            "attribute" => Self::Attribute,
            "child" => Self::Child,
            "descendant" => Self::Descendant,
            "descendant-or-self" => Self::DescendantOrSelf,
            "following" => Self::Following,
            "following-sibling" => Self::FollowingSibling,
            "namespace" => Self::Namespace,
            "parent" => Self::Parent,
            "preceding" => Self::Preceding,
            "preceding-sibling" => Self::PrecedingSibling,
            "self" => Self::Itself,
            _ => return None,
        })
    }

    /// The nodes on this axis, from the nearest to the farthest.
    pub fn walk(self, tree: &Tree, from: Node) -> Walk<'_> {
        let kind = tree.kind(from);
        let entry = tree.entry(from.index);
        let next = from.index + 1;
        // A namespace node shares its element's entry, and has nothing inside it.
        let end = if kind.is_in_start_tag() {
            next
        } else {
            entry.end
        };

        match self {
            Self::Itself => all([from]),
            Self::Parent => all(tree.parent(from)),
            Self::Ancestor => all(ancestors_or_self(tree, from).skip(1)),
            Self::AncestorOrSelf => all(ancestors_or_self(tree, from)),
            Self::Child => content(tree, siblings(tree, next, end)),
            Self::Descendant => content(tree, next..end),
            Self::DescendantOrSelf => Box::new(all([from]).chain(content(tree, next..end))),
            Self::Following => content(tree, end..tree.entry(Node::ROOT.index).end),
            Self::Preceding => preceding(tree, from),
            Self::FollowingSibling if !kind.is_in_start_tag() => {
                let parent_end = entry.parent.map_or(end, |parent| tree.entry(parent).end);
                content(tree, siblings(tree, end, parent_end))
            }
            Self::PrecedingSibling if !kind.is_in_start_tag() => {
                let before = |index: &u32| tree.entry(*index).previous_sibling;
                content(tree, successors(entry.previous_sibling, before))
            }
            Self::Attribute if kind == Kind::Element => {
                let if_attribute = |node| (tree.kind(node) == Kind::Attribute).then_some(node);
                Box::new(start_tag(tree, from).map(if_attribute))
            }
            Self::Namespace if kind == Kind::Element => namespaces(tree, from),
            _ => all(None),
        }
    }

    /// The kind of node that a name or `*` selects on this axis.
    fn principal_kind(self) -> Kind {
        match self {
            Self::Attribute => Kind::Attribute,
            Self::Namespace => Kind::Namespace,
            _ => Kind::Element,
        }
    }
}

impl NodeTest {
    pub fn passes(&self, tree: &Tree, node: Node, axis: Axis) -> bool {
        let kind = tree.kind(node);
        let is_named = |name: &String| tree.name(node).local == *name;
        match self {
            Self::Name(name) => kind == axis.principal_kind() && is_named(name),
            Self::AnyName => kind == axis.principal_kind(),
            Self::AnyNode => true,
            Self::Text => kind == Kind::Text,
            Self::Comment => kind == Kind::Comment,
            Self::ProcessingInstruction(target) => {
                kind == Kind::ProcessingInstruction && target.as_ref().is_none_or(is_named)
            }
        }
    }
}

fn all<'t>(nodes: impl IntoIterator<Item = Node> + 't) -> Walk<'t> {
    Box::new(nodes.into_iter().map(Some))
}

/// Those of `indexes` that are neither attributes nor declarations.
fn content<'t>(tree: &'t Tree, indexes: impl Iterator<Item = u32> + 't) -> Walk<'t> {
    let if_content = |index| (!tree.entry(index).kind.is_in_start_tag()).then_some(Node::at(index));
    Box::new(indexes.map(if_content))
}

fn ancestors_or_self(tree: &Tree, from: Node) -> impl Iterator<Item = Node> {
    successors(Some(from), |node| tree.parent(*node))
}

/// The entries from `first` up to `end`, without what is inside them.
fn siblings(tree: &Tree, first: u32, end: u32) -> impl Iterator<Item = u32> {
    let if_inside = move |index: u32| (index < end).then_some(index);
    successors(if_inside(first), move |index| {
        if_inside(tree.entry(*index).end)
    })
}

/// An element's declarations and attributes.
fn start_tag(tree: &Tree, element: Node) -> impl Iterator<Item = Node> {
    (element.index + 1..tree.entry(element.index).end)
        .map(Node::at)
        .take_while(|node| tree.kind(*node).is_in_start_tag())
}

fn preceding(tree: &Tree, from: Node) -> Walk<'_> {
    let is_no_ancestor = move |node: &Node| tree.entry(node.index).end <= from.index;
    Box::new(content(tree, (0..from.index).rev()).map(move |node| node.filter(is_no_ancestor)))
}

/// The nearest declaration of each prefix counts, and `xmlns=""` declares nothing.
fn namespaces(tree: &Tree, element: Node) -> Walk<'_> {
    let mut prefixes = HashSet::new();
    let mut looked_at = Vec::new();
    for ancestor in ancestors_or_self(tree, element) {
        looked_at.push(None);
        for node in start_tag(tree, ancestor) {
            let is_in_scope = tree.kind(node) == Kind::Namespace
                && prefixes.insert(&tree.name(node).local)
                && !tree.string_value(node).is_empty();
            looked_at.push(is_in_scope.then(|| element.namespace(node)));
        }
    }

    looked_at.sort();
    Box::new(looked_at.into_iter())
}

//! The names and the order of the elements that a schema declares.

use super::Schema;
use super::index::{self, Index, Node, Occurs, children, kind};

/// A schema can contain itself, so the walk needs an end.
const MAX_DEPTH: usize = 64;
const MAX_STEPS: usize = 100_000;

/// An element, and those that it may hold.
#[derive(Default)]
pub struct Outline {
    pub name: String,
    pub is_required: bool,
    pub children: Vec<Outline>,
}

impl Schema {
    pub fn outline(&self) -> Outline {
        // They were parsed before, when the set was compiled.
        let trees = index::parse_all(&self.set.documents).unwrap_or_default();
        let index = Index::new(&trees);
        let mut walk = Walk {
            index: &index,
            steps: 0,
        };

        let root = index.named("element", &self.namespace, &self.element);
        root.map(|root| walk.element(root, 0)).unwrap_or_default()
    }
}

struct Walk<'a> {
    index: &'a Index<'a>,
    steps: usize,
}

impl<'a> Walk<'a> {
    fn element(&mut self, usage: Node<'a>, depth: usize) -> Outline {
        let declaration = self.index.declaration(usage);
        let mut children = Vec::new();
        if let Some(definition) = self.index.type_of(declaration) {
            self.content(definition, depth + 1, &mut children);
        }

        Outline {
            name: declaration.attribute("name").unwrap_or_default().into(),
            is_required: Occurs::of(usage).min > 0,
            children,
        }
    }

    /// Adds the elements of a type, a group or a particle, those of a base type first.
    fn content(&mut self, node: Node<'a>, depth: usize, found: &mut Vec<Outline>) {
        self.steps += 1;
        if depth > MAX_DEPTH || self.steps > MAX_STEPS {
            return;
        }

        let referred = match kind(node) {
            "extension" => self.index.follow(node, "base", "Type"),
            "group" => self.index.follow(node, "ref", "group"),
            _ => None,
        };
        for part in referred.into_iter().chain(children(node)) {
            match kind(part) {
                "element" => found.push(self.element(part, depth)),
                _ => self.content(part, depth + 1, found),
            }
        }
    }
}

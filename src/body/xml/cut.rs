//! Cutting elements out of a document, each as a document of its own.

use std::ops::Range;

use indexmap::IndexMap;

use super::{Event, XmlError, events, with_namespaces};

/// Where some elements of a document stand, and the namespaces that they inherit.
#[derive(Default)]
pub struct Cuts {
    cuts: Vec<Cut>,
    scopes: Vec<Scope>,
}

struct Cut {
    range: Range<usize>,
    /// That of its parent.
    scope: Option<usize>,
}

/// What one tag declares, and the scope around it.
struct Scope {
    declarations: Vec<(String, String)>,
    outer: Option<usize>,
}

impl Cuts {
    /// `elements` are places in document order, ascending, where the root's is 0.
    pub fn find(document: &str, elements: &[usize]) -> Result<Self, XmlError> {
        let leading_space = document.len() - document.trim_ascii_start().len();
        let mut found = Self::default();
        let mut place = 0;
        // For each open element, its scope, and its cut if it has one.
        let mut open: Vec<(Option<usize>, Option<usize>)> = Vec::new();

        events(document, u32::MAX, |event| match event {
            Event::Start {
                declarations,
                offset,
                ..
            } => {
                let outer = open.last().and_then(|(scope, _)| *scope);
                let cut = (elements.get(found.cuts.len()) == Some(&place)).then(|| {
                    let start = leading_space + offset;
                    found.add_cut(start, outer)
                });
                let declarations = declarations.into_iter();
                let declarations = declarations.map(|(prefix, name)| (prefix.into(), name.into()));

                open.push((found.add_scope(declarations.collect(), outer), cut));
                place += 1;
            }
            Event::End { offset, .. } => {
                if let Some((_, Some(cut))) = open.pop() {
                    found.cuts[cut].range.end = leading_space + offset;
                }
            }
            Event::Text(_) => {}
        })?;
        Ok(found)
    }

    pub fn count(&self) -> usize {
        self.cuts.len()
    }

    /// About the memory that it holds.
    pub fn footprint(&self) -> usize {
        let declarations = self.scopes.iter().flat_map(|scope| &scope.declarations);
        let text = declarations.map(|pair| size_of_val(pair) + pair.0.len() + pair.1.len());
        size_of_val(&self.cuts[..]) + size_of_val(&self.scopes[..]) + text.sum::<usize>()
    }

    /// One of the elements, as `document` spells it.
    pub fn element(&self, document: &str, index: usize) -> String {
        let cut = &self.cuts[index];
        let scope_at = |index: Option<usize>| Some(&self.scopes[index?]);

        // The nearest declaration of a prefix counts.
        let mut inherited = IndexMap::new();
        for scope in std::iter::successors(scope_at(cut.scope), |scope| scope_at(scope.outer)) {
            for (prefix, namespace) in &scope.declarations {
                inherited.entry(&**prefix).or_insert(&**namespace);
            }
        }
        inherited.retain(|_, namespace| !namespace.is_empty());
        with_namespaces(&document[cut.range.clone()], inherited)
    }

    fn add_cut(&mut self, start: usize, scope: Option<usize>) -> usize {
        let range = start..start;
        self.cuts.push(Cut { range, scope });
        self.cuts.len() - 1
    }

    fn add_scope(
        &mut self,
        declarations: Vec<(String, String)>,
        outer: Option<usize>,
    ) -> Option<usize> {
        if declarations.is_empty() {
            return outer;
        }
        self.scopes.push(Scope {
            declarations,
            outer,
        });
        Some(self.scopes.len() - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(document: &str, elements: &[usize]) -> Vec<String> {
        let cuts = Cuts::find(document, elements).unwrap();
        let indexes = 0..cuts.count();
        indexes.map(|index| cuts.element(document, index)).collect()
    }

    #[test]
    fn nested_and_empty_elements_are_cut_as_they_are_spelled() {
        let document =
            "\r\n <?xml version='1.0'?>\r\n<a><b k='>'>é\r\n<c /></b><!--<d/>--><d/></a>";

        assert_eq!(
            cut(document, &[1, 2, 3]),
            ["<b k='>'>é\r\n<c /></b>", "<c />", "<d/>"]
        );
    }

    #[test]
    fn the_nearest_declaration_of_a_prefix_is_inherited() {
        let document = "<a xmlns='u' xmlns:p='far'><b xmlns='' xmlns:p='near'><p:c/></b><d/></a>";

        assert_eq!(
            cut(document, &[2, 3]),
            ["<p:c xmlns:p=\"near\"/>", "<d xmlns=\"u\"/>"]
        );
    }
}

//! The core function library (XPath 1.0, section 4).

use std::borrow::Cow;
use std::ops::RangeInclusive;

use roxmltree::NS_XML_URI;

use super::axis::Axis;
use super::evaluate::{Context, Evaluated, Evaluator};
use super::syntax::{Expr, Path, Start};
use super::tree::{Name, Node};
use super::value::{NodeSet, Value, parse_number, round};
use crate::model::did_you_mean;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Function {
    Last,
    Position,
    Count,
    Id,
    LocalName,
    NamespaceUri,
    Name,
    String,
    Concat,
    StartsWith,
    Contains,
    SubstringBefore,
    SubstringAfter,
    Substring,
    StringLength,
    NormalizeSpace,
    Translate,
    Boolean,
    Not,
    True,
    False,
    Lang,
    Number,
    Sum,
    Floor,
    Ceiling,
    Round,
}

/// An argument that may be left out, and is then the context node.
const CONTEXT_BY_DEFAULT: RangeInclusive<usize> = 0..=1;

/// Each function's name, and how many arguments it takes.
static SIGNATURES: [(&str, Function, RangeInclusive<usize>); 27] = [
    ("last", Function::Last, 0..=0),
    ("position", Function::Position, 0..=0),
    ("count", Function::Count, 1..=1),
    ("id", Function::Id, 1..=1),
    ("local-name", Function::LocalName, CONTEXT_BY_DEFAULT),
    ("namespace-uri", Function::NamespaceUri, CONTEXT_BY_DEFAULT),
    ("name", Function::Name, CONTEXT_BY_DEFAULT),
    ("string", Function::String, CONTEXT_BY_DEFAULT),
    ("concat", Function::Concat, 2..=usize::MAX),
    ("starts-with", Function::StartsWith, 2..=2),
    ("contains", Function::Contains, 2..=2),
    ("substring-before", Function::SubstringBefore, 2..=2),
    ("substring-after", Function::SubstringAfter, 2..=2),
    ("substring", Function::Substring, 2..=3),
    ("string-length", Function::StringLength, CONTEXT_BY_DEFAULT),
    (
        "normalize-space",
        Function::NormalizeSpace,
        CONTEXT_BY_DEFAULT,
    ),
    ("translate", Function::Translate, 3..=3),
    ("boolean", Function::Boolean, 1..=1),
    ("not", Function::Not, 1..=1),
    ("true", Function::True, 0..=0),
    ("false", Function::False, 0..=0),
    ("lang", Function::Lang, 1..=1),
    ("number", Function::Number, CONTEXT_BY_DEFAULT),
    ("sum", Function::Sum, 1..=1),
    ("floor", Function::Floor, 1..=1),
    ("ceiling", Function::Ceiling, 1..=1),
    ("round", Function::Round, 1..=1),
];

impl Function {
    /// A call of the function `name`, if there is one that takes these arguments.
    pub fn call(name: &str, mut arguments: Vec<Expr>) -> Result<Expr, String> {
        let Some((_, function, counts)) = SIGNATURES.iter().find(|(known, ..)| *known == name)
        else {
            let near = did_you_mean(name, SIGNATURES.iter().map(|(known, ..)| *known));
            let near = near.map(|near| format!(". {near}")).unwrap_or_default();
            return Err(format!("there is no function {name}(){near}"));
        };

        let count = arguments.len();
        if !counts.contains(&count) {
            let plural = if count == 1 { "" } else { "s" };
            return Err(format!("{name}() does not take {count} argument{plural}"));
        }
        if function.takes_nodes() && !arguments.iter().all(Expr::gives_nodes) {
            return Err(format!("{name}() takes nodes, so give it a path"));
        }

        if arguments.is_empty() && *counts == CONTEXT_BY_DEFAULT {
            arguments.push(Expr::Path(Path {
                start: Start::ContextNode,
                steps: Vec::new(),
            }));
        }
        Ok(Expr::Call(*function, arguments))
    }

    fn takes_nodes(self) -> bool {
        matches!(
            self,
            Self::Count | Self::Sum | Self::LocalName | Self::NamespaceUri | Self::Name
        )
    }
}

impl<'a> Evaluator<'a> {
    /// `arguments` have passed [`Function::call`].
    pub fn call(
        &self,
        function: Function,
        arguments: &'a [Expr],
        context: Context,
    ) -> Evaluated<Value<'a>> {
        let boolean = |index: usize| self.boolean(&arguments[index], context);
        let number = |index: usize| self.number(&arguments[index], context);
        let string = |index: usize| self.string(&arguments[index], context);
        let nodes = |index: usize| self.nodes(&arguments[index], context);
        let characters = |index: usize| {
            let text = string(index)?;
            self.charge_characters(&text)?;
            Ok(text)
        };

        Ok(match function {
            Function::Last => Value::Number(context.size as f64),
            Function::Position => Value::Number(context.position as f64),
            Function::Count => Value::Number(nodes(0)?.len() as f64),
            // Only a DTD can declare an ID, and a body has none.
            Function::Id => Value::Nodes(NodeSet::default()),
            Function::LocalName => self.name_part(&nodes(0)?, |name| &name.local),
            Function::NamespaceUri => self.name_part(&nodes(0)?, |name| &name.namespace),
            Function::Name => self.name_part(&nodes(0)?, |name| &name.qualified),

            Function::String => Value::String(string(0)?),
            Function::Concat => {
                let parts = (0..arguments.len()).map(characters);
                Value::String(parts.collect::<Evaluated<String>>()?.into())
            }
            Function::StartsWith => Value::Boolean(string(0)?.starts_with(&*string(1)?)),
            Function::Contains => Value::Boolean(string(0)?.contains(&*string(1)?)),
            Function::SubstringBefore => {
                let text = characters(0)?;
                let (before, _) = text.split_once(&*string(1)?).unwrap_or_default();
                owned(before)
            }
            Function::SubstringAfter => {
                let text = characters(0)?;
                let (_, after) = text.split_once(&*string(1)?).unwrap_or_default();
                owned(after)
            }
            Function::Substring => {
                let length = arguments.get(2).map(|_| number(2)).transpose()?;
                owned(substring(&characters(0)?, number(1)?, length))
            }
            Function::StringLength => Value::Number(string(0)?.chars().count() as f64),
            Function::NormalizeSpace => owned(normalize_space(&characters(0)?)),
            Function::Translate => owned(translate(&characters(0)?, &characters(1)?, &string(2)?)),

            Function::Boolean => Value::Boolean(boolean(0)?),
            Function::Not => Value::Boolean(!boolean(0)?),
            Function::True => Value::Boolean(true),
            Function::False => Value::Boolean(false),
            Function::Lang => Value::Boolean(self.is_in_language(context.node, &string(0)?)?),

            Function::Number => Value::Number(number(0)?),
            Function::Sum => Value::Number(self.sum(&nodes(0)?)?),
            Function::Floor => Value::Number(number(0)?.floor()),
            Function::Ceiling => Value::Number(number(0)?.ceil()),
            Function::Round => Value::Number(round(number(0)?)),
        })
    }

    fn name_part(&self, nodes: &[Node], part: fn(&Name) -> &str) -> Value<'a> {
        let first = nodes.first().map(|node| part(self.tree.name(*node)));
        Value::String(first.unwrap_or_default().into())
    }

    fn sum(&self, nodes: &[Node]) -> Evaluated<f64> {
        let mut sum = 0.0;
        for node in nodes {
            sum += parse_number(self.text_of(*node)?);
        }
        Ok(sum)
    }

    /// Whether the nearest `xml:lang` is `language`, or a variant of it such as `en-US`.
    fn is_in_language(&self, node: Node, language: &str) -> Evaluated<bool> {
        for ancestor in Axis::AncestorOrSelf.walk(self.tree, node).flatten() {
            self.charge(1)?;
            for attribute in Axis::Attribute.walk(self.tree, ancestor).flatten() {
                self.charge(1)?;
                let name = self.tree.name(attribute);
                if name.local != "lang" || name.namespace != NS_XML_URI {
                    continue;
                }

                let declared = self.text_of(attribute)?;
                return Ok(declared.split_at_checked(language.len()).is_some_and(
                    |(start, rest)| {
                        start.eq_ignore_ascii_case(language)
                            && (rest.is_empty() || rest.starts_with('-'))
                    },
                ));
            }
        }
        Ok(false)
    }
}

fn owned(text: impl Into<String>) -> Value<'static> {
    Value::String(Cow::Owned(text.into()))
}

/// Positions count characters from 1. They stay floats, so that NaN selects nothing.
fn substring(text: &str, start: f64, length: Option<f64>) -> String {
    let start = round(start);
    let end = length.map_or(f64::INFINITY, |length| start + round(length));

    let numbered = (1_u32..).map(f64::from).zip(text.chars());
    numbered
        .take_while(|(position, _)| *position < end)
        .filter(|(position, _)| *position >= start)
        .map(|(_, character)| character)
        .collect()
}

fn normalize_space(text: &str) -> String {
    let mut normal = String::with_capacity(text.len());
    for word in text.split_ascii_whitespace() {
        if !normal.is_empty() {
            normal.push(' ');
        }
        normal.push_str(word);
    }
    normal
}

/// A character of `from` that has no partner in `to` is removed.
fn translate(text: &str, from: &str, to: &str) -> String {
    let mut partners = to.chars();
    let mut replacements = foldhash::HashMap::default();
    for character in from.chars() {
        replacements.entry(character).or_insert(partners.next());
    }

    let replace = |character| match replacements.get(&character) {
        Some(replacement) => *replacement,
        None => Some(character),
    };
    text.chars().filter_map(replace).collect()
}

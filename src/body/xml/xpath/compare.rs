//! Comparisons (XPath 1.0, section 3.4). One with nodes holds if any of the nodes makes it hold.

use super::evaluate::{Evaluated, Evaluator};
use super::syntax::Comparison;
use super::tree::Node;
use super::value::{Value, parse_number};

impl<'a> Evaluator<'a> {
    pub fn compare(
        &self,
        left: Value<'a>,
        comparison: Comparison,
        right: Value<'a>,
    ) -> Evaluated<bool> {
        match (left, right) {
            (Value::Nodes(left), Value::Nodes(right)) => self.any_pair(&left, comparison, &right),
            (Value::Nodes(nodes), other) => self.any_node(&nodes, comparison, other),
            (other, Value::Nodes(nodes)) => self.any_node(&nodes, comparison.mirrored(), other),
            (left, right) => self.compare_scalars(left, comparison, right),
        }
    }

    fn compare_scalars(
        &self,
        left: Value<'a>,
        comparison: Comparison,
        right: Value<'a>,
    ) -> Evaluated<bool> {
        Ok(match (&left, &right) {
            (Value::Boolean(_), _) | (_, Value::Boolean(_)) if comparison.is_equality() => {
                comparison.holds(left.is_true(), right.is_true())
            }
            (Value::String(left), Value::String(right)) if comparison.is_equality() => {
                comparison.holds(left, right)
            }
            _ => comparison.holds(self.to_number(left)?, self.to_number(right)?),
        })
    }

    fn any_node(
        &self,
        nodes: &[Node],
        comparison: Comparison,
        scalar: Value<'a>,
    ) -> Evaluated<bool> {
        match scalar {
            Value::Boolean(_) => {
                self.compare_scalars(Value::Boolean(!nodes.is_empty()), comparison, scalar)
            }
            Value::String(wanted) if comparison.is_equality() => {
                self.any_text(nodes, |text| comparison.holds(text, &wanted))
            }
            _ => {
                let wanted = self.to_number(scalar)?;
                self.any_text(nodes, |text| comparison.holds(parse_number(text), wanted))
            }
        }
    }

    /// Takes time in proportion to the two sets, and not to their pairs.
    fn any_pair(&self, left: &[Node], comparison: Comparison, right: &[Node]) -> Evaluated<bool> {
        if comparison.is_equality() {
            let texts = right.iter().map(|node| self.text_of(*node));
            let texts = texts.collect::<Evaluated<foldhash::HashSet<_>>>()?;
            return self.any_text(left, |text| match comparison {
                Comparison::Equal => texts.contains(text),
                _ => has_other_than(&texts, text),
            });
        }

        // Only the number that is easiest to beat matters. `min` and `max` pass over NaN.
        let mut easiest = f64::NAN;
        for node in right {
            let number = parse_number(self.text_of(*node)?);
            easiest = match comparison {
                Comparison::Less | Comparison::LessOrEqual => easiest.max(number),
                _ => easiest.min(number),
            };
        }
        self.any_node(left, comparison, Value::Number(easiest))
    }

    fn any_text(&self, nodes: &[Node], holds: impl Fn(&str) -> bool) -> Evaluated<bool> {
        for node in nodes {
            if holds(self.text_of(*node)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn has_other_than(texts: &foldhash::HashSet<&str>, text: &str) -> bool {
    texts.len() > usize::from(texts.contains(text))
}

impl Comparison {
    /// The others always compare numbers.
    fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual)
    }

    /// The comparison that says the same with its operands swapped.
    fn mirrored(self) -> Self {
        match self {
            Self::Equal | Self::NotEqual => self,
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
        }
    }

    fn holds<T: PartialOrd>(self, left: T, right: T) -> bool {
        match self {
            Self::Equal => left == right,
            Self::NotEqual => left != right,
            Self::Less => left < right,
            Self::LessOrEqual => left <= right,
            Self::Greater => left > right,
            Self::GreaterOrEqual => left >= right,
        }
    }
}

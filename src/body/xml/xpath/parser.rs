//! The grammar of XPath 1.0, by recursive descent.

use super::axis::Axis;
use super::function::Function;
use super::syntax::{Comparison, Expr, NodeTest, Operator, Path, Start, Step};
use super::token::{Token, tokenize};

/// Of parentheses, predicates and calls. It bounds the stack that parsing and evaluating take.
const MAX_NESTING: usize = 32;

/// These look like calls, and are node tests.
const NODE_TYPES: [&str; 4] = ["node", "text", "comment", "processing-instruction"];

pub(super) fn parse(expression: &str) -> Result<Expr, String> {
    let tokens = tokenize(expression)?;
    let mut parser = Parser {
        tokens: &tokens,
        nesting: 0,
    };

    let parsed = parser.chain(Operator::LOOSEST)?;
    if parser.peek(0) != Token::End {
        return Err(parser.expected("an operator"));
    }
    Ok(parsed)
}

struct Parser<'a> {
    /// Those not yet read.
    tokens: &'a [Token<'a>],
    nesting: usize,
}

impl<'a> Parser<'a> {
    /// A whole expression inside another.
    fn nested(&mut self) -> Result<Expr, String> {
        if self.nesting == MAX_NESTING {
            return Err(format!("it nests deeper than the limit of {MAX_NESTING}"));
        }

        self.nesting += 1;
        let inner = self.chain(Operator::LOOSEST);
        self.nesting -= 1;
        inner
    }

    /// Operands joined by the operators of one precedence.
    fn chain(&mut self, precedence: u8) -> Result<Expr, String> {
        if precedence > Operator::TIGHTEST {
            return self.signed();
        }

        let first = self.chain(precedence + 1)?;
        let mut rest = Vec::new();
        while let Some(operator) = operator(self.peek(0))
            && operator.precedence() == precedence
        {
            self.skip(1);
            rest.push((operator, self.chain(precedence + 1)?));
        }

        if rest.is_empty() {
            return Ok(first);
        }
        Ok(Expr::Chain(first.into(), rest))
    }

    fn signed(&mut self) -> Result<Expr, String> {
        let mut signs = 0_usize;
        while self.accept("-") {
            signs += 1;
        }

        let operand = self.union()?;
        if signs == 0 {
            Ok(operand)
        } else if signs.is_multiple_of(2) {
            Ok(Expr::Call(Function::Number, vec![operand]))
        } else {
            Ok(Expr::Negate(operand.into()))
        }
    }

    fn union(&mut self) -> Result<Expr, String> {
        let first = self.path()?;
        if self.peek(0) != Token::Symbol("|") {
            return Ok(first);
        }

        let mut members = vec![first];
        while self.accept("|") {
            members.push(self.path()?);
        }

        if !members.iter().all(Expr::gives_nodes) {
            return Err("'|' joins nodes. Between conditions, write 'or'".into());
        }
        Ok(Expr::Union(members))
    }

    fn path(&mut self) -> Result<Expr, String> {
        let Some(primary) = self.primary()? else {
            return self.location_path().map(Expr::Path);
        };

        let predicates = self.predicates()?;
        let steps = self.steps_after_slashes()?;
        if predicates.is_empty() && steps.is_empty() {
            return Ok(primary);
        }
        if !primary.gives_nodes() {
            return Err("a predicate or a step can follow only nodes".into());
        }

        let start = Start::Filter(primary.into(), predicates);
        Ok(Expr::Path(Path { start, steps }))
    }

    /// A string, a number, a call or an expression in parentheses, if one comes next.
    fn primary(&mut self) -> Result<Option<Expr>, String> {
        let primary = match (self.peek(0), self.peek(1)) {
            (Token::Literal(text), _) => {
                self.skip(1);
                Expr::Literal(text.into())
            }
            (Token::Number(number), _) => {
                self.skip(1);
                Expr::Number(number)
            }
            (Token::Symbol("("), _) => {
                self.skip(1);
                let inner = self.nested()?;
                self.require(")")?;
                inner
            }
            (Token::Name(name), Token::Symbol("(")) if !NODE_TYPES.contains(&name) => {
                self.skip(2);
                self.call(name)?
            }
            _ => return Ok(None),
        };
        Ok(Some(primary))
    }

    /// The rest of a call, after its opening parenthesis.
    fn call(&mut self, name: &str) -> Result<Expr, String> {
        let mut arguments = Vec::new();
        if !self.accept(")") {
            arguments.push(self.nested()?);
            while self.accept(",") {
                arguments.push(self.nested()?);
            }
            self.require(")")?;
        }

        Function::call(name, arguments)
    }

    fn location_path(&mut self) -> Result<Path, String> {
        if !matches!(self.peek(0), Token::Symbol("/" | "//")) {
            let mut steps = vec![self.step()?];
            steps.extend(self.steps_after_slashes()?);
            let start = Start::ContextNode;
            return Ok(Path { start, steps });
        }

        let step_follows = matches!(
            self.peek(1),
            Token::Name(_) | Token::Symbol("*" | "@" | "." | "..")
        );
        let is_only_the_root = !step_follows && self.accept("/");
        let steps = if is_only_the_root {
            Vec::new()
        } else {
            self.steps_after_slashes()?
        };

        let start = Start::Root;
        Ok(Path { start, steps })
    }

    fn steps_after_slashes(&mut self) -> Result<Vec<Step>, String> {
        let mut steps = Vec::new();
        loop {
            let at_any_depth = self.accept("//");
            if !at_any_depth && !self.accept("/") {
                return Ok(steps);
            }

            let mut step = self.step()?;
            if at_any_depth && step.axis == Axis::Child && step.predicates.is_empty() {
                // The same nodes in one pass. A predicate would count positions differently.
                step.axis = Axis::Descendant;
            } else if at_any_depth {
                steps.push(Step::all_on(Axis::DescendantOrSelf));
            }
            steps.push(step);
        }
    }

    fn step(&mut self) -> Result<Step, String> {
        if self.accept(".") {
            return Ok(Step::all_on(Axis::Itself));
        }
        if self.accept("..") {
            return Ok(Step::all_on(Axis::Parent));
        }

        Ok(Step {
            axis: self.axis()?,
            test: self.node_test()?,
            predicates: self.predicates()?,
        })
    }

    fn axis(&mut self) -> Result<Axis, String> {
        if self.accept("@") {
            return Ok(Axis::Attribute);
        }
        let (Token::Name(name), Token::Symbol("::")) = (self.peek(0), self.peek(1)) else {
            return Ok(Axis::Child);
        };

        self.skip(2);
        Axis::named(name).ok_or_else(|| format!("there is no axis {name}"))
    }

    fn node_test(&mut self) -> Result<NodeTest, String> {
        if self.accept("*") {
            return Ok(NodeTest::AnyName);
        }
        let Token::Name(name) = self.peek(0) else {
            return Err(self.expected("a name or a value"));
        };
        self.skip(1);
        if !self.accept("(") {
            return Ok(NodeTest::Name(name.into()));
        }

        let test = match (name, self.peek(0)) {
            ("node", _) => NodeTest::AnyNode,
            ("text", _) => NodeTest::Text,
            ("comment", _) => NodeTest::Comment,
            ("processing-instruction", Token::Literal(target)) => {
                self.skip(1);
                NodeTest::ProcessingInstruction(Some(target.into()))
            }
            ("processing-instruction", _) => NodeTest::ProcessingInstruction(None),
            _ => return Err(format!("{name}() cannot be a step. Put the path inside it")),
        };
        self.require(")")?;
        Ok(test)
    }

    fn predicates(&mut self) -> Result<Vec<Expr>, String> {
        let mut predicates = Vec::new();
        while self.accept("[") {
            predicates.push(self.nested()?);
            self.require("]")?;
        }
        Ok(predicates)
    }

    fn peek(&self, ahead: usize) -> Token<'a> {
        self.tokens.get(ahead).copied().unwrap_or(Token::End)
    }

    fn skip(&mut self, count: usize) {
        self.tokens = &self.tokens[count..];
    }

    /// Reads `symbol`, if it comes next.
    fn accept(&mut self, symbol: &'static str) -> bool {
        let is_next = self.peek(0) == Token::Symbol(symbol);
        if is_next {
            self.skip(1);
        }
        is_next
    }

    fn require(&mut self, symbol: &'static str) -> Result<(), String> {
        if !self.accept(symbol) {
            return Err(self.expected(&format!("'{symbol}'")));
        }
        Ok(())
    }

    fn expected(&self, what: &str) -> String {
        format!("expected {what}, and found {}", self.peek(0))
    }
}

/// What `token` means after an operand.
fn operator(token: Token) -> Option<Operator> {
    Some(match token {
        Token::Name("or") => Operator::Or,
        Token::Name("and") => Operator::And,
        Token::Symbol("=") => Operator::Compare(Comparison::Equal),
        Token::Symbol("!=") => Operator::Compare(Comparison::NotEqual),
        Token::Symbol("<") => Operator::Compare(Comparison::Less),
        Token::Symbol("<=") => Operator::Compare(Comparison::LessOrEqual),
        Token::Symbol(">") => Operator::Compare(Comparison::Greater),
        Token::Symbol(">=") => Operator::Compare(Comparison::GreaterOrEqual),
        Token::Symbol("+") => Operator::Add,
        Token::Symbol("-") => Operator::Subtract,
        Token::Symbol("*") => Operator::Multiply,
        Token::Name("div") => Operator::Divide,
        Token::Name("mod") => Operator::Modulo,
        _ => return None,
    })
}

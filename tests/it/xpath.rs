//! XPath 1.0: the standard's own examples, the limits, and a comparison with libxml2.

use std::process::Command;

use fastrand::Rng;

use crate::rig::*;

const DOCUMENT: &str = "<?before it?><r xml:lang='en-US' xmlns:p='urn:p'>\
    <V k='a'>1</V><V>9</V><W>9</W><E/><!--note-->\
    <Größe>x<![CDATA[y]]>z</Größe><div><mod>7</mod><and>2</and></div>\
    <p:Q p:k='b' xmlns='urn:d'><In xmlns=''>  a  b </In></p:Q></r>";

/// A gateway whose stub answers with the value of the XPath in the query.
struct Evaluator(Gateway);

impl Evaluator {
    fn start() -> Self {
        let stub = |name: &str, body: &str| {
            for_operation(name)
                .set("body", body)
                .set("content_type", "text/plain")
        };
        let config = Config::new()
            .node(named("SRC"))
            .transactions(&["SRC ONE.v1 IS", "SRC ALL.v1 IS"])
            .stub(stub("ONE", "{{ xpath(query.e) }}"))
            .stub(stub("ALL", "{{ xpath_all(query.e) | join('|') }}"));
        Self(Gateway::start(&config, Store::None))
    }

    fn ask(&self, operation: &str, document: &str, expression: &str) -> Message {
        let query: String = form_urlencoded::byte_serialize(expression.as_bytes()).collect();
        let path = format!("{HTTP}?From=SRC&Operation={operation}&e={query}");
        self.0.post_to(&path, "", document)
    }

    fn string(&self, document: &str, expression: &str) -> String {
        self.ask("ONE", document, expression).text()
    }

    #[track_caller]
    fn error(&self, document: &str, expression: &str) -> String {
        self.ask("ONE", document, expression)
            .refused("handler-error")
    }
}

/// Each expression gives its text on [`DOCUMENT`]. Several nodes are joined by a bar.
#[track_caller]
fn assert_values(cases: &[(&str, &str)]) {
    let evaluator = Evaluator::start();
    for (expression, expected) in cases {
        let actual = evaluator.ask("ALL", DOCUMENT, expression).text();
        assert_eq!(actual, *expected, "{expression}");
    }
}

/// Whether libxml2's `xmllint` is there to compare with. If not, the test says that it is left out.
pub fn has_xmllint() -> bool {
    if Command::new("xmllint").arg("--version").output().is_ok() {
        return true;
    }
    crate::rig::report_left_out("xmllint");
    false
}

#[test]
fn a_comparison_with_nodes_holds_if_any_node_makes_it_hold() {
    assert_values(&[
        ("//EMPLID != ''", "false"),
        ("//EMPLID = ''", "false"),
        ("//V > 5", "true"),
        ("5 < //V", "true"),
        ("//V > 9", "false"),
        ("//V = 1 and //V != 1", "true"),
        ("//V = //W", "true"),
        ("//V != //W", "true"),
        ("//W != //W", "false"),
        ("//V < //W", "true"),
        ("//W < //V", "false"),
        ("//E = true()", "true"),
        ("//EMPLID = false()", "true"),
    ]);
}

#[test]
fn a_position_counts_along_its_axis_or_in_its_parentheses() {
    assert_values(&[
        ("(//V)[2]", "9"),
        ("(//V | //mod)[last()]", "7"),
        ("/r/*/*[1]", "7|  a  b "),
        ("//W/preceding-sibling::*[2]", "1"),
        ("(//W/preceding-sibling::*)[2]", "9"),
        ("name(//mod/ancestor::*[1])", "div"),
        ("//V[. > 5][1]", "9"),
        ("//V[1.5]", ""),
    ]);
}

#[test]
fn operator_names_and_any_letters_can_name_elements() {
    assert_values(&[
        ("//div/mod mod //div/and", "1"),
        ("/r/div[and and mod]/mod div 2", "3.5"),
        ("count(/r/div[* * * = 49])", "1"),
        ("//Größe", "xyz"),
    ]);
}

#[test]
fn cdata_is_part_of_the_text_around_it() {
    assert_values(&[("//Größe/text()", "xyz")]);
    let evaluator = Evaluator::start();
    let count = evaluator.string("<a><![CDATA[]]></a>", "count(//text())");
    assert_eq!(count, "0");
}

#[test]
fn a_name_matches_in_any_namespace_whatever_its_prefix() {
    assert_values(&[
        ("//Q/@k", "b"),
        ("/x:r/child::y:Q/@z:k", "b"),
        ("count(/r/p:*)", "7"),
        ("//V[@k = 'a:b' or @k = 'a']", "1"),
    ]);
}

#[test]
fn the_name_functions_tell_how_a_node_was_written() {
    assert_values(&[
        ("name(//Q)", "p:Q"),
        ("local-name(//Q/@*)", "k"),
        ("namespace-uri(//Q)", "urn:p"),
        ("name(/node())", "before"),
        ("name(//nothing)", ""),
    ]);
}

#[test]
fn the_namespace_axis_has_what_is_in_scope() {
    assert_values(&[
        ("count(//Q/namespace::*)", "3"),
        ("count(//In/namespace::*)", "2"),
        ("//In/namespace::p", "urn:p"),
        ("name(//In/namespace::xml/..)", "In"),
    ]);
}

#[test]
fn what_follows_an_attribute_includes_its_elements_content() {
    assert_values(&[
        ("name(//Q/@k/following::*)", "In"),
        ("//Q/@k/preceding::*[1]", "2"),
        ("count(//@k/following-sibling::node())", "0"),
    ]);
}

#[test]
fn numbers_are_read_and_written_without_exponents() {
    assert_values(&[
        ("1 div 0", "Infinity"),
        ("-1 div 0", "-Infinity"),
        ("0 div 0", "NaN"),
        ("-0", "0"),
        ("2.50", "2.5"),
        ("0.1 + 0.2", "0.30000000000000004"),
        ("1000000000000 * 1000000000", "1000000000000000000000"),
        ("1 div 10000000", "0.0000001"),
        ("number(' -.5 ')", "-0.5"),
        ("number('1e3')", "NaN"),
        ("number('+1')", "NaN"),
        ("-5 mod 2", "-1"),
        ("round(-2.5)", "-2"),
        ("1 div round(-0.2)", "-Infinity"),
        ("round(0.49999999999999994)", "0"),
        ("--'07'", "7"),
    ]);
}

#[test]
fn the_string_functions_give_the_standards_examples() {
    assert_values(&[
        ("substring('12345', 1.5, 2.6)", "234"),
        ("substring('12345', 0, 3)", "12"),
        ("substring('12345', 0 div 0, 3)", ""),
        ("substring('12345', -42, 1 div 0)", "12345"),
        ("substring('12345', -1 div 0, 1 div 0)", ""),
        ("substring-after('1999/04/01', '19')", "99/04/01"),
        ("translate('--aaa--', 'abc-', 'ABC')", "AAA"),
        ("string-length('é😀')", "2"),
        ("//In[normalize-space() = 'a b']", "  a  b "),
        ("count(//V[lang('EN')]) + count(//V[lang('e')])", "2"),
        ("count(id('a'))", "0"),
    ]);
}

#[test]
fn a_mistake_is_named_even_where_it_would_never_be_evaluated() {
    let evaluator = Evaluator::start();
    let cases = [
        ("//A[", "expected a name or a value, and found the end"),
        ("//A[contians(., 'x')]", "Did you mean contains?"),
        ("//A[count(1)]", "count() takes nodes"),
        ("//A[not()]", "not() does not take 0 arguments"),
        ("//A[$x]", "no variables"),
        ("//A = 'x", "no closing '"),
        ("//A == 1", "found '='"),
        ("//A/sibling::B", "no axis sibling"),
        ("//A | 1", "joins nodes"),
        ("'a'[1]", "can follow only nodes"),
    ];
    for (expression, cause) in cases {
        let error = evaluator.error("<a/>", expression);
        assert_has(&error, &["is not XPath 1.0", cause]);
    }
}

#[test]
fn nesting_is_bounded_and_a_long_chain_is_not() {
    let evaluator = Evaluator::start();
    let nested = |depth: usize| format!("{}*{}", "self::node()[".repeat(depth), "]".repeat(depth));

    assert_eq!(evaluator.string("<a>1</a>", &nested(32)), "1");
    assert_has(
        &evaluator.error("<a/>", &nested(33)),
        &["nests deeper than the limit of 32"],
    );
    assert_eq!(
        evaluator.string("<a/>", &("1-".repeat(5000) + "1")),
        "-4999"
    );
}

fn numbered_rows(count: usize) -> String {
    let rows: String = (0..count).map(|row| format!("<V>{row}</V>")).collect();
    format!("<r>{rows}</r>")
}

#[test]
fn work_that_grows_with_the_square_of_the_body_meets_the_step_limit() {
    let evaluator = Evaluator::start();
    let document = numbered_rows(20_000);
    let limit = format!("limit of {} steps", 1_000_000 + 4 * document.len());

    for expression in [
        "count(//V[count(../V) = 1])",
        "count(//V/following::V)",
        "count(//V[contains(.., 'x')])",
    ] {
        assert_has(&evaluator.error(&document, expression), &[&limit]);
    }
}

#[test]
fn usual_searches_of_a_large_body_stay_within_the_step_limit() {
    let evaluator = Evaluator::start();
    let document = numbered_rows(20_000);

    for (expression, expected) in [
        ("count(//V[. = //V[last()]])", "1"),
        ("count(//V[following-sibling::V[1] > .])", "19999"),
        ("count(//V[preceding-sibling::V])", "19999"),
        ("//V = //V and //V > //V", "true"),
    ] {
        let actual = evaluator.string(&document, expression);
        assert_eq!(actual, expected, "{expression}");
    }
}

#[test]
fn generated_expressions_give_what_libxml2_gives() {
    if !has_xmllint() {
        return;
    }
    let evaluator = Evaluator::start();
    let mut generator = Generator(Rng::with_seed(1));

    let mut answers = std::collections::HashSet::new();
    for _ in 0..150 {
        let document = generator.element(3);
        let questions: Vec<String> = (0..20).map(|_| generator.question()).collect();
        let all = format!("concat({})", questions.join(", '~', "));

        let mut xmllint = Command::new("xmllint");
        xmllint.args(["--nocdata", "--xpath", &all, "-"]);
        let expected = run(&mut xmllint, document.as_bytes()).ok();
        let actual = evaluator.string(&document, &all);

        let pairs = actual.split('~').zip(expected.trim_end().split('~'));
        assert_eq!(pairs.clone().count(), questions.len(), "{actual}");
        for (question, (actual, expected)) in questions.iter().zip(pairs) {
            assert_eq!(actual, expected, "{question} on {document}");
            answers.insert(actual.to_owned());
        }
    }
    assert!(answers.len() > 200, "only {} answers", answers.len());
}

/// Makes documents and expressions. It keeps away from where libxml2 leaves the standard: it
/// rounds long fractions, reads exponents, and misplaces attributes on `following`.
struct Generator(Rng);

impl Generator {
    const NAMES: &[&str] = &["a", "b", "div", "é"];
    const TEXTS: &[&str] = &["1", "2", "9", "-3", " 2 ", "2.5", "x", "x y", "Ü", ""];
    const AXES: &[&str] = &[
        "",
        "",
        "ancestor::",
        "ancestor-or-self::",
        "descendant::",
        "descendant-or-self::",
        "following::",
        "following-sibling::",
        "parent::",
        "preceding::",
        "preceding-sibling::",
        "self::",
    ];

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.0.usize(..choices.len())]
    }

    fn element(&mut self, depth: u32) -> String {
        let name = self.pick(Self::NAMES);
        let mut text = format!("<{name} n='{}'", self.0.u16(..1000));
        if self.0.bool() {
            text += &format!(" k='{}'", self.pick(Self::TEXTS));
        }
        text += ">";

        for _ in 0..self.0.u32(depth..depth + 3) {
            text += &match self.0.u8(..10) {
                0..=5 if depth > 0 => self.element(depth - 1),
                6 => "<![CDATA[4]]>".into(),
                7 => self.pick(&["<!--c-->", "<?p d?>"]).into(),
                _ => self.pick(Self::TEXTS).into(),
            };
        }
        format!("{text}</{name}>")
    }

    /// An expression whose text tells its value, and does not end in white space.
    fn question(&mut self) -> String {
        match self.0.u8(..5) {
            0 => self.boolean(2),
            1 => format!("round({} * 100) mod 1000000", self.number(2)),
            2 => format!("concat({}, '.')", self.string(2)),
            _ => {
                let nodes = self.nodes(2);
                format!("concat(count({nodes}), ({nodes})[2], ':', sum(({nodes})/@n))")
            }
        }
    }

    /// Nodes that are not attributes.
    fn nodes(&mut self, depth: u32) -> String {
        match self.0.u8(..8) {
            0 if depth > 0 => format!("{} | {}", self.nodes(depth - 1), self.nodes(depth - 1)),
            1 if depth > 0 => format!("({}){}", self.nodes(depth - 1), self.predicate(depth - 1)),
            2 => self.step(depth),
            3 => format!("{}//{}", self.pick(&[".", "..", "/*"]), self.step(depth)),
            4 => format!("//{}", self.step(depth)),
            _ => format!("//{}/{}", self.step(depth), self.step(depth)),
        }
    }

    fn nodes_or_attributes(&mut self, depth: u32) -> String {
        let ending = self.pick(&["", "", "/@k", "/@*", "/@n/.."]);
        format!("({}){ending}", self.nodes(depth))
    }

    fn step(&mut self, depth: u32) -> String {
        let axis = self.pick(Self::AXES);
        let test = match self.0.u8(..5) {
            0 => self.pick(&["text()", "node()", "comment()", "processing-instruction()"]),
            1 | 2 => "*",
            _ => self.pick(Self::NAMES),
        };

        let mut step = format!("{axis}{test}");
        while depth > 0 && self.0.u8(..3) == 0 {
            step += &self.predicate(depth - 1);
        }
        step
    }

    fn predicate(&mut self, depth: u32) -> String {
        let inside = match self.0.u8(..4) {
            0 => self.pick(&["1", "2", "last()", "last() - 1"]).into(),
            1 => self.pick(&["position() > 1", "@k", ". > 1", "*"]).into(),
            2 => self.step(depth),
            _ => self.boolean(depth),
        };
        format!("[{inside}]")
    }

    fn any(&mut self, depth: u32) -> String {
        match self.0.u8(..6) {
            0 => self.number(depth),
            1 => self.string(depth),
            2 if depth > 0 => format!("({})", self.boolean(depth - 1)),
            _ => self.nodes_or_attributes(depth),
        }
    }

    fn boolean(&mut self, depth: u32) -> String {
        let inner = depth.saturating_sub(1);
        match self.0.u8(..8) {
            0 => format!("not({})", self.any(inner)),
            1 if depth > 0 => {
                let operator = self.pick(&["and", "or", "=", "<"]);
                format!("{} {operator} {}", self.boolean(inner), self.boolean(inner))
            }
            2 => {
                let function = self.pick(&["contains", "starts-with"]);
                format!("{function}({}, {})", self.string(inner), self.string(0))
            }
            _ => {
                let operator = self.pick(&["=", "!=", "<", "<=", ">", ">="]);
                format!("{} {operator} {}", self.any(inner), self.any(inner))
            }
        }
    }

    fn number(&mut self, depth: u32) -> String {
        let Some(inner) = depth.checked_sub(1) else {
            return self.pick(&["0", "1", "2", "2.5", ".5", "-1", "9"]).into();
        };
        match self.0.u8(..6) {
            0 => format!("count({})", self.nodes_or_attributes(inner)),
            1 => format!("sum(({})/@n)", self.nodes(inner)),
            2 => format!("string-length({})", self.string(inner)),
            3 => {
                let function = self.pick(&["floor", "ceiling", "round", "-"]);
                format!("{function}({})", self.number(inner))
            }
            _ => {
                let operator = self.pick(&["+", "-", "*", "div", "mod"]);
                format!("{} {operator} {}", self.number(inner), self.number(inner))
            }
        }
    }

    fn string(&mut self, depth: u32) -> String {
        let Some(inner) = depth.checked_sub(1) else {
            return format!("'{}'", self.pick(Self::TEXTS));
        };
        let nodes = self.nodes_or_attributes(inner);
        match self.0.u8(..6) {
            0 => format!("substring({nodes}, {})", self.number(inner)),
            1 => format!("substring({nodes}, {}, 2.5)", self.number(inner)),
            2 => format!("translate({nodes}, '2x Ü2', {})", self.string(inner)),
            3 => {
                let function = self.pick(&["substring-before", "substring-after", "concat"]);
                format!("{function}({nodes}, {})", self.string(inner))
            }
            _ => {
                let function = self.pick(&["string", "name", "local-name", "normalize-space"]);
                format!("{function}({nodes})")
            }
        }
    }
}

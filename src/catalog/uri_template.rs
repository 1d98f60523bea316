//! The part of RFC 6570 that can be read backwards, from a URL to its variables.

use crate::model::{Pairs, percent_decoded};

/// A REST operation's URI template, such as `employee/{id}`, `find?name={name}` or
/// `find{?name,city}`.
#[derive(Clone, Debug)]
pub struct UriTemplate {
    text: String,
    /// With nothing but `{name}` for its variables.
    plain_path: String,
    /// The pieces of each segment.
    path: Vec<Vec<Piece>>,
    query: Vec<QueryParameter>,
}

/// A parameter that a template's query has.
#[derive(Clone, Debug)]
pub struct QueryParameter {
    pub name: String,
    value: Piece,
}

#[derive(Clone, Debug)]
enum Piece {
    /// Percent-decoded.
    Literal(String),
    /// A list, `{name*}`, has its values between commas.
    Variable { name: String, is_list: bool },
}

impl UriTemplate {
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::read(text).map_err(|problem| {
            format!(
                "\"{text}\" is not a URI template: {problem}. Write it like employee/{{id}} or \
                 find?name={{name}}."
            )
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The path alone, as OpenAPI writes it.
    pub fn path(&self) -> &str {
        &self.plain_path
    }

    pub fn path_variables(&self) -> impl Iterator<Item = &str> {
        self.path.iter().flatten().filter_map(|piece| match piece {
            Piece::Variable { name, .. } => Some(name.as_str()),
            Piece::Literal(_) => None,
        })
    }

    pub fn query(&self) -> &[QueryParameter] {
        &self.query
    }

    /// Of several templates that fit, the one with the most fixed text is meant.
    pub fn fixed_length(&self) -> usize {
        let variables: usize = self.path_variables().map(|name| name.len() + 2).sum();
        self.plain_path.len() - variables
    }

    /// The variables, if the request fits. A query variable may be absent.
    pub fn fit(&self, path: &str, query: &[(String, String)]) -> Option<Pairs> {
        if segments(path).count() != self.path.len() {
            return None;
        }

        let mut variables = Pairs::new();
        for (segment, pieces) in segments(path).zip(&self.path) {
            fit_segment(&percent_decoded(segment), pieces, &mut variables)?;
        }
        for parameter in &self.query {
            parameter.fit(query, &mut variables)?;
        }
        Some(variables)
    }

    fn read(text: &str) -> Result<Self, String> {
        let expanded = without_operators(text)?;
        let (path, query) = expanded.split_once('?').unwrap_or((&expanded, ""));
        let pairs = query.split('&').filter(|pair| !pair.is_empty());

        Ok(Self {
            text: text.into(),
            plain_path: path.trim_matches('/').replace("*}", "}"),
            path: segments(path).map(pieces).collect::<Result<_, _>>()?,
            query: pairs.map(QueryParameter::parse).collect::<Result<_, _>>()?,
        })
    }
}

impl QueryParameter {
    /// The value that a request must give, if the template fixes it.
    pub fn fixed_value(&self) -> Option<&str> {
        match &self.value {
            Piece::Literal(value) => Some(value),
            Piece::Variable { .. } => None,
        }
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, Piece::Variable { is_list: true, .. })
    }

    fn parse(pair: &str) -> Result<Self, String> {
        let malformed = || format!("the parameter {pair} needs one fixed value or one variable");
        let (name, value) = pair.split_once('=').ok_or_else(malformed)?;
        let [value] = <[Piece; 1]>::try_from(pieces(value)?).map_err(|_| malformed())?;

        Ok(Self {
            name: percent_decoded(name),
            value,
        })
    }

    fn fit(&self, query: &[(String, String)], variables: &mut Pairs) -> Option<()> {
        let given: Vec<_> = query
            .iter()
            .filter(|(name, _)| *name == self.name)
            .map(|(_, value)| value.as_str())
            .collect();

        match (&self.value, given.first()) {
            (Piece::Literal(fixed), first) if first != Some(&fixed.as_str()) => return None,
            (Piece::Variable { name, is_list }, Some(first)) => {
                let value = if *is_list {
                    given.join(",")
                } else {
                    first.to_string()
                };
                variables.push((name.clone(), value));
            }
            _ => {}
        }
        Some(())
    }
}

/// Spells each expression as literals and plain variables: `{.ext}` as `.{ext}`, and `{?a,b}` as
/// `?a={a}&b={b}`.
fn without_operators(text: &str) -> Result<String, String> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('{') {
        let (expression, after) = after.split_once('}').ok_or("a { has no }")?;
        expanded += before;
        expanded += &expand(expression)?;
        rest = after;
    }
    Ok(expanded + rest)
}

fn expand(expression: &str) -> Result<String, String> {
    let (prefix, separator, is_named) = match expression.chars().next() {
        Some('.') => (".", ".", false),
        Some('/') => ("/", "/", false),
        Some(';') => (";", ";", true),
        Some('?') => ("?", "&", true),
        Some('&') => ("&", "&", true),
        Some(operator @ ('+' | '#')) => {
            return Err(format!("the operator {operator} is not supported"));
        }
        _ => ("", ",", false),
    };

    let mut variables = Vec::new();
    for variable in expression[prefix.len()..].split(',').map(str::trim) {
        let name = variable.strip_suffix('*').unwrap_or(variable);
        let is_name_char = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        if name.is_empty() || !name.chars().all(is_name_char) {
            return Err(format!("\"{variable}\" is not a variable's name"));
        }
        if name != variable && matches!(prefix, "/" | ";") {
            return Err(format!("a list cannot follow the operator {prefix}"));
        }

        variables.push(if is_named {
            format!("{name}={{{variable}}}")
        } else {
            format!("{{{variable}}}")
        });
    }
    Ok(prefix.to_owned() + &variables.join(separator))
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

/// `text` has no operators left.
fn pieces(mut text: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        if let Some((variable, rest)) = text.strip_prefix('{').and_then(|rest| rest.split_once('}'))
        {
            if rest.starts_with('{') {
                return Err("two variables need some fixed text between them".into());
            }
            pieces.push(Piece::Variable {
                name: variable.trim_end_matches('*').into(),
                is_list: variable.ends_with('*'),
            });
            text = rest;
        } else {
            let (literal, rest) = text.split_at(text.find('{').unwrap_or(text.len()));
            if literal.contains('}') {
                return Err("a } has no {".into());
            }
            pieces.push(Piece::Literal(percent_decoded(literal)));
            text = rest;
        }
    }
    Ok(pieces)
}

fn fit_segment(mut rest: &str, pieces: &[Piece], variables: &mut Pairs) -> Option<()> {
    for (index, piece) in pieces.iter().enumerate() {
        match piece {
            Piece::Literal(literal) => rest = rest.strip_prefix(literal)?,
            Piece::Variable { name, .. } => {
                let end = match &pieces[index + 1..] {
                    [Piece::Literal(last)] => rest.rfind(last)?,
                    [Piece::Literal(next), ..] => rest.find(next)?,
                    _ => rest.len(),
                };
                variables.push((name.clone(), rest[..end].to_owned()));
                rest = &rest[end..];
            }
        }
    }
    rest.is_empty().then_some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The variables as `name=value`, separated by spaces.
    fn fit(template: &str, url: &str) -> Option<String> {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let query: Pairs = crate::model::form_pairs(query.as_bytes()).collect();
        let variables = UriTemplate::parse(template).unwrap().fit(path, &query)?;

        let pairs: Vec<_> = variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        Some(pairs.join(" "))
    }

    #[test]
    fn a_url_that_fits_gives_its_variables() {
        let cases = [
            (
                "employee/{id}/job/{n}.json",
                "employee/K%2FU/job/1.2.json/",
                "id=K/U n=1.2",
            ),
            ("find{?name,city}", "find?city=Oslo", "city=Oslo"),
            ("?kind=all&q={text}", "?q=x&kind=all", "text=x"),
            ("find?kind=a{&q}", "find?kind=a&q=x", "q=x"),
            ("my%20docs/{id}", "my%20docs/7", "id=7"),
            ("find?kind=a%20b&a%20c={c}", "find?kind=a+b&a+c=1", "c=1"),
            ("report{.ext}", "report.pdf", "ext=pdf"),
            ("{name}{.ext}", "report.pdf", "name=report ext=pdf"),
            ("files{/folder,name}", "files/a/b", "folder=a name=b"),
            ("map{;x,y}", "map;x=1;y=2", "x=1 y=2"),
            ("map/{x,y}", "map/1,2", "x=1 y=2"),
        ];
        for (template, url, variables) in cases {
            assert_eq!(fit(template, url).as_deref(), Some(variables), "{template}");
        }
    }

    #[test]
    fn a_list_has_its_values_between_commas() {
        let cases = [
            ("q?p={P*}", "q?p=1,2"),
            ("q{?P*}", "q?P=1&P=2"),
            ("q/{P*}", "q/1,2"),
        ];
        for (template, url) in cases {
            assert_eq!(fit(template, url).as_deref(), Some("P=1,2"), "{template}");
        }
    }

    #[test]
    fn a_url_that_lacks_a_fixed_part_or_a_segment_does_not_fit() {
        assert_eq!(fit("?kind=all", ""), None);
        assert_eq!(fit("employee/{id}", "employee"), None);
    }

    #[test]
    fn a_bad_template_is_told_its_fault() {
        let cases = [
            ("employee/{id", "a { has no }"),
            ("employee/id}", "a } has no {"),
            ("{a}{b}", "two variables need"),
            ("{+path}", "the operator +"),
            ("{id:3}", "\"id:3\" is not a variable's name"),
            ("files{/path*}", "a list cannot follow"),
            ("find?name", "the parameter name needs"),
        ];
        for (template, fault) in cases {
            let error = UriTemplate::parse(template).unwrap_err();
            assert!(error.contains(fault), "{error}");
        }
    }

    #[test]
    fn no_text_makes_parsing_or_fitting_panic() {
        let mut random = fastrand::Rng::with_seed(7);
        let alphabet: Vec<_> = "{}{}*.,/?&=;%aé2".chars().collect();
        let mut text = || -> String {
            (0..random.usize(..12))
                .map(|_| alphabet[random.usize(..alphabet.len())])
                .collect()
        };

        let mut valid = 0;
        for _ in 0..20_000 {
            if let Ok(template) = UriTemplate::parse(&text()) {
                template.fit(&text(), &[]);
                assert!(template.fixed_length() <= template.path().len());
                valid += 1;
            }
        }
        assert!(valid > 1000);
    }
}

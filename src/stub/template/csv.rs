//! Keeps each value of a CSV template inside its cell.
//!
//! How a value must be written depends on its whole cell: the template may have quoted that, or
//! have put other text in it. So values are rendered between marks, and quoted afterwards.

/// Stands on each side of a value. No text body has it.
const MARK: char = '\0';
const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];
/// A spreadsheet runs a cell that starts with one of these.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// One cell, while it is read.
#[derive(Default)]
struct Cell {
    /// With the quotes of values doubled, and without those that the template put around it.
    text: String,
    quotes: Quotes,
    /// Who wrote its first character that is no white space.
    first_visible: Option<Author>,
    /// A value has a character that could end the cell.
    needs_quotes: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Author {
    Template,
    Value,
}

/// The template's own quotes around a cell.
#[derive(Clone, Copy, Default, PartialEq)]
enum Quotes {
    #[default]
    None,
    Open,
    Closed,
}

pub(super) fn marked(value: &str) -> String {
    format!("{MARK}{}{MARK}", value.replace(MARK, ""))
}

/// The CSV for a rendering whose values are [`marked`]. Its delimiter is the first that the
/// template itself writes.
pub(super) fn resolve(rendering: &str) -> String {
    let mut csv = String::with_capacity(rendering.len());
    let mut delimiter = None;
    let mut cell = Cell::default();
    let mut is_value = false;

    for character in rendering.chars() {
        if character == MARK {
            is_value = !is_value;
            continue;
        }

        let is_bare = !is_value && cell.quotes != Quotes::Open;
        if is_bare && DELIMITERS.contains(&character) {
            delimiter.get_or_insert(character);
        }
        if is_bare && (delimiter == Some(character) || matches!(character, '\r' | '\n')) {
            std::mem::take(&mut cell).write_to(&mut csv);
            csv.push(character);
        } else if is_value {
            cell.push_value(character);
        } else {
            cell.push_literal(character);
        }
    }

    cell.write_to(&mut csv);
    csv
}

impl Cell {
    fn push_value(&mut self, character: char) {
        if !character.is_whitespace() {
            self.first_visible.get_or_insert(Author::Value);
        }
        // A spreadsheet may split on another delimiter than the template's.
        self.needs_quotes |= DELIMITERS.contains(&character) || "\"\r\n".contains(character);

        self.text.push(character);
        if character == '"' {
            self.text.push('"');
        }
    }

    fn push_literal(&mut self, character: char) {
        match (character, self.quotes) {
            ('"', Quotes::None) if !self.needs_quotes && self.first_visible.is_none() => {
                self.text.clear();
                self.quotes = Quotes::Open;
            }
            ('"', Quotes::Open) => self.quotes = Quotes::Closed,
            // The second of a doubled quote.
            ('"', Quotes::Closed) => {
                self.text += "\"\"";
                self.quotes = Quotes::Open;
            }
            ('"', Quotes::None) => {
                self.text += "\"\"";
                self.needs_quotes = true;
            }
            _ => {
                if !character.is_whitespace() {
                    self.first_visible.get_or_insert(Author::Template);
                }
                self.text.push(character);
            }
        }
    }

    fn write_to(self, csv: &mut String) {
        let visible = self.text.trim();
        let is_formula = self.first_visible == Some(Author::Value)
            && visible.starts_with(FORMULA_STARTS)
            && !is_number(visible);
        let is_quoted = self.needs_quotes || self.quotes != Quotes::None;

        let quote = if is_quoted { "\"" } else { "" };
        let apostrophe = if is_formula { "'" } else { "" };
        csv.extend([quote, apostrophe, &self.text, quote]);
    }
}

/// A signed amount must stay a number, and can run nothing.
fn is_number(text: &str) -> bool {
    let digits = text.strip_prefix(['+', '-']).unwrap_or_default();
    !digits.is_empty()
        && digits
            .chars()
            .all(|c| c.is_ascii_digit() || ".,".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each `{}` of `template` stands for `value`.
    fn render(template: &str, value: &str) -> String {
        resolve(&template.replace("{}", &marked(value)))
    }

    fn cells(csv: &str, delimiter: u8) -> Vec<Vec<String>> {
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .delimiter(delimiter)
            .from_reader(csv.as_bytes());
        reader.deserialize().map(Result::unwrap).collect()
    }

    #[test]
    fn any_value_stays_in_its_cell_however_the_template_quotes() {
        let mut random = fastrand::Rng::with_seed(16);
        let alphabet = ['a', 'é', ' ', ',', ';', '"', '\n', '\r', '\t', '|'];

        for _ in 0..2000 {
            let length = random.usize(..6);
            let value: String = (0..length)
                .filter_map(|_| random.choice(alphabet))
                .collect();
            let expected = [["x", &value, &value, &format!("<{value}>")].map(String::from)];

            let commas = render("x,{},\"{}\",<{}>\r\n", &value);
            assert_eq!(cells(&commas, b','), expected, "{commas:?}");
            let semicolons = render("x;{};\"{}\";<{}>", &value);
            assert_eq!(cells(&semicolons, b';'), expected, "{semicolons:?}");
        }
    }

    #[test]
    fn a_value_that_would_run_as_a_formula_gets_an_apostrophe() {
        assert_eq!(render("{},\"{}\"", "=1+1"), "'=1+1,\"'=1+1\"");
        assert_eq!(render("{}", " @SUM(A1)"), "' @SUM(A1)");
        assert_eq!(render("{}", "-2+3"), "'-2+3");
    }

    #[test]
    fn numbers_and_the_templates_own_formulas_are_left_alone() {
        assert_eq!(render("{},=A1,a{}", "-12.50"), "-12.50,=A1,a-12.50");
    }

    #[test]
    fn the_templates_own_quoting_is_kept() {
        let template = "\"a,\"\"b\"\"\n\",\"\",c\n";

        assert_eq!(render(template, ""), template);
    }
}

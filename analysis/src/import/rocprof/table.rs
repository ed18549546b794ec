//! The rows of rocprofv3's CSV, as it wrote them or as a spreadsheet saved them.
//!
//! It puts quotes around a kernel's name but does not double those inside, which misleads a CSV parser.
//! No other column is free text, so a row is split from both ends and the name is what is left.

use std::borrow::Cow;

const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];
const FREE_TEXT: [&str; 2] = ["Kernel_Name", "Product_Name"];
/// How far down the header may be.
const HEAD_LINES: usize = 20;

pub(super) struct Table<'a> {
    text: &'a str,
    header_line: usize,
    delimiter: char,
    names: Vec<String>,
}

/// A column's place, and its name as it was asked for.
#[derive(Clone, Copy)]
pub(super) struct Column(usize, &'static str);

pub(super) struct Row<'a>(Vec<&'a str>);

impl<'a> Table<'a> {
    /// The table in `text` that has all of these `columns`.
    pub fn with(text: &'a str, columns: &[&'static str]) -> Option<Self> {
        let lines = text.lines().take(HEAD_LINES).enumerate();
        let mut tables = lines
            .filter(|it| it.1.len() < 1 << 16)
            .flat_map(|(header_line, line)| {
                DELIMITERS.map(|delimiter| Self {
                    text,
                    header_line,
                    delimiter,
                    names: line
                        .split(delimiter)
                        .map(|it| unquoted(it).trim().replace(' ', "_"))
                        .collect(),
                })
            });
        tables.find(|table| columns.iter().all(|name| table.find(name).is_some()))
    }

    /// Releases differ in the case of the names.
    pub fn find(&self, name: &'static str) -> Option<Column> {
        let place = self
            .names
            .iter()
            .position(|it| it.eq_ignore_ascii_case(name));
        Some(Column(place?, name))
    }

    pub fn column(&self, name: &'static str) -> Result<Column, String> {
        self.find(name)
            .ok_or_else(|| format!("damaged: it has no column {name}"))
    }

    /// All of these columns, or none.
    pub fn columns<const N: usize>(&self, names: [&'static str; N]) -> Option<[Column; N]> {
        let found: Option<Vec<_>> = names.iter().map(|name| self.find(name)).collect();
        found?.try_into().ok()
    }

    /// Calls `visit` on each row. An error gets the line's number.
    pub fn each_row(
        &self,
        mut visit: impl FnMut(&Row<'a>) -> Result<(), String>,
    ) -> Result<(), String> {
        let free = FREE_TEXT
            .iter()
            .find_map(|name| self.find(name))
            .map_or(0, |it| it.0);
        let is_blank = |line: &str| {
            line.chars()
                .all(|c| c == self.delimiter || c == '"' || c.is_whitespace())
        };
        for (number, line) in (1..).zip(self.text.lines()).skip(self.header_line + 1) {
            if !is_blank(line) {
                let row = self.split(line, free);
                let row = row.ok_or_else(|| {
                    format!("it does not have the header's {} fields", self.names.len())
                });
                row.and_then(|row| visit(&row))
                    .map_err(|cause| format!("damaged: line {number}: {cause}"))?;
            }
        }
        Ok(())
    }

    fn split(&self, line: &'a str, free: usize) -> Option<Row<'a>> {
        let mut fields = Vec::from_iter(line.splitn(free + 1, self.delimiter));
        let rest = Vec::from_iter(
            fields
                .pop()?
                .rsplitn(self.names.len() - free, self.delimiter),
        );
        fields.extend(rest.into_iter().rev());
        let name = fields.get(free)?.trim();
        let is_whole = match name.starts_with('"') {
            true => name.ends_with('"'),
            false => !name.contains(self.delimiter),
        };
        (is_whole && fields.len() == self.names.len()).then_some(Row(fields))
    }
}

impl<'a> Row<'a> {
    pub fn text(&self, column: Column) -> Cow<'a, str> {
        let field = unquoted(self.0[column.0]);
        let are_doubled = field.contains('"') && !field.replace("\"\"", "").contains('"');
        match are_doubled {
            true => field.replace("\"\"", "\"").into(),
            false => field.into(),
        }
    }

    pub fn number(&self, column: Column) -> Result<f64, String> {
        let text = self.text(column);
        text.trim().parse().map_err(|_| {
            format!(
                "{} is {text:?}, which is not a number such as 1234.5",
                column.1
            )
        })
    }

    /// A spreadsheet's 8.81933E+15 is refused, since the digits that matter are gone.
    pub fn whole(&self, column: Column) -> Result<u64, String> {
        let text = self.text(column);
        let digits = text.trim().strip_suffix(".0").unwrap_or(text.trim());
        digits.parse().map_err(|_| {
            format!(
                "{} is {text:?}, which is not a whole number in plain digits",
                column.1
            )
        })
    }

    pub fn wholes<const N: usize>(&self, columns: [Column; N]) -> Result<[u64; N], String> {
        let mut values = [0; N];
        for (value, column) in values.iter_mut().zip(columns) {
            *value = self.whole(column)?;
        }
        Ok(values)
    }
}

fn unquoted(field: &str) -> &str {
    let field = field.trim();
    let inside = field.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    inside.unwrap_or(field)
}

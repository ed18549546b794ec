//! Tables for a terminal, a pipe or Markdown. Cells are users' text, and stay text.

use kroof_core::text::{markdown, printable};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::terminal::{Terminal, wrap};

const GAP: usize = 2;
/// Optional columns are dropped before the columns of text have less room than this between them.
const COMFORTABLE: usize = 40;
/// A column of text never gets narrower than this.
const NARROWEST: usize = 8;
/// In a pipe, a wider cell pushes the rest of its own row along, not every row.
const WIDEST_ALIGNED: usize = 100;

/// A column's heading and layout. A column whose cells are all empty is left out.
#[derive(Debug, Clone, Serialize)]
pub struct Column {
    /// Its name.
    pub heading: String,
    /// Whether it holds text, and not numbers.
    pub is_text: bool,
    #[serde(skip)]
    dropped: Option<u8>,
}

impl Column {
    /// Aligned left, and continued on further lines where it does not fit. Leading spaces indent it.
    pub fn text(heading: impl Into<String>) -> Self {
        Self {
            heading: heading.into(),
            is_text: true,
            dropped: None,
        }
    }

    /// Aligned right, and never broken.
    pub fn number(heading: impl Into<String>) -> Self {
        Self {
            is_text: false,
            ..Self::text(heading)
        }
    }

    /// Lets a narrow terminal drop it; the lowest `importance` goes first.
    pub fn optional(self, importance: impl Into<Option<u8>>) -> Self {
        Self {
            dropped: importance.into(),
            ..self
        }
    }
}

/// Rows of cells beneath headings.
#[derive(Debug, Clone)]
pub struct Table {
    columns: Vec<Column>,
    /// The headings come first.
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A table with no rows.
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        let columns: Vec<_> = columns.into_iter().collect();
        Self {
            rows: vec![
                columns
                    .iter()
                    .map(|column| printable(&column.heading))
                    .collect(),
            ],
            columns,
        }
    }

    /// A table with one column of names, and then columns of `numbers`.
    pub fn of_numbers(names: &str, numbers: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let numbers = numbers.into_iter().map(Column::number);
        Self::new([Column::text(names)].into_iter().chain(numbers))
    }

    /// Adds a row; cells that it lacks are empty.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut cells: Vec<_> = cells
            .into_iter()
            .map(|cell| printable(cell.as_ref()))
            .collect();
        cells.resize(self.columns.len(), String::new());
        self.rows.push(cells);
    }

    /// Whether it has no row.
    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }

    /// Its lines, for `terminal`.
    pub fn render(&self, terminal: &Terminal) -> String {
        let layout = self.layout(terminal.width);
        let mut text = String::new();
        for (number, row) in self.rows.iter().enumerate() {
            let lines_of = |&(column, width): &(usize, usize)| match terminal.width {
                Some(_) if self.columns[column].is_text => wrap_indented(&row[column], width),
                _ => vec![row[column].clone()],
            };
            let cells: Vec<_> = layout.iter().map(lines_of).collect();
            for line_number in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let mut line = String::new();
                for (lines, &(column, width)) in cells.iter().zip(&layout) {
                    let cell = lines.get(line_number).map_or("", String::as_str);
                    let padding = " ".repeat(width.saturating_sub(cell.width()));
                    line.extend(if self.columns[column].is_text {
                        [cell, &padding]
                    } else {
                        [&padding, cell]
                    });
                    line.extend([" "; GAP]);
                }
                text += &if number == 0 {
                    terminal.bold(line.trim_end())
                } else {
                    line.trim_end().to_owned()
                };
                text.push('\n');
            }
        }
        text
    }

    /// The columns that have a cell.
    pub fn columns(&self) -> Vec<Column> {
        let filled = self.filled_columns();
        filled.map(|column| self.columns[column].clone()).collect()
    }

    /// Each row's cells in those columns, made printable.
    pub fn rows(&self) -> Vec<Vec<String>> {
        let filled: Vec<_> = self.filled_columns().collect();
        let cells = |row: &Vec<String>| filled.iter().map(|&column| row[column].clone()).collect();
        self.rows[1..].iter().map(cells).collect()
    }

    /// Its lines as Markdown.
    pub fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let heading = |column: Column| {
            let alignment = if column.is_text { ":--" } else { "--:" };
            (markdown(&column.heading), alignment.into())
        };
        let (headings, alignments) = self.columns().into_iter().map(heading).unzip();
        let row = |row: &Vec<String>| line(row.iter().map(|cell| markdown(cell.trim())).collect());
        line(headings) + &line(alignments) + &self.rows().iter().map(row).collect::<String>()
    }

    fn filled_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.columns.len())
            .filter(|&column| self.rows[1..].iter().any(|row| !row[column].is_empty()))
    }

    /// The columns to show, and the width of each.
    fn layout(&self, room: Option<usize>) -> Vec<(usize, usize)> {
        let widest = |column: usize| {
            self.rows
                .iter()
                .map(|row| row[column].width())
                .max()
                .unwrap_or(0)
        };
        let mut layout: Vec<_> = self
            .filled_columns()
            .map(|column| (column, widest(column).min(room.unwrap_or(WIDEST_ALIGNED))))
            .collect();
        let Some(room) = room else { return layout };

        let capped = |&(column, width): &(usize, usize), cap: usize| {
            if self.columns[column].is_text {
                width.min(cap)
            } else {
                width
            }
        };
        let fits = |layout: &[(usize, usize)], cap| {
            layout
                .iter()
                .map(|entry| capped(entry, cap) + GAP)
                .sum::<usize>()
                <= room + GAP
        };
        let long_texts = layout
            .iter()
            .filter(|entry| capped(entry, COMFORTABLE / 2) < entry.1)
            .count();
        while !fits(&layout, COMFORTABLE / long_texts.clamp(1, 2)) {
            let optional = layout
                .iter()
                .enumerate()
                .filter_map(|(at, entry)| Some((self.columns[entry.0].dropped?, at)));
            let Some((_, at)) = optional.min() else { break };
            layout.remove(at);
        }
        let cap = (NARROWEST..=room.min(4096))
            .rev()
            .find(|&cap| fits(&layout, cap))
            .unwrap_or(NARROWEST);
        layout
            .iter()
            .map(|entry| (entry.0, capped(entry, cap)))
            .collect()
    }
}

fn wrap_indented(cell: &str, width: usize) -> Vec<String> {
    if cell.width() <= width {
        return vec![cell.to_owned()];
    }
    let text = cell.trim_start_matches(' ');
    let indent = (cell.len() - text.len()).min(width / 2);
    wrap(text, width - indent)
        .into_iter()
        .map(|line| " ".repeat(indent) + &line)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table() -> Table {
        let mut table = Table::new([
            Column::text("Name"),
            Column::number("Time"),
            Column::number("Calls").optional(0),
            Column::text("Note"),
        ]);
        table.row(["核|\x1b", "1.00 s", "7"]);
        table.row(["  a_name_of_twenty-four___", "12.0 ms", "100"]);
        table
    }

    #[test]
    fn a_pipe_gets_whole_aligned_cells() {
        let lines = [
            "Name                           Time  Calls",
            r"核|\u{1b}                    1.00 s      7",
            "  a_name_of_twenty-four___  12.0 ms    100",
        ];
        assert_eq!(
            table().render(&Terminal::default()),
            lines.join("\n") + "\n"
        );
    }

    #[test]
    fn a_narrow_terminal_drops_optional_columns_and_loses_no_name() {
        let lines = [
            "Name               Time",
            r"核|\u{1b}        1.00 s",
            "  a_name_of_    12.0 ms",
            "  twenty-four_",
            "  __",
        ];
        assert_eq!(
            table().render(&Terminal {
                width: Some(23),
                styled: false
            }),
            lines.join("\n") + "\n"
        );
    }

    #[test]
    fn markdown_has_one_cell_for_each_column() {
        assert!(table().markdown().starts_with(
            "| Name | Time | Calls |\n| :-- | --: | --: |\n| 核\\|\\\\u{1b} | 1.00 s | 7 |\n"
        ));
    }
}

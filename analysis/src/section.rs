//! A part of a report, in a form that a terminal and a page can both show.

use crate::table::Table;
use crate::terminal::Terminal;

/// How much of a large profile to show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// So many of the largest rows, and any others that have this many percent of the run.
    Brief(usize, u8),
    /// The largest rows of each table.
    Largest,
    /// As many as are worth scrolling through.
    Page,
    /// Every row.
    All,
}

impl Detail {
    /// How many rows a table gets that has `usual` in a terminal.
    pub fn rows(self, usual: usize) -> usize {
        match self {
            Self::Brief(..) | Self::Largest => usual,
            Self::Page => 200,
            Self::All => usize::MAX,
        }
    }

    /// The same for rows that have these `shares` of the run.
    pub fn rows_of(self, usual: usize, shares: impl IntoIterator<Item = f64>) -> usize {
        match self {
            Self::Brief(fewest, percent) => {
                let large = shares
                    .into_iter()
                    .filter(|share| 100.0 * share >= percent.into());
                large.count().max(fewest).min(usual)
            }
            _ => self.rows(usual),
        }
    }
}

/// A piece of a section. Its text is plain, and not yet escaped.
#[derive(Debug, Clone)]
pub enum Block {
    /// The title of what follows.
    Heading(String),
    /// A lead, such as `- ` or nothing, and the paragraph that follows it.
    Text(String, String),
    /// A table that has rows.
    Table(Table),
    /// An empty line.
    Gap,
}

/// Headings, paragraphs and tables, in their order.
#[derive(Debug, Clone, Default)]
pub struct Section(pub Vec<Block>);

impl Section {
    /// The same beneath a heading, unless it is empty.
    pub(crate) fn titled(mut self, title: impl Into<String>) -> Self {
        if !self.0.is_empty() {
            self.0.insert(0, Block::Heading(title.into()));
        }
        self
    }

    pub(crate) fn heading(&mut self, title: impl Into<String>) {
        self.0.push(Block::Heading(title.into()));
    }

    pub(crate) fn text(&mut self, text: impl Into<String>) {
        self.item("", text);
    }

    pub(crate) fn item(&mut self, lead: &str, text: impl Into<String>) {
        self.0.push(Block::Text(lead.into(), text.into()));
    }

    /// Adds `table` if it has rows.
    pub(crate) fn table(&mut self, table: Table) {
        if !table.is_empty() {
            self.0.push(Block::Table(table));
        }
    }

    /// Says that a table shows only `shown` of `all` rows, if it does.
    pub(crate) fn rest(&mut self, shown: usize, all: usize) {
        if all > shown {
            let more = all - shown;
            self.text(format!(
                "… and {more} more; `kroof report --all` shows them."
            ));
        }
    }

    /// Adds `part`, after an empty line if both have something.
    pub(crate) fn append(&mut self, part: impl Into<Self>) {
        let part = part.into().0;
        if !self.0.is_empty() && !part.is_empty() {
            self.0.push(Block::Gap);
        }
        self.0.extend(part);
    }

    /// Its lines, for `terminal`.
    pub fn render(&self, terminal: &Terminal) -> String {
        let lines = |block: &Block| match block {
            Block::Heading(title) => terminal.heading(title),
            Block::Text(lead, text) => terminal.paragraph(lead, text),
            Block::Table(table) => table.render(terminal),
            Block::Gap => "\n".into(),
        };
        self.0.iter().map(lines).collect()
    }
}

impl From<Table> for Section {
    fn from(table: Table) -> Self {
        let mut section = Self::default();
        section.table(table);
        section
    }
}

impl<Part: Into<Self>> FromIterator<Part> for Section {
    /// The parts, with an empty line between each two.
    fn from_iter<I: IntoIterator<Item = Part>>(parts: I) -> Self {
        let mut whole = Self::default();
        parts.into_iter().for_each(|part| whole.append(part));
        whole
    }
}

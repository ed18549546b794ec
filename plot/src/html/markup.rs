//! The page's building blocks. Each takes plain text, and escapes it.

use kroof_analysis::section::Block;
use kroof_analysis::table::{Column, Table};
use kroof_core::text::markup;

/// `template` with each placeholder, in their order in it, replaced. What is put in is never searched.
pub(super) fn substitute(mut template: &str, values: &[(&str, &str)]) -> String {
    let mut page = String::new();
    for (placeholder, value) in values {
        let (before, after) = template.split_once(placeholder).unwrap_or((template, ""));
        page.extend([before, value]);
        template = after;
    }
    page + template
}

pub(super) fn heading(text: &str) -> String {
    format!("<h3>{}</h3>\n", markup(text))
}

/// A paragraph in the background.
pub(super) fn note(text: &str) -> String {
    format!("<p class=\"quiet\">{}</p>\n", markup(text))
}

/// A note that ends with something to type.
pub(super) fn advice(text: &str, command: &str) -> String {
    let [text, command] = [text, command].map(markup);
    format!("<p class=\"quiet\">{text} <code>{command}</code></p>\n")
}

/// `content`, which is markup, behind one click. Empty if there is none.
pub(super) fn folded(title: &str, content: &str) -> String {
    if content.is_empty() {
        return String::new();
    }
    format!(
        "<details><summary>{}</summary>{content}</details>\n",
        markup(title)
    )
}

/// Blocks of the report, as the terminal has them.
pub(super) fn blocks<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> String {
    let element = |block: &Block| match block {
        Block::Heading(title) => heading(title),
        Block::Text(lead, text) => note(&format!("{}{text}", lead.trim_start_matches("- "))),
        Block::Table(cells) => table(cells),
        Block::Gap => "<p></p>".into(),
    };
    blocks.into_iter().map(element).collect()
}

/// Names and values, as a list of the class `class`. Empty values are left out.
pub(super) fn pairs<N: AsRef<str>, V: AsRef<str>>(
    class: &str,
    pairs: impl IntoIterator<Item = (N, V)>,
) -> String {
    let given = pairs.into_iter().filter(|pair| !pair.1.as_ref().is_empty());
    let items = given.map(|(name, value)| {
        let [name, value] = [name.as_ref(), value.as_ref()].map(markup);
        format!("<div><dt>{name}</dt><dd>{value}</dd></div>")
    });
    format!("<dl class=\"{class}\">{}</dl>\n", items.collect::<String>())
}

fn table(table: &Table) -> String {
    let columns = table.columns();
    let line = |tag: &str, cells: Vec<String>| {
        let cell = |(text, column): (&String, &Column)| {
            let class = if column.is_text {
                ""
            } else {
                " class=\"number\""
            };
            format!("<{tag}{class}>{}</{tag}>", markup(text))
        };
        let cells: String = cells.iter().zip(&columns).map(cell).collect();
        format!("<tr>{cells}</tr>\n")
    };
    let head = line("th", columns.iter().map(|it| it.heading.clone()).collect());
    let body: String = (table.rows().into_iter().map(|row| line("td", row))).collect();
    format!("<div class=\"scroll\"><table><thead>{head}</thead>{body}</table></div>\n")
}

pub(super) struct Bar {
    pub value: f64,
    /// Shown under the pointer.
    pub text: String,
    pub marked: bool,
}

/// Bars that rise from 0 to the highest, over the texts for the left end, the middle and the right end.
pub(super) fn bars(bars: &[Bar], apart: bool, ends: [&str; 3]) -> String {
    let highest = (bars.iter().map(|bar| bar.value)).fold(f64::MIN_POSITIVE, f64::max);
    let bar = |bar: &Bar| {
        let class = if bar.marked { "marked" } else { "kernel" };
        let (height, title) = (100.0 * bar.value / highest, markup(&bar.text));
        format!("<i class=\"{class}\" style=\"height:{height:.1}%\" title=\"{title}\"></i>")
    };
    let [left, middle, right] = ends.map(markup);
    format!(
        "<div class=\"bars{}\" role=\"img\" aria-label=\"{middle}\">{}</div>\
         <div class=\"ends\"><span>{left}</span><span>{middle}</span><span>{right}</span></div>\n",
        if apart { " apart" } else { "" },
        bars.iter().map(bar).collect::<String>()
    )
}

/// Parts side by side, as far as the window is wide enough.
pub(super) fn columns(parts: impl IntoIterator<Item = String>) -> String {
    let parts: String = (parts.into_iter().map(|part| format!("<div>{part}</div>"))).collect();
    format!("<div class=\"columns\">{parts}</div>\n")
}

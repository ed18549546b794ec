//! The page's building blocks. Each takes plain text, and escapes it.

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
    format!(
        "<p class=\"quiet\">{} <code>{}</code></p>\n",
        markup(text),
        markup(command)
    )
}

/// Names and values, as a list of the class `class`. Empty values are left out.
pub(super) fn pairs<N: AsRef<str>, V: AsRef<str>>(
    class: &str,
    pairs: impl IntoIterator<Item = (N, V)>,
) -> String {
    let (open, close) = if class == "tiles" {
        ("<div>", "</div>")
    } else {
        ("", "")
    };
    let given = pairs.into_iter().filter(|pair| !pair.1.as_ref().is_empty());
    let items = given.map(|(name, value)| {
        format!(
            "{open}<dt>{}</dt><dd>{}</dd>{close}",
            markup(name.as_ref()),
            markup(value.as_ref())
        )
    });
    format!("<dl class=\"{class}\">{}</dl>\n", items.collect::<String>())
}

/// A table from headings, each with whether its column holds numbers. It is empty without rows.
pub(super) fn table(
    columns: &[(&str, bool)],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let line = |tag: &str, cells: &[String]| {
        let cell = |(text, &(_, number)): (&String, &(&str, bool))| {
            format!(
                "<{tag}{}>{}</{tag}>",
                if number { " class=\"number\"" } else { "" },
                markup(text)
            )
        };
        format!(
            "<tr>{}</tr>\n",
            cells.iter().zip(columns).map(cell).collect::<String>()
        )
    };
    let body: String = rows.into_iter().map(|row| line("td", &row)).collect();
    if body.is_empty() {
        return body;
    }
    let headings: Vec<String> = columns.iter().map(|column| column.0.into()).collect();
    format!(
        "<div class=\"scroll\"><table>{}{body}</table></div>\n",
        line("th", &headings)
    )
}

pub(super) struct Bar {
    pub value: f64,
    /// Shown under the pointer.
    pub text: String,
    pub marked: bool,
}

/// Bars that rise from 0 to the highest, over the texts for the left end, the middle and the right end.
pub(super) fn bars(bars: &[Bar], apart: bool, [left, middle, right]: [&str; 3]) -> String {
    let highest = bars
        .iter()
        .map(|bar| bar.value)
        .fold(f64::MIN_POSITIVE, f64::max);
    let bar = |bar: &Bar| {
        let class = if bar.marked { "marked" } else { "kernel" };
        format!(
            "<i class=\"{class}\" style=\"height:{:.1}%\" title=\"{}\"></i>",
            100.0 * bar.value / highest,
            markup(&bar.text)
        )
    };
    let [left, middle, right] = [left, middle, right].map(markup);
    format!(
        "<div class=\"bars{}\" role=\"img\" aria-label=\"{middle}\">{}</div>\
         <div class=\"ends\"><span>{left}</span><span>{middle}</span><span>{right}</span></div>\n",
        if apart { " apart" } else { "" },
        bars.iter().map(bar).collect::<String>()
    )
}

/// Blocks side by side, as far as the window is wide enough.
pub(super) fn columns(blocks: impl IntoIterator<Item = String>) -> String {
    let blocks = blocks
        .into_iter()
        .map(|block| format!("<div>{block}</div>"));
    format!(
        "<div class=\"columns\">{}</div>\n",
        blocks.collect::<String>()
    )
}

//! Keeps users' text as text: in a terminal, markup, CSV and Markdown.

use std::fmt::Write;

/// `bytes` as text, with those that are not UTF-8 written as `\xNN`.
pub fn of_bytes(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

/// `text` with its control characters spelt out, so that a terminal does not act on them.
///
/// That includes the characters that reorder or break a line, and those that XML forbids.
pub fn printable(text: &str) -> String {
    let mut spelt = String::with_capacity(text.len());
    for c in text.chars() {
        let steers = matches!(
            c,
            '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}'
        );
        if c.is_control() || steers {
            spelt.extend(c.escape_default());
        } else {
            spelt.push(c);
        }
    }
    spelt
}

/// `text` for the content or a quoted attribute of an HTML or XML element.
pub fn markup(text: &str) -> String {
    const ENTITIES: [(char, &str); 5] = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&quot;"),
        ('\'', "&#39;"),
    ];
    ENTITIES.iter().fold(printable(text), |text, &(c, entity)| {
        text.replace(c, entity)
    })
}

/// `text` as one CSV field that no spreadsheet takes for a formula. It is not for numbers.
pub fn csv_field(text: &str) -> String {
    let mut field = printable(text);
    if field
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    {
        field.insert(0, '\'');
    }
    // Some locales split at semicolons, where a formula could begin.
    if field.contains([',', ';', '"']) || field.trim() != field {
        field = format!("\"{}\"", field.replace('"', "\"\""));
    }
    field
}

/// `text` for a line or a table cell of Markdown, where it makes no markup, link or mention.
pub fn markdown(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in printable(text).chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '!' => escaped.extend(['\\', c]),
            // Forges find mentions and references after unescaping; a word joiner hides them.
            '@' | '#' => escaped.extend(['\\', c, '\u{2060}']),
            _ => escaped.push(c),
        }
    }
    escaped
        .replace("://", ":\u{2060}//")
        .replace("www.", "www\u{2060}.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_printable_steers_a_terminal() {
        assert_eq!(
            printable("a\x1b[2J\u{9b}\n\u{202e}é核"),
            r"a\u{1b}[2J\u{9b}\n\u{202e}é核"
        );
    }

    #[test]
    fn markup_opens_no_tag_and_closes_no_attribute() {
        assert_eq!(
            markup("<a b=\"'\">&lt;\0"),
            r"&lt;a b=&quot;&#39;&quot;&gt;&amp;lt;\u{0}"
        );
    }

    #[test]
    fn no_csv_field_is_a_formula() {
        for (text, field) in [
            ("axpy", "axpy"),
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("\t=1", r"\t=1"),
            ("a;=1", "\"a;=1\""),
            ("-\"a\",b", "\"'-\"\"a\"\",b\""),
        ] {
            assert_eq!(csv_field(text), field);
        }
    }

    #[test]
    fn markdown_makes_no_cell_link_or_mention() {
        assert_eq!(markdown("a|b<i>[x](y)_\n"), r"a\|b&lt;i&gt;\[x\](y)\_\\n");
        assert!(!markdown("@all").contains("@all"));
        assert!(!markdown("https://example.org").contains("://"));
    }
}

//! Settings, and the forms that their values take, as people really type them.

/// Longer values are refused.
const MAX_BYTES: usize = 64 * 1024;
const ON: [&str; 6] = ["on", "true", "yes", "y", "t", "1"];
const OFF: [&str; 6] = ["off", "false", "no", "n", "f", "0"];

/// One environment variable.
#[derive(Debug, Clone, Copy)]
pub struct Setting {
    /// Its name.
    pub name: &'static str,
    /// What it takes.
    pub form: Form,
    /// The value when it is not given; empty for none.
    pub default: &'static str,
    /// What it does, in one line.
    pub help: &'static str,
}

/// Something wrong with, or worth knowing about, the settings.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    /// The code of its warning in the profile.
    pub code: &'static str,
    /// What is wrong, with the nearest valid choices.
    pub message: String,
    /// Whether `kroof run` refuses to start the program over it.
    pub fatal: bool,
}

/// What a setting takes.
#[derive(Debug, Clone, Copy)]
pub enum Form {
    /// `on` or `off`, or a word that means one of them.
    Flag,
    /// One of these words.
    Choice(&'static [&'static str]),
    /// A number within bounds.
    Number {
        /// The least.
        min: f64,
        /// The most.
        max: f64,
    },
    /// Whole numbers from 1 up, as `FROM-TO`, of which either may be missing; or one alone.
    Range,
    /// Items between commas, semicolons or spaces.
    List,
    /// A file or folder.
    Path,
    /// A regular expression, which may match any part of a label.
    Pattern,
    /// Any text.
    Text,
}

impl Form {
    /// What it takes, for messages and the reference.
    pub fn describe(&self) -> String {
        match self {
            Self::Flag => "on, off".into(),
            Self::Choice(words) => words.join(", "),
            Self::Number { min, max } => format!("a number from {min} to {max}"),
            Self::Range => "a range, such as 10-20".into(),
            Self::List => "a list".into(),
            Self::Path => "a path".into(),
            Self::Pattern => "a regular expression".into(),
            Self::Text => "text".into(),
        }
    }

    /// The clean form of `text`, or what is wrong with it.
    pub(super) fn clean(&self, text: &str) -> Result<String, String> {
        if text.len() > MAX_BYTES {
            return Err(format!(
                "the value is longer than the limit of {MAX_BYTES} bytes"
            ));
        }
        match *self {
            Self::Flag => choose(text, &["on", "off"]),
            Self::Choice(words) => choose(text, words),
            Self::Number { min, max } => match text.parse::<f64>() {
                Ok(number) if (min..=max).contains(&number) => Ok(number.to_string()),
                _ if text.contains(',') => Err(format!(
                    "it takes {}, written without a comma",
                    self.describe()
                )),
                _ => Err(format!("it takes {}", self.describe())),
            },
            Self::Range => match parse_range(text) {
                Some(range) if *range.start() == 0 => Err("calls are counted from 1".into()),
                Some(range) if range.is_empty() => Err("it ends before it begins".into()),
                Some(_) => Ok(text.into()),
                None => Err(format!("it takes {}", self.describe())),
            },
            Self::Pattern => compile_pattern(text).map(|_| text.into()),
            Self::Path => Ok(expand_home(text)),
            Self::List | Self::Text => Ok(text.into()),
        }
    }
}

fn choose(text: &str, words: &[&'static str]) -> Result<String, String> {
    let typed = text.to_ascii_lowercase();
    let meant = [ON, OFF]
        .into_iter()
        .find(|same| same.contains(&typed.as_str()))
        .map_or(typed.as_str(), |same| same[0]);
    if let Some(word) = words
        .iter()
        .find(|word| word.eq_ignore_ascii_case(meant) || word.eq_ignore_ascii_case(text))
    {
        return Ok((*word).into());
    }
    let guess = nearest(text, words.iter().copied())
        .first()
        .map(|word| format!("; did you mean {word}?"));
    Err(format!(
        "it takes one of {}{}",
        words.join(", "),
        guess.unwrap_or_default()
    ))
}

pub(super) fn parse_range(text: &str) -> Option<std::ops::RangeInclusive<u64>> {
    let mut ends = ["..", "-", "–", ":"]
        .into_iter()
        .filter_map(|mark| text.split_once(mark));
    let (from, to) = ends.next().unwrap_or((text, text));
    let number = |text: &str, missing| match text.trim() {
        "" => Some(missing),
        text => text.parse().ok(),
    };
    Some(number(from, 1)?..=number(to, u64::MAX)?)
}

/// A shell leaves `~` alone inside quotes.
fn expand_home(text: &str) -> String {
    match (text.strip_prefix("~/"), std::env::var("HOME")) {
        (Some(rest), Ok(home)) => format!("{home}/{rest}"),
        _ => text.into(),
    }
}

/// The regular expression in `pattern`, or what is wrong with it.
pub fn compile_pattern(pattern: &str) -> Result<regex_lite::Regex, String> {
    regex_lite::Regex::new(pattern)
        .map_err(|error| format!("it is not a regular expression ({error}); write .* for any text"))
}

/// `text` without the spaces, line ends, byte-order mark and pair of quotes around it.
pub(super) fn trim(text: &str) -> &str {
    let blank = |c: char| c.is_whitespace() || c == '\u{feff}';
    let text = text.trim_matches(blank);
    let unquoted = ['"', '\''].into_iter().find_map(|quote| {
        text.strip_prefix(quote)?
            .strip_suffix(quote)
            .filter(|inside| !inside.contains(quote))
    });
    unquoted.unwrap_or(text).trim_matches(blank)
}

/// The start of `text`, short enough for a message.
pub(super) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

/// The items between commas, semicolons, spaces and quotes, each once.
pub fn split_list(text: &str) -> Vec<&str> {
    let mut seen = std::collections::BTreeSet::new();
    let separator = |c: char| c.is_whitespace() || matches!(c, ',' | ';' | '"' | '\'');
    text.split(separator)
        .filter(|item| !item.is_empty() && seen.insert(*item))
        .collect()
}

/// Up to three of `valid` that `typed` may be a slip for, nearest first.
pub fn nearest<'a>(typed: &str, valid: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let typed = excerpt(typed).to_lowercase();
    let mut near: Vec<_> = valid
        .into_iter()
        .filter_map(|word| {
            let lower = word.to_lowercase();
            let distance = strsim::damerau_levenshtein(&typed, &lower);
            let close = distance <= (lower.len() / 3).clamp(1, 4)
                || (typed.len() >= 3 && lower.contains(&typed));
            close.then_some((distance, word))
        })
        .collect();
    near.sort();
    near.dedup();
    near.into_iter().take(3).map(|entry| entry.1).collect()
}

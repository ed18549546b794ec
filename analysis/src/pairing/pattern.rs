//! What is left of a label without the parts that an edit changes in passing.

use std::sync::LazyLock;

use kroof_core::names;
use regex_lite::{Captures, Regex};

const SOURCE_FILE: &str =
    r"[\w+-]+\.(?:[ch](?:c|h|pp|xx|\+\+)?|cuh?|hip|inl|[it]pp|[fF](?:90|95|03|08)?|py)";

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// The folder of a source file, which differs between two checkouts.
static FOLDER: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"[\w.+~/-]*/({SOURCE_FILE}\b)")));
/// `hydro.cpp:120`, `hydro.cpp(120)`, `line 120`, `fluxes:120`, `fluxes_L120`; with any column after it.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    let lead = format!(r"{SOURCE_FILE}[ :(\[,#@_-]+L?|(?:\b|_)[Ll]ine[ :=_]*");
    regex(&format!(
        r"(?:{lead})(\d+)(?::(\d+))?|(?:[A-Za-z_)](?:::?|@)|(?:\b|_)L)(\d\d+)\b"
    ))
});
/// A lambda's number, as the demangler, Clang and nvcc write it.
static LAMBDA: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"\)#(\d+)\}|::\$_(\d+)|&[^&]*, (?:\(unsigned int\))?(\d+)[uU]? ?>, void")
});
/// A precision, as a word anywhere.
static PRECISION: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(^|[^A-Za-z0-9])(?:long double|double|float|(?:fp|FP|f|float|Float)(?:16|32|64))($|[^A-Za-z0-9])",
    )
});
/// What one `using` line chooses, as a whole argument in brackets.
static ARGUMENT: LazyLock<Regex> = LazyLock::new(|| {
    let integer = r"(?:(?:unsigned|long|int) ?)+|(?:std::)?(?:size_t|u?int\d+_t)";
    let of_kokkos = r"Serial|OpenMP|Threads|Cuda|HIP|SYCL|HPX|[A-Z]\w*Space|Layout[A-Z]\w*";
    regex(&format!(
        r"^(?:{integer}|(?:Kokkos::(?:Experimental::)?)?(?:{of_kokkos}))$"
    ))
});

/// A default argument of a standard template, which GCC prints for some types and not for others.
static DEFAULT_ARGUMENT: LazyLock<Regex> = LazyLock::new(|| {
    let name = "allocator|char_traits|default_delete|equal_to|hash|less";
    let nested = (0..3).fold(String::from("[^<>]*"), |inner, _| {
        format!("(?:[^<>]|<{inner}>)*")
    });
    regex(&format!(", ?std::(?:{name})<{nested}>"))
});

static FILE: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"{SOURCE_FILE}\b")));

/// A label, apart from where its code stands.
#[derive(Debug, Clone)]
pub(super) struct Pattern {
    /// The label without its folders, lines and lambdas' numbers.
    pub text: String,
    /// Those numbers.
    pub position: Vec<u64>,
    /// Whether one is a line. The others only count lambdas, and say nothing of the code.
    pub has_line: bool,
}

impl Pattern {
    /// Whether it names a source file. In `step:120` the number may be no line at all.
    pub fn has_file(&self) -> bool {
        FILE.is_match(&self.text)
    }

    pub fn of(label: &str) -> Self {
        let (shared, ordinal) = names::split_ordinal(label);
        let mut position = Vec::new();
        let full = names::demangled(shared);
        let text = take_numbers(&FOLDER.replace_all(&full, "$1"), &LINE, &mut position);
        let has_line = !position.is_empty();
        let text = take_numbers(&text, &LAMBDA, &mut position);
        position.push(ordinal.unwrap_or(1).into());
        Self {
            text,
            position,
            has_line,
        }
    }
}

/// `text` without what the groups of `regex` match, which is added to `numbers`.
fn take_numbers(text: &str, regex: &Regex, numbers: &mut Vec<u64>) -> String {
    let (mut rest, mut from) = (String::new(), 0);
    for found in regex.captures_iter(text) {
        for number in found.iter().skip(1).flatten() {
            numbers.push(number.as_str().parse().unwrap_or(u64::MAX));
            rest.extend([&text[from..number.start()], "\0"]);
            from = number.end();
        }
    }
    rest + &text[from..]
}

/// `text` without its precisions, index types, spaces, layouts and the numbers among a template's arguments.
pub(super) fn without_types(text: &str) -> String {
    const DELIMITERS: [char; 9] = ['<', '>', '(', ')', '[', ']', ',', '*', '&'];
    let text = DEFAULT_ARGUMENT.replace_all(text, "");
    let (mut rest, mut templates) = (String::new(), 0_usize);
    for (place, piece) in text.split_inclusive(DELIMITERS).enumerate() {
        let content = piece.strip_suffix(DELIMITERS).unwrap_or(piece);
        let (argument, delimiter) = (content.trim(), &piece[content.len()..]);
        let is_enclosed = place > 0 && !delimiter.is_empty();
        let is_constant =
            templates > 0 && argument.trim_end_matches(['u', 'l']).parse::<u64>().is_ok();
        if is_enclosed && (is_constant || ARGUMENT.is_match(argument)) {
            rest.push('\0');
        } else {
            rest +=
                &PRECISION.replace_all(argument, |it: &Captures| format!("{}\0{}", &it[1], &it[2]));
        }
        rest += delimiter;
        templates = (templates + usize::from(delimiter == "<"))
            .saturating_sub(usize::from(delimiter == ">"));
    }
    rest
}

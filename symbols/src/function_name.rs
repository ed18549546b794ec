//! A function's name as a person would say it: with its scopes, and without arguments of any kind.

use cpp_demangle::{DemangleOptions, Symbol};

/// A name that cannot be demangled is cut to this many characters.
const LONGEST: usize = 120;

pub fn of(symbol: &str) -> String {
    let name = match symbol.starts_with("_Z") {
        // What follows a dot marks a copy, such as the body of a parallel region.
        true => demangle(symbol.split('.').next().unwrap_or(symbol)),
        false => None,
    };
    let name = without_arguments(name.as_deref().unwrap_or(symbol));
    let name = name.replace("(anonymous namespace)::", "");
    // A lambda is known by the function that it is in.
    let name = match name.split_once("::{lambda").or(name.split_once("::$_")) {
        Some((outer, _)) => format!("{outer}::lambda"),
        None => name,
    };
    name.chars().take(LONGEST).collect()
}

fn demangle(symbol: &str) -> Option<String> {
    let options = DemangleOptions::new().no_return_type().no_params();
    let symbol = Symbol::new(symbol).ok()?;
    symbol.demangle_with_options(&options).ok()
}

fn without_arguments(name: &str) -> String {
    let (mut kept, mut depth, mut rest) = (String::new(), 0_usize, name);
    while let Some(first) = rest.chars().next() {
        let whole = length_of_whole_name(rest);
        let (part, after) = rest.split_at(whole.unwrap_or(first.len_utf8()));
        match part {
            "<" | "(" | "[" => depth += 1,
            ">" | ")" | "]" => depth = depth.saturating_sub(1),
            _ if depth == 0 => kept += part,
            _ => {}
        }
        rest = after;
    }
    kept.replace(" const::", "::").trim_end().to_owned()
}

/// The length of a name at the start of `text` whose brackets enclose no arguments.
fn length_of_whole_name(text: &str) -> Option<usize> {
    let whole = [
        "(anonymous namespace)",
        "operator()",
        "operator[]",
        "operator<=>",
        "operator<<",
        "operator>>",
        "operator->",
        "operator<",
        "operator>",
    ];
    (whole.into_iter().find(|name| text.starts_with(name))).map(str::len)
}

#[cfg(test)]
mod tests {
    use super::of;

    #[test]
    fn names_keep_their_scopes_and_lose_their_arguments() {
        for (symbol, name) in [
            ("pow", "pow"),
            ("_Znwm", "operator new"),
            ("_ZN4heat4fluxIdEEvPT_i._omp_fn.0", "heat::flux"),
            ("_ZZ4mainENKUliE0_clEi", "main::lambda"),
            ("_ZZN12_GLOBAL__N_15solveEiENK3$_0clEl", "solve::lambda"),
            ("_ZNK4GridIfLi3EEclEii", "Grid::operator()"),
            ("_ZNK4GridIfLi3EEltERKS0_", "Grid::operator<"),
            ("operator()<int, long>", "operator()"),
        ] {
            assert_eq!(of(symbol), name);
        }
    }
}

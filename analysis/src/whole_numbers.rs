//! JSON has one kind of number, so a program that rewrites a profile may spell 1000 as `1000.0` or `1e3`.

/// 2^64, which is what the largest count becomes in a double.
const LARGEST: f64 = u64::MAX as f64;

/// `json` with each whole number that fits 64 bits spelt as an integer. Lines stay as they are.
pub(crate) fn as_integers(json: &str) -> String {
    let (mut text, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(start) = rest.find(|c: char| c == '"' || c == '-' || c.is_ascii_digit()) {
        text += &rest[..start];
        rest = &rest[start..];
        let token;
        (token, rest) = rest.split_at(token_length(rest));
        match integer(token) {
            Some(integer) => {
                text += &integer;
                // So that an error names the column that it has in the file.
                text.extend((integer.len()..token.len()).map(|_| ' '));
            }
            None => text += token,
        }
    }
    text + rest
}

/// The length of the string or number with which `json` begins.
fn token_length(json: &str) -> usize {
    let mut is_escaped = true;
    let closes = |byte| {
        let closes = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        closes
    };
    let end = match json.starts_with('"') {
        true => json.bytes().position(closes).map(|quote| quote + 1),
        false => json.find(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c)),
    };
    end.unwrap_or(json.len())
}

fn integer(token: &str) -> Option<String> {
    // Digits that were never a double are kept exactly.
    let digits = match token.split_once('.') {
        Some((digits, zeros)) if zeros.bytes().all(|byte| byte == b'0') => digits,
        _ => token,
    };
    if let Ok(exact) = digits.parse::<u64>() {
        return Some(exact.to_string());
    }
    match token.parse::<f64>().ok().filter(|it| it.fract() == 0.0)? {
        value if (0.0..=LARGEST).contains(&value) => Some((value as u64).to_string()),
        value if (-LARGEST / 2.0..0.0).contains(&value) => Some((value as i64).to_string()),
        _ => None,
    }
}

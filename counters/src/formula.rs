//! Arithmetic over event counts: the formulas of event groups and of PAPI's presets.

/// The longest formula, in tokens. It bounds the depth of every recursion below.
const MAX_TOKENS: usize = 256;

/// An expression whose variables are events, by their index in a source.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Formula {
    Number(f64),
    Event(usize),
    Apply(Operator, Box<Formula>, Box<Formula>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Operator {
    fn parse(token: &str) -> Option<Self> {
        match token {
            "+" => Some(Self::Add),
            "-" => Some(Self::Subtract),
            "*" => Some(Self::Multiply),
            "/" => Some(Self::Divide),
            _ => None,
        }
    }

    fn precedence(self) -> u8 {
        match self {
            Self::Add | Self::Subtract => 1,
            Self::Multiply | Self::Divide => 2,
        }
    }

    pub fn apply(self, left: Formula, right: Formula) -> Formula {
        Formula::Apply(self, Box::new(left), Box::new(right))
    }
}

impl Formula {
    /// Parses `2 * (a + b)`. A variable becomes `Event(i)`, where `i` is its place in `names`.
    pub fn parse(text: &str, names: &[&str]) -> Result<Self, String> {
        let spaced = text.chars().fold(String::new(), |mut spaced, c| {
            match c {
                '+' | '-' | '*' | '/' | '(' | ')' => spaced.extend([' ', c, ' ']),
                _ => spaced.push(c),
            }
            spaced
        });
        let mut tokens: Vec<&str> = spaced.split_whitespace().rev().collect();
        if tokens.len() > MAX_TOKENS {
            return Err(format!("it has over {MAX_TOKENS} terms and operators"));
        }
        let formula = expression(&mut tokens, names, 1)?;
        match tokens.pop() {
            None => Ok(formula),
            Some(extra) => Err(format!("an operator is missing before `{extra}`")),
        }
    }

    /// Parses PAPI's reverse Polish form, `N0|N1|2|*|+|`.
    pub fn parse_postfix(text: &str, events: usize) -> Option<Self> {
        let mut stack = Vec::new();
        for token in text.split('|').map(str::trim).filter(|t| !t.is_empty()) {
            let term = if let Some(operator) = Operator::parse(token) {
                let right = stack.pop()?;
                operator.apply(stack.pop()?, right)
            } else if let Some(index) = token.strip_prefix('N') {
                Self::Event(index.parse().ok().filter(|&i| i < events)?)
            } else {
                Self::Number(token.parse().ok()?)
            };
            stack.push(term);
        }
        stack.pop().filter(|_| stack.is_empty())
    }

    /// Replaces each event by a formula.
    pub fn substitute<E>(
        &self,
        with: &mut impl FnMut(usize) -> Result<Self, E>,
    ) -> Result<Self, E> {
        match self {
            Self::Number(_) => Ok(self.clone()),
            Self::Event(event) => with(*event),
            Self::Apply(operator, left, right) => {
                Ok(operator.apply(left.substitute(with)?, right.substitute(with)?))
            }
        }
    }

    /// The events that it uses, once each, from left to right.
    pub fn events(&self) -> Vec<usize> {
        match self {
            Self::Number(_) => Vec::new(),
            Self::Event(event) => vec![*event],
            Self::Apply(_, left, right) => {
                let mut events = left.events();
                let mut more = right.events();
                more.retain(|event| !events.contains(event));
                events.append(&mut more);
                events
            }
        }
    }

    /// Whether it divides by a count, so that its values cannot be summed.
    pub fn is_ratio(&self) -> bool {
        match self {
            Self::Apply(Operator::Divide, _, right) if !right.events().is_empty() => true,
            Self::Apply(_, left, right) => left.is_ratio() || right.is_ratio(),
            _ => false,
        }
    }

    /// Its value, or `None` where a count is missing or a divisor is zero.
    pub fn evaluate(&self, count: &impl Fn(usize) -> Option<f64>) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Event(event) => count(*event),
            Self::Apply(operator, left, right) => {
                let (left, right) = (left.evaluate(count)?, right.evaluate(count)?);
                let value = match operator {
                    Operator::Add => left + right,
                    Operator::Subtract => left - right,
                    Operator::Multiply => left * right,
                    Operator::Divide => left / right,
                };
                value.is_finite().then_some(value)
            }
        }
    }
}

/// Takes from the end of `tokens` an expression whose operators bind at least as `tightly`.
fn expression(tokens: &mut Vec<&str>, names: &[&str], tightly: u8) -> Result<Formula, String> {
    let mut left = operand(tokens, names)?;
    while let Some(operator) = tokens.last().and_then(|token| Operator::parse(token))
        && operator.precedence() >= tightly
    {
        tokens.pop();
        left = operator.apply(left, expression(tokens, names, operator.precedence() + 1)?);
    }
    Ok(left)
}

fn operand(tokens: &mut Vec<&str>, names: &[&str]) -> Result<Formula, String> {
    let token = tokens.pop().ok_or("it ends where a term should be")?;
    if token == "(" {
        let inner = expression(tokens, names, 1)?;
        return match tokens.pop() {
            Some(")") => Ok(inner),
            _ => Err("a `)` is missing".into()),
        };
    }
    if let Some(index) = names.iter().position(|n| n.eq_ignore_ascii_case(token)) {
        return Ok(Formula::Event(index));
    }
    match token.parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(Formula::Number(number)),
        _ => Err(format!(
            "`{token}` is no number and none of its events ({})",
            names.join(", ")
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(formula: &Formula) -> Option<f64> {
        formula.evaluate(&|event| [Some(6.0), Some(3.0), Some(0.0), None][event])
    }

    fn parse(text: &str) -> Result<Formula, String> {
        Formula::parse(text, &["a", "b", "zero", "missing"])
    }

    #[test]
    fn follows_precedence_and_runs_from_the_left() {
        for (text, expected) in [
            ("a+2*b", 12.0),
            ("(a - b - 1) * 256", 512.0),
            ("A / b / 4", 0.5),
        ] {
            assert_eq!(value(&parse(text).unwrap()), Some(expected), "{text}");
        }
    }

    #[test]
    fn has_no_value_without_a_count_or_a_divisor() {
        assert_eq!(value(&parse("a + missing").unwrap()), None);
        assert_eq!(value(&parse("a / zero").unwrap()), None);
    }

    #[test]
    fn only_division_by_a_count_makes_a_ratio() {
        assert!(parse("100 * a / (a + b)").unwrap().is_ratio());
        assert!(!parse("a / 2 + b").unwrap().is_ratio());
    }

    #[test]
    fn names_what_is_wrong() {
        let deep = "(".repeat(100_000);
        for (text, cause) in [
            ("a +", "ends"),
            ("(a", "`)`"),
            ("a b", "operator"),
            ("c", "`c`"),
            (&deep, "over"),
        ] {
            assert!(parse(text).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn reads_postfix() {
        let formula = Formula::parse_postfix("N0|512|128|/|*|N1|-|", 2).unwrap();
        assert_eq!(value(&formula), Some(21.0));
        for bad in ["N0|+|", "N2|", "N0|#|*|", "N0|N1|"] {
            assert_eq!(Formula::parse_postfix(bad, 2), None, "{bad}");
        }
    }
}

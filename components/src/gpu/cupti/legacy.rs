//! The metric names of nvprof and timemory, which CUPTI no longer takes.

/// Each name and its formula.
pub fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("legacy.txt")
        .lines()
        .filter_map(|line| line.split_once(" = "))
}

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    all().map(|entry| entry.0)
}

pub fn formula(name: &str) -> Option<&'static str> {
    all().find(|entry| entry.0 == name).map(|entry| entry.1)
}

#[cfg(test)]
mod tests {
    use super::super::quantity::Quantity;
    use super::*;

    #[test]
    fn every_formula_parses_and_efficiencies_are_never_summed() {
        for (name, formula) in
            all().flat_map(|(name, all)| all.split(" | ").map(move |it| (name, it)))
        {
            let quantity = Quantity::new(name, formula);
            assert_eq!(quantity.formula(), formula);
            assert!(
                !(name.ends_with("_efficiency") && quantity.is_sum()),
                "{name}"
            );
        }
        assert_eq!(
            names().filter(|name| name.ends_with("_efficiency")).count(),
            10
        );
    }
}

//! Numbers as people read them: three digits and a unit.

use jiff::Timestamp;

/// What a table shows for a value that was not measured.
pub const NOT_MEASURED: &str = "-";

/// `value` to three significant digits, or whole if it has more.
pub fn significant(value: f64) -> String {
    match value.abs() {
        size if !size.is_finite() => NOT_MEASURED.into(),
        0.0 => "0".into(),
        size if !(1e-4..1e9).contains(&size) => format!("{value:.2e}"),
        size => {
            let decimals = 2 - (size * 1.0005).log10().floor() as i32;
            format!("{value:.*}", decimals.max(0) as usize)
        }
    }
}

fn scaled(value: f64, step: f64, units: &[&str]) -> String {
    let steps = (1..units.len())
        .take_while(|&steps| value.abs() >= 0.9995 * step.powi(steps as i32))
        .count();
    format!(
        "{}{}",
        significant(value / step.powi(steps as i32)),
        units[steps]
    )
}

/// Such as `1.25 ms`.
pub fn seconds(seconds: f64) -> String {
    if seconds == 0.0 {
        "0 s".into()
    } else {
        scaled(seconds * 1e9, 1e3, &[" ns", " µs", " ms", " s"])
    }
}

/// Such as `1.25 MB`, in powers of 1000.
pub fn bytes(bytes: f64) -> String {
    if bytes.abs() < 1e3 {
        format!("{bytes:.0} B")
    } else {
        scaled(bytes, 1e3, &[" B", " kB", " MB", " GB", " TB", " PB"])
    }
}

/// Such as `12.5 GB/s`.
pub fn bandwidth(bytes_per_second: f64) -> String {
    format!("{} GB/s", significant(bytes_per_second / 1e9))
}

/// A count: in full below ten million, else such as `12.5 G`.
pub fn count(count: f64) -> String {
    match count.abs() {
        size if size >= 1e7 => scaled(count, 1e3, &["", " k", " M", " G", " T", " P"]),
        _ if count.fract() == 0.0 => format!("{count}"),
        _ => significant(count),
    }
}

/// Such as `1 rank` or `4 ranks`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A share from 0 to 1, such as `12.5%`.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if !percent.is_finite() => NOT_MEASURED.into(),
        percent if percent > 0.0 && percent < 0.05 => "<0.1%".into(),
        percent if percent.abs() >= 999.5 => format!("{}%", significant(percent)),
        percent => format!("{:.1}%", percent + 0.0),
    }
}

/// One amount over another, such as `1.25x`.
pub fn ratio(ratio: f64) -> String {
    format!("{}x", significant(ratio))
}

/// The extents of a GPU grid or block, such as `128x1x1`.
pub fn shape([x, y, z]: [u32; 3]) -> String {
    format!("{x}x{y}x{z}")
}

/// `figure`, with the mark of an estimate if it is one.
pub fn about(is_estimate: bool, figure: String) -> String {
    if is_estimate {
        format!("~{figure}")
    } else {
        figure
    }
}

/// A value of the metric called `name`, in its `unit` or in the one that its name implies.
pub fn of_metric(name: &str, unit: Option<&str>, value: f64) -> String {
    let clocks = [
        "wall", "cpu", "gpu", "native", "tool", "left_out", "user", "system",
    ];
    match (unit, name.strip_suffix("_time")) {
        (Some("%"), _) => count(value) + "%",
        (Some(unit), _) => format!("{} {unit}", count(value)),
        (_, Some(clock)) if clocks.contains(&clock) => seconds(value),
        _ if name.ends_with("_bytes") => bytes(value),
        _ => count(value),
    }
}

/// Seconds since 1970, such as `2031-05-17 08:30:00 UTC`.
pub fn date(seconds: f64) -> String {
    Timestamp::from_second(seconds as i64).map_or(NOT_MEASURED.into(), |time| {
        time.strftime("%F %T UTC").to_string()
    })
}

/// Ranks in rising order, such as `rank 3` or `ranks 0-7, 12`.
pub fn ranks(ranks: &[u32]) -> String {
    const MOST_RANGES: usize = 20;
    let mut ranges = ranks.chunk_by(|a, b| a.checked_add(1) == Some(*b));
    let spell = |range: &[u32]| match range {
        [first, _, .., last] => format!("{first}-{last}"),
        _ => range
            .iter()
            .map(u32::to_string)
            .collect::<Vec<_>>()
            .join(", "),
    };
    let list = ranges
        .by_ref()
        .take(MOST_RANGES)
        .map(spell)
        .collect::<Vec<_>>()
        .join(", ");
    match (ranks.len(), ranges.map(<[u32]>::len).sum::<usize>()) {
        (1, _) => format!("rank {list}"),
        (_, 0) => format!("ranks {list}"),
        (_, more) => format!("ranks {list} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_digit_and_unit() {
        assert_eq!(
            [0.0, 1.234e-7, 0.000_999_6, 0.099_96, 4321.0].map(seconds),
            ["0 s", "123 ns", "1.00 ms", "100 ms", "4321 s"]
        );
        assert_eq!([8.0, 1500.0, 8e9].map(bytes), ["8 B", "1.50 kB", "8.00 GB"]);
        assert_eq!(
            [0.25, 9_999_999.0, 2.5e10].map(count),
            ["0.250", "9999999", "25.0 G"]
        );
        assert_eq!(
            [-0.0, 1e-5, 0.125, f64::NAN].map(percent),
            ["0.0%", "<0.1%", "12.5%", "-"]
        );
    }

    #[test]
    fn dates_are_in_utc() {
        // From `date -u -d @951827696`.
        assert_eq!(date(951_827_696.5), "2000-02-29 12:34:56 UTC");
        assert_eq!(date(1e300), NOT_MEASURED);
    }

    #[test]
    fn ranks_are_named_in_ranges() {
        assert_eq!(ranks(&[3]), "rank 3");
        assert_eq!(ranks(&[0, 1, 2, 5, 6, 9]), "ranks 0-2, 5, 6, 9");
        assert!(
            ranks(&(0..50).map(|rank| 2 * rank).collect::<Vec<_>>()).ends_with("38 and 30 more")
        );
    }
}

//! Which CPU this is, in the form that event groups match on.

use std::fs::File;
use std::io::{BufRead, BufReader};

/// This CPU's identifier: `GenuineIntel-6-8F` (vendor, decimal family, hexadecimal model) on x86,
/// and `Arm-41-D4F` (implementer, part) on Arm.
pub fn cpu_id() -> String {
    // Only the first processor is read: the whole file is slow to make on a large node.
    let first = File::open("/proc/cpuinfo").map(|file| {
        let lines = BufReader::new(file).lines().map_while(Result::ok);
        lines
            .take_while(|line| !line.is_empty())
            .collect::<Vec<_>>()
            .join("\n")
    });
    first
        .ok()
        .and_then(|text| identify(&text))
        .unwrap_or_else(|| "unknown".into())
}

fn identify(cpuinfo: &str) -> Option<String> {
    let field = |key: &str| {
        let mut fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
        fields
            .find(|(name, _)| name.trim() == key)
            .map(|(_, value)| value.trim())
    };
    if let Some(vendor) = field("vendor_id") {
        let model: u32 = field("model")?.parse().ok()?;
        return Some(format!("{vendor}-{}-{model:02X}", field("cpu family")?));
    }
    let hex = |key| Some(field(key)?.trim_start_matches("0x").to_uppercase());
    Some(format!(
        "Arm-{}-{}",
        hex("CPU implementer")?,
        hex("CPU part")?
    ))
}

/// Whether `id` matches `pattern`, in which `?` is any character and a final `*` is any ending.
pub(crate) fn matches(pattern: &str, id: &str) -> bool {
    let pattern = pattern.trim();
    let (start, open) = pattern
        .strip_suffix('*')
        .map_or((pattern, false), |start| (start, true));
    let same = |(p, c): (u8, u8)| p == b'?' || p.eq_ignore_ascii_case(&c);
    (id.len() == start.len() || open && id.len() > start.len())
        && start.bytes().zip(id.bytes()).all(same)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifies_x86_and_arm() {
        let intel =
            "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel name\t: Xeon\nmodel\t\t: 143";
        assert_eq!(identify(intel).unwrap(), "GenuineIntel-6-8F");
        let grace = "processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd4f";
        assert_eq!(identify(grace).unwrap(), "Arm-41-D4F");
    }

    #[test]
    fn matches_wildcards_in_any_case() {
        assert!(matches("authenticamd-25-*", "AuthenticAMD-25-01"));
        assert!(matches("AuthenticAMD-23-3?", "AuthenticAMD-23-31"));
        assert!(!matches("GenuineIntel-6-5", "GenuineIntel-6-55"));
        assert!(!matches("AuthenticAMD-25-*", "AuthenticAMD-26-02"));
    }
}

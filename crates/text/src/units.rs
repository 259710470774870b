//! Numbers for people.

/// A size such as `512 B` or `1.50 MiB`.
pub fn bytes(count: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match count.max(1).ilog2() / 10 {
        0 => format!("{count} B"),
        unit => format!("{:.2} {}", count as f64 / 1024f64.powi(unit as i32), UNITS[unit as usize]),
    }
}

/// A duration to three digits, such as `950 ns`, `1.25 ms` or `4321 s`.
pub fn duration(ns: u64) -> String {
    match ns {
        ..1000 => format!("{ns} ns"),
        _ => scaled(ns as f64 / 1e3, &["µs", "ms", "s"], ""),
    }
}

/// A rate to three digits, such as `12.5 GB/s` for the unit `B`.
pub fn rate(per_second: f64, unit: &str) -> String {
    scaled(per_second, &["", "k", "M", "G", "T", "P"], &format!("{unit}/s"))
}

/// A physical quantity to three digits, such as `1.25 kJ` for the unit `J`.
pub fn measure(value: f64, unit: &str) -> String {
    scaled(value, &["", "k", "M", "G", "T"], unit)
}

/// A count such as `1,234,567`.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// A count and its noun, such as `1 buffer` or `2 processes`.
pub fn counted(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') || noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(number))
}

/// A share such as `12.5%`, from 0.125.
pub fn percent(share: f64) -> String {
    if share.is_finite() { format!("{:.1}%", share * 100.0) } else { "-".into() }
}

fn scaled(mut value: f64, prefixes: &[&str], unit: &str) -> String {
    let mut prefix = 0;
    while value >= 999.5 && prefix + 1 < prefixes.len() {
        (value, prefix) = (value / 1000.0, prefix + 1);
    }
    let decimals = usize::from(value < 9.995) + usize::from(value < 99.95);
    format!("{value:.decimals$} {}{unit}", prefixes[prefix])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_adds_a_digit() {
        let shown = [999, 1000, 9996, 99_960, 999_600, 4_321_000_000_000].map(duration);
        assert_eq!(shown, ["999 ns", "1.00 µs", "10.0 µs", "100 µs", "1.00 ms", "4321 s"]);
        assert_eq!(rate(1.25e10, "B"), "12.5 GB/s");
    }

    #[test]
    fn sizes_take_the_largest_unit() {
        assert_eq!([bytes(0), bytes(1023), bytes(3 << 19)], ["0 B", "1023 B", "1.50 MiB"]);
    }

    #[test]
    fn counts_are_grouped_and_nouns_agree() {
        assert_eq!(counted(1_002_030, "launch"), "1,002,030 launches");
        assert_eq!([counted(1, "process"), counted(0, "call")], ["1 process", "0 calls"]);
    }
}

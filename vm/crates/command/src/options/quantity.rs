//! Parses counts, sizes and durations as people write them.

use std::time::Duration;

/// A whole number, decimal or after `0x` hexadecimal, whose digits may be grouped by underscores.
pub fn count(text: &str) -> Result<u64, String> {
    let digits = text.replace('_', "");
    let number = digits.strip_prefix("0x").map_or(digits.parse(), |digits| u64::from_str_radix(digits, 16));
    number.map_err(|_| format!("expected a whole number from 0 to {}", u64::MAX))
}

/// A number of bytes. `KB`, `MB` and `GB` are powers of 1000; `KiB` and `K`, and so on, are powers of 1024.
pub fn size(text: &str) -> Result<usize, String> {
    let expected = || "expected a size such as 65536, 512KiB or 1.5GiB".to_owned();
    if text.starts_with("0x") {
        return count(text).ok().and_then(|bytes| bytes.try_into().ok()).ok_or_else(expected);
    }
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit: u64 = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => 1,
        "k" | "kib" => 1 << 10,
        "m" | "mib" => 1 << 20,
        "g" | "gib" => 1 << 30,
        "t" | "tib" => 1 << 40,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "tb" => 1_000_000_000_000,
        _ => return Err(expected()),
    };
    let (whole, fraction) = number.trim().split_once('.').unwrap_or((number.trim(), ""));
    let digits = count(&format!("{whole}{fraction}")).map_err(|_| expected())?;
    let scale =
        10u128.checked_pow(fraction.len() as u32).filter(|&scale| scale == 1 || unit > 1).ok_or_else(expected)?;
    (u128::from(digits) * u128::from(unit) / scale).try_into().map_err(|_| "the size is too large".to_owned())
}

/// A duration with its unit, or a plain number of seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    (seconds.or_else(|| humantime::parse_duration(&text.replace('μ', "u")).ok()))
        .ok_or_else(|| "expected a duration such as 500ms, 2s or 1h".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_binary_and_decimal_units() {
        let sizes = ["65_536", "64MiB", "64 m", "1.5KiB", "2kB", "0x1_0b"].map(|text| size(text).unwrap());
        assert_eq!(sizes, [65536, 64 << 20, 64 << 20, 1536, 2000, 0x10b]);
    }

    #[test]
    fn what_is_not_a_size_is_refused() {
        for text in ["", "MiB", "-1", "1.5", "64 pages", "1e9", "99999999999TiB"] {
            assert!(size(text).is_err(), "{text:?}");
        }
    }

    #[test]
    fn a_duration_without_a_unit_is_in_seconds() {
        let milliseconds = ["2", "0.25", "500ms", "1m 30s"].map(|text| duration(text).unwrap().as_millis());
        assert_eq!(milliseconds, [2000, 250, 500, 90_000]);
        assert!(duration("-1").is_err() && duration("soon").is_err());
    }
}

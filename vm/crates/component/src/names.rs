//! Finds an interface by its name, in a compatible version if the same one is not there.

use indexmap::IndexMap;
use semver::Version;

/// Of several compatible versions it takes the latest.
pub fn find<'a, V>(items: &'a IndexMap<Box<str>, V>, name: &str) -> Option<&'a V> {
    items.get(name).or_else(|| {
        let (prefix, wanted) = name.split_at(name.find('@')? + 1);
        let wanted = track(&Version::parse(wanted).ok()?)?;
        let versions =
            items.iter().filter_map(|(name, item)| Some((Version::parse(name.strip_prefix(prefix)?).ok()?, item)));
        let compatible = versions.filter(|(version, _)| track(version) == Some(wanted));
        compatible.max_by(|(left, _), (right, _)| left.cmp(right)).map(|(_, item)| item)
    })
}

/// What compatible versions have in common. A pre-release, and 0.0.x, is compatible with no other.
fn track(version: &Version) -> Option<(u64, u64)> {
    match (version.major, version.minor) {
        _ if !version.pre.is_empty() => None,
        (0, 0) => None,
        (0, minor) => Some((0, minor)),
        (major, _) => Some((major, 0)),
    }
}

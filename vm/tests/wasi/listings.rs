//! Listings give each entry once, whatever happens to the directory and however many are open.

use std::fs;
use std::path::Path;

use mimeo::wasi::{FsPerms, WasiCtxBuilder};
use tempfile::tempdir;

use crate::guest::*;

/// Makes files whose names differ in length, and gives the listing in order of name.
fn populate(directory: &Path, count: usize) -> Vec<String> {
    let names = (0..count).map(|number| format!("{number:05}{}", "x".repeat(250 - number % 7 * 30)));
    let names = names.inspect(|name| fs::write(directory.join(name), "").unwrap());
    [".".into(), "..".into()].into_iter().chain(names).collect()
}

/// A guest that holds so many listings of its grant that the next gets the smallest window.
fn guest_with_no_room_for_listings(directory: &Path, deterministic: bool) -> Guest {
    let mut grants = WasiCtxBuilder::new();
    let mut guest =
        Guest::new(grants.deterministic(deterministic).preopened_dir(directory, ".", FsPerms::ReadWrite).unwrap());
    for _ in 0..150 {
        let fd = guest.open(ROOT, ".", DIRECTORY, 0).unwrap();
        guest.entries(fd, 0, 100).unwrap();
    }
    guest
}

/// Lists from `cookie` to the end, in small pieces.
fn list_from(guest: &mut Guest, mut cookie: u64, mut visit: impl FnMut(&mut Guest, &str)) -> Vec<String> {
    let mut names = Vec::new();
    loop {
        let entries = guest.entries(ROOT, cookie, 4096).unwrap();
        if entries.is_empty() {
            return names;
        }
        for (name, next) in entries {
            visit(guest, &name);
            names.push(name);
            cookie = next;
        }
    }
}

#[test]
fn removing_each_entry_as_it_is_listed_empties_a_directory() {
    for deterministic in [false, true] {
        let directory = tempdir().unwrap();
        let expected = populate(directory.path(), 1500);
        let mut guest = guest_with_no_room_for_listings(directory.path(), deterministic);
        let mut names = list_from(&mut guest, 0, |guest, name| {
            if name.ends_with('x') {
                fs::remove_file(directory.path().join(name)).unwrap();
            }
            if name[..name.len().min(5)].ends_with("00") {
                let other = guest.open(ROOT, ".", DIRECTORY, 0).unwrap();
                guest.list(other);
            }
        });
        if !deterministic {
            names.sort();
        }
        assert!(names == expected);
    }
}

#[test]
fn a_cookie_behind_the_window_works_until_the_directory_changes() {
    for deterministic in [false, true] {
        let directory = tempdir().unwrap();
        populate(directory.path(), 1500);
        let mut guest = guest_with_no_room_for_listings(directory.path(), deterministic);
        let names = list_from(&mut guest, 0, |_, _| ());
        assert!(list_from(&mut guest, 700, |_, _| ()) == names[700..]);
        assert_eq!(guest.entries(ROOT, 5, 300).unwrap()[0], (names[5].clone(), 6));

        fs::remove_file(directory.path().join(&names[1400])).unwrap();
        for cookie in [1000, 1450, 5] {
            assert_eq!(guest.entries(ROOT, cookie, 300), Err(ESTALE));
        }
        assert_eq!(list_from(&mut guest, 0, |_, _| ()).len(), names.len() - 1);
    }
}

#[test]
fn closed_directories_give_their_room_back() {
    let directory = tempdir().unwrap();
    populate(directory.path(), 1500);
    let mut guest = guest_with_no_room_for_listings(directory.path(), false);
    for fd in ROOT + 1..ROOT + 150 {
        assert_eq!(call!(guest.fd_close(fd)), SUCCESS);
    }
    let names = list_from(&mut guest, 0, |_, _| ());
    fs::remove_file(directory.path().join(&names[2])).unwrap();
    assert!(list_from(&mut guest, 1, |_, _| ()) == names[1..]);
}

#[test]
fn an_entry_that_is_renamed_when_listed_is_not_listed_again() {
    let directory = tempdir().unwrap();
    let expected = populate(directory.path(), 300);
    let mut names = list_from(&mut Guest::with_directory(directory.path()), 0, |_, name| {
        if name.ends_with('x') {
            fs::rename(directory.path().join(name), directory.path().join(name.replace('x', "y"))).unwrap();
        }
    });
    names.sort();
    assert!(names == expected);
}

#[test]
fn a_cookie_past_the_end_and_a_removed_directory_give_no_entry() {
    let directory = tempdir().unwrap();
    let mut guest = Guest::with_directory(directory.path());
    assert_eq!(guest.entries(ROOT, u64::MAX, 100), Ok(vec![]));
    drop(directory);
    assert_eq!(guest.list(ROOT), [".", ".."]);
}

#[test]
fn a_saved_listing_goes_on_where_it_was() {
    let directory = tempdir().unwrap();
    let expected = populate(directory.path(), 1500);
    // The first holds the whole listing, and the second a window.
    for mut guest in [Guest::with_directory(directory.path()), guest_with_no_room_for_listings(directory.path(), false)]
    {
        let (mut names, cookies): (Vec<_>, Vec<_>) = guest.entries(ROOT, 0, 4096).unwrap().into_iter().unzip();
        let mut restored = Guest::with_directory(directory.path());
        restored.store.data_mut().restore(&guest.store.data().save().unwrap()).unwrap();
        names.extend(list_from(&mut restored, *cookies.last().unwrap(), |_, _| {}));
        names.sort();
        assert!(names == expected);
    }
}

#[test]
fn a_forged_state_cannot_copy_a_grant() {
    let (directory, mut grants) = (tempdir().unwrap(), WasiCtxBuilder::new());
    let without = WasiCtxBuilder::new().deterministic(true).build_p1().save().unwrap();
    let mut wasi =
        grants.deterministic(true).preopened_dir(directory.path(), ".", FsPerms::ReadWrite).unwrap().build_p1();
    // The two differ in the number of descriptors, and in the last of those.
    let mut forged = wasi.save().unwrap();
    let count = without.iter().zip(&forged).position(|(left, right)| left != right).unwrap();
    assert_eq!((without[count], forged[count]), (3, 4));
    forged[count] = 5;
    forged.extend_from_within(without.len()..);
    assert!(wasi.restore(&forged).unwrap_err().to_string().contains("damaged"));
}

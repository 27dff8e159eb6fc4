//! The cache: later runs start from it, and nothing that happens to it changes a run.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use crate::scratch::{Outcome, Scratch, assert_mentions};

/// `sum N` gives `factor` times the sum up to `N`. `wait` reads its input before it first calls `sum`.
fn module(factor: u8, padding: usize) -> Vec<u8> {
    let text = format!(
        r#"(import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
        (memory (export "memory") 40)
        (data (i32.const 0) "\10\00\00\00\01\00\00\00") (data (i32.const 64) "\{factor:02x}{}")
        (func $scale (param i32) (result i32) (i32.mul (local.get 0) (i32.load8_u (i32.const 64))))
        (func $sum (export "sum") (param $n i32) (result i32) (local $sum i32)
            (loop $next
                (local.set $sum (i32.add (local.get $sum) (call $scale (local.get $n))))
                (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
            (local.get $sum))
        (func $inner (param i32) (result i32) (i32.div_u (call $sum (i32.const 500)) (local.get 0)))
        (func $outer (export "fail") (result i32) (call $inner (i32.const 0)))
        (func (export "wait") (result i32)
            (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
            (call $sum (i32.const 100)))"#,
        "x".repeat(padding)
    );
    wat::parse_str(text).unwrap()
}

fn app() -> Scratch {
    Scratch::with("app.wasm", module(1, 5000))
}

/// Runs `sum`, checks its result, and gives the statistics.
#[track_caller]
fn sum_with(scratch: &Scratch, options: &str, factor: u32) -> Value {
    let output = scratch.vm(&format!("run --stats-json stats {options} --invoke sum app.wasm 100")).success();
    assert_eq!(output, format!("{}\n", 5050 * factor));
    scratch.json("stats")
}

#[track_caller]
fn hits(scratch: &Scratch, options: &str) -> bool {
    sum_with(scratch, options, 1)["cache"]["hit"] == true
}

fn tree(path: &Path) -> Vec<PathBuf> {
    let children = path.read_dir().into_iter().flatten().flat_map(|item| tree(&item.unwrap().path()));
    children.chain([path.to_owned()]).collect()
}

/// Only then is a file known by its identity.
fn let_files_age() {
    sleep(Duration::from_millis(2100));
}

#[test]
fn the_second_run_validates_and_compiles_nothing() {
    for tier in ["auto", "baseline", "optimized"] {
        let scratch = app();
        let [first, second] = [(); 2].map(|()| sum_with(&scratch, &format!("--tier {tier}"), 1));
        assert_eq!((&first["cache"]["hit"], &second["cache"]["hit"]), (&false.into(), &true.into()));
        assert!(first["cache"]["functions_stored"].as_u64() > Some(0));
        assert_eq!(second["cache"]["functions_loaded"], first["cache"]["functions_stored"]);
        assert_eq!(second["seconds"]["validate"], 0.0);
        assert_eq!((&second["functions"]["baseline"], &second["functions"]["optimized"]), (&0.into(), &0.into()));
    }
}

#[test]
fn a_large_module_hits_before_and_after_its_bytes_are_copied() {
    let scratch = Scratch::with("app.wasm", module(1, 2 << 20));
    let_files_age();
    assert_eq!([(); 3].map(|()| hits(&scratch, "")), [false, true, true]);
    let copy = tree(&scratch.cache()).into_iter().find(|path| path.ends_with("module")).unwrap();
    assert!(copy.metadata().unwrap().len() > 2 << 20);

    // Its chunks are checked only as they are used, and then the original stands in.
    let mut bytes = fs::read(&copy).unwrap();
    bytes[..3 << 19].iter_mut().filter(|byte| **byte == 0x41).for_each(|byte| *byte = 0x42);
    fs::write(&copy, bytes).unwrap();
    assert_eq!(scratch.vm("run --invoke wait app.wasm").success(), "5050\n");
}

#[test]
fn work_adds_up_over_runs_until_the_function_is_optimized() {
    let scratch = app();
    let optimized = || sum_with(&scratch, "--tier-up-sync --tier-up-threshold 1000", 1)["functions"]["optimized"] != 0;
    let runs = [(); 30].map(|()| optimized());
    assert!(!runs[0] && runs.contains(&true) && !runs[29], "{runs:?}");
}

#[test]
fn fuel_and_backtraces_are_the_same_warm_as_cold() {
    let scratch = app();
    let run = || {
        let outcome = scratch
            .vm("run --fuel 100000 --stats-json stats --tier-up-sync --tier-up-threshold 3000 --invoke fail app.wasm");
        outcome.assert_fails(134, &["integer divide by zero", "inner", "outer"]);
        (outcome.stderr, scratch.json("stats")["fuel_consumed"].clone())
    };
    let cold = run();
    (0..6).for_each(|_| assert_eq!(run(), cold));
    assert_eq!(scratch.json("stats")["cache"]["hit"], true);
}

#[test]
fn code_for_other_options_is_not_used() {
    let scratch = app();
    assert!(!hits(&scratch, ""));
    for options in ["--fuel 1000000", "--deterministic", "--checked-bounds", "--no-templates", "--tier baseline"] {
        assert_eq!(sum_with(&scratch, options, 1)["cache"]["functions_loaded"], 0, "{options}");
    }
    scratch.vm("run --fuel 10 --invoke sum app.wasm 100").assert_fails(134, &["all fuel consumed"]);
}

#[test]
fn it_can_be_turned_off_and_leaves_tiny_modules_alone() {
    let scratch = app();
    for options in ["--no-cache", "-C cache=n", "--no-cache"] {
        assert!(!hits(&scratch, options) && !scratch.cache().exists());
    }
    assert!(!hits(&scratch, "") && hits(&scratch, "") && !hits(&scratch, "--no-cache"));
    let tiny = Scratch::with("app.wasm", module(1, 0));
    assert!(!hits(&tiny, "") && !tiny.cache().exists());
}

#[test]
fn a_module_rewritten_in_place_is_another_module() {
    let scratch = app();
    let_files_age();
    assert!(!hits(&scratch, "") && hits(&scratch, ""));
    let mut file = File::options().write(true).open(scratch.path("app.wasm")).unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    file.write_all(&module(3, 5000)).and_then(|()| file.set_modified(modified)).unwrap();
    assert_eq!(sum_with(&scratch, "", 3)["cache"]["hit"], false);
    let_files_age();
    sum_with(&scratch, "", 3);
}

#[test]
fn every_damaged_file_is_a_miss_and_is_mended() {
    let scratch = app();
    let_files_age();
    hits(&scratch, "");
    let damages: [fn(&Path); 5] = [
        |path| fs::write(path, "").unwrap(),
        |path| fs::write(path, &fs::read(path).unwrap()[..path.metadata().unwrap().len() as usize / 2]).unwrap(),
        |path| fs::write(path, fs::read(path).unwrap().iter().map(|byte| !byte).collect::<Vec<_>>()).unwrap(),
        |path| fs::remove_file(path).unwrap(),
        |path| fs::write(path, module(9, 5000)).unwrap(),
    ];
    for damage in damages {
        for path in tree(&scratch.cache()).iter().filter(|path| path.is_file()) {
            damage(path);
            hits(&scratch, "");
            let mended = sum_with(&scratch, "", 1);
            assert!(mended["cache"]["hit"] == true && mended["functions"]["baseline"] == 0, "{path:?}: {mended}");
        }
    }
}

#[test]
fn a_folder_that_cannot_be_used_changes_nothing() {
    let scratch = app().and("file", "");
    for script in [
        r#"MIMEO_CACHE_DIR=file/cache "$@""#,
        r#"MIMEO_CACHE_DIR=/proc/cache "$@""#,
        r#"unset MIMEO_CACHE_DIR XDG_CACHE_HOME; HOME=$PWD/file "$@""#,
        r#"ulimit -f 4 && "$@""#,
    ] {
        for _ in 0..2 {
            assert_eq!(scratch.in_shell(script, "run --invoke sum app.wasm 100").success(), "5050\n", "{script}");
        }
    }
}

#[test]
fn it_is_private_and_one_that_is_not_is_ignored() {
    let scratch = app();
    assert_eq!(scratch.in_shell(r#"umask 0 && "$@""#, "run --invoke sum app.wasm 100").success(), "5050\n");
    for path in tree(&scratch.cache()) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    assert!(hits(&scratch, ""));
    fs::set_permissions(scratch.cache(), Permissions::from_mode(0o777)).unwrap();
    assert!(!hits(&scratch, ""));
}

#[test]
fn a_run_that_grants_it_does_not_use_it() {
    let scratch = app();
    hits(&scratch, "");
    symlink(scratch.cache(), scratch.path("link")).unwrap();
    let inside = tree(&scratch.cache()).into_iter().find(|path| path.is_dir()).unwrap();
    for folder in [scratch.cache(), scratch.cache().join(".."), scratch.path("link"), inside] {
        assert!(!hits(&scratch, &format!("--dir {}::/x", folder.display())), "{folder:?}");
    }
    assert!(hits(&scratch, "--dir ."));
}

#[test]
fn sixteen_runs_share_it_while_others_are_killed() {
    let scratch = Scratch::with("app.wasm", module(1, 300_000));
    let start = || scratch.command("run --tier-up-threshold 50 --invoke sum app.wasm 100").spawn().unwrap();
    for round in 0..4 {
        let (runs, doomed) = ([(); 16].map(|()| start()), [(); 8].map(|()| start()));
        for mut run in doomed {
            sleep(Duration::from_millis(round));
            run.kill().and_then(|()| run.wait()).unwrap();
        }
        for run in runs {
            assert_eq!(Outcome::from(run.wait_with_output().unwrap()).success(), "5050\n");
        }
    }
    assert!(hits(&scratch, "--tier-up-threshold 50"));
}

#[test]
fn it_is_listed_and_can_be_cleared_under_a_run() {
    let scratch = app();
    assert_mentions(&scratch.vm("cache").success(), &["0 entries"]);
    let_files_age();
    hits(&scratch, "");
    fs::write(scratch.cache().join("notes.txt"), "mine").unwrap();
    assert_mentions(&scratch.vm("cache").success(), &["1 entry", "2.0 GiB"]);

    let mut waiting = scratch.command("run --invoke wait app.wasm").stdin(Stdio::piped()).spawn().unwrap();
    sleep(Duration::from_millis(200));
    assert_mentions(&scratch.vm("cache clear").success(), &["removed 1 entry"]);
    assert_eq!(tree(&scratch.cache()), [scratch.cache().join("notes.txt"), scratch.cache()]);
    drop(waiting.stdin.take());
    assert_eq!(Outcome::from(waiting.wait_with_output().unwrap()).success(), "5050\n");
    hits(&scratch, "");
    assert!(hits(&scratch, ""));
}

//! `--suspend-to` and `vm resume`.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::scratch::*;

const SUSPENDED: i32 = 75;

/// `$copy` passes bytes from a descriptor to standard output, and `$opened` opens a name in the first grant.
const TOOLS: &str = r#"
    (data (i32.const 200) "file")
    (func $copy (param $fd i32) (param $length i32)
        (i32.store (i32.const 0) (i32.const 1000))
        (i32.store (i32.const 4) (local.get $length))
        (if (call $read (local.get $fd) (i32.const 0) (i32.const 1) (i32.const 8)) (then unreachable))
        (drop (call $print (i32.const 1) (i32.const 1000) (i32.load (i32.const 8)))))
    (func $opened (param $rights i64) (result i32)
        (if (call $open (i32.const 3) (i32.const 0) (i32.const 200) (i32.const 4) (i32.const 0) (local.get $rights)
            (i64.const 0) (i32.const 0) (i32.const 16)) (then unreachable))
        (i32.load (i32.const 16)))"#;

fn command(body: &str) -> Scratch {
    Scratch::with_command(&format!(r#"{TOOLS} (func (export "_start") (local $fd i32) {body})"#))
}

/// What a run has printed before it was suspended.
#[track_caller]
fn suspended(outcome: Outcome) -> String {
    assert!(outcome.status == Some(SUSPENDED) && outcome.stderr.is_empty(), "{outcome:#?}");
    outcome.stdout
}

#[test]
fn a_computation_moves_between_tiers() {
    let scratch = Scratch::with(
        "app.wat",
        r#"(global $seed (mut i64) (i64.const 0))
        (func $mix (param $x i64) (param $n i32) (result i64)
            (loop (local.set $x (i64.add (i64.mul (local.get $x) (i64.const 6364136223846793005)) (i64.const 1)))
                (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
            (local.get $x))
        (func $start (global.set $seed (call $mix (i64.const 1) (i32.const 3000000))))
        (start $start)
        (func (export "_initialize") (global.set $seed (call $mix (global.get $seed) (i32.const 3000000))))
        (func (export "run") (param i32) (result f64 i64) (f64.const 1.5) (call $mix (global.get $seed) (local.get 0)))"#,
    );
    let expected = scratch.vm("run --invoke run app.wat 20000000").success();
    let options = "--suspend-to saved --suspend-after 3ms";
    let mut outcome = scratch.vm(&format!("run {options} --invoke run app.wat 20000000"));
    fs::remove_file(scratch.path("app.wat")).unwrap();
    let mut moves = 0;
    while outcome.status == Some(SUSPENDED) {
        let options = if moves < 12 { options } else { "" };
        outcome = scratch.vm(&format!("resume --tier {} {options} saved", TIERS[moves % TIERS.len()]));
        moves += 1;
    }
    assert_eq!(outcome.success(), expected);
    assert!(moves > 1);
}

/// Saves a module that the cache admits, with 13 MiB in two stretches that cross the borders of huge pages.
fn large_snapshot() -> Scratch {
    let definitions = format!(
        r#"{TOOLS} (data (i32.const 2000) "{}") (type $box (struct (field i32)))
        (func $sum (result i64) (local $at i32) (local $sum i64)
            (local.set $at (i32.const 0x10000))
            (loop (local.set $sum (i64.add (i64.mul (local.get $sum) (i64.const 31)) (i64.load (local.get $at))))
                (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i32.const 0x1000000))))
            (local.get $sum))
        (func $fill (param $at i32) (param $end i32)
            (loop (i32.store (local.get $at) (local.get $at))
                (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 4))) (local.get $end)))))
        (func (export "_start") (local $box (ref null $box)) (local $sum i64)
            (drop (memory.grow (i32.const 192)))
            (call $fill (i32.const 0x101000) (i32.const 0x701000))
            (call $fill (i32.const 0x900000) (i32.const 0x1000000))
            (local.set $box (struct.new $box (i32.const 3)))
            (local.set $sum (call $sum))
            (call $copy (i32.const 0) (i32.const 1))
            (if (i64.ne (local.get $sum) (call $sum)) (then unreachable))
            (call $exit (struct.get $box 0 (local.get $box))))"#,
        "x".repeat(5000)
    );
    let scratch = Scratch::with_command(&definitions);
    suspended(scratch.vm("run --suspend-to saved --suspend-at stdin app.wat"));
    scratch
}

#[test]
fn a_large_snapshot_resumes_whatever_the_cache_knows_of_its_frames() {
    let scratch = large_snapshot();
    let resume = |options| scratch.vm(&format!("resume {options} saved")).assert_fails(3, &[]);
    let inside = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().map(|item| item.unwrap().path());
    let shapes = inside(scratch.cache()).flat_map(inside).flat_map(inside).find(|path| path.ends_with("shapes"));
    ["", "--no-cache", "--tier interpreter"].into_iter().for_each(resume);

    assert_eq!(shapes.is_some(), cfg!(native), "only a host with native code keeps the shapes");
    let Some(shapes) = shapes else { return };
    let mut damaged = fs::read(&shapes).unwrap();
    *damaged.last_mut().unwrap() ^= 1;
    fs::write(&shapes, &damaged).unwrap();
    resume("");
    assert_ne!(fs::read(&shapes).unwrap(), damaged);
}

#[test]
fn a_large_snapshot_is_checked_although_the_cache_has_its_module() {
    let scratch = large_snapshot();
    let whole = fs::read(scratch.path("saved")).unwrap();
    // The number of modules, a module's hash, and a memory.
    for position in [44, 60, whole.len() / 2] {
        let mut damaged = whole.clone();
        damaged[position] ^= 0x40;
        fs::write(scratch.path("damaged"), damaged).unwrap();
        scratch.vm("resume damaged").assert_fails(1, &["does not match its checksum"]);
    }
    fs::write(scratch.path("damaged"), &whole[..whole.len() / 2]).unwrap();
    scratch.vm("resume damaged").assert_fails(1, &["not as long as its header says"]);
}

#[test]
fn files_go_along_and_need_their_grants() {
    let body = "(call $copy (local.tee $fd (call $opened (i64.const 2))) (i32.const 3))
        (call $copy (i32.const 0) (i32.const 9)) (call $copy (local.get $fd) (i32.const 9)) (call $exit (i32.const 3))";
    let scratch = command(body).and("old/file", "abcdef").and("new/file", "ABCDEF").and("empty/other", "");
    assert_eq!(suspended(scratch.vm("run --dir old::/data --suspend-to saved --suspend-at stdin app.wat")), "abc");
    for (grant, expected) in [("--dir old::/data", "-def"), ("--dir empty::/x --dir-ro new::/data", "-DEF")] {
        let outcome = scratch.in_shell(r#"printf - | "$@""#, &format!("resume {grant} saved"));
        assert_eq!((outcome.status, &*outcome.stdout), (Some(3), expected), "{outcome:#?}");
    }
    scratch.vm("resume saved").assert_fails(1, &["saved", "`/data`", "not been granted"]);
    scratch.vm("resume --dir empty::/data saved").assert_fails(1, &["`/data/file`", "No such file"]);
}

#[test]
fn a_snapshot_gives_no_right_to_write() {
    let scratch =
        command("(drop (call $opened (i64.const 64))) (call $copy (i32.const 0) (i32.const 1))").and("d/file", "");
    suspended(scratch.vm("run --dir d --suspend-to saved --suspend-at stdin app.wat"));
    scratch.vm("resume --dir-ro d saved").assert_fails(1, &["`d/file`", "not permitted"]);
    scratch.vm("resume --dir d saved").success();
}

#[test]
fn arguments_and_variables_go_along() {
    let scratch = command(
        "(call $copy (i32.const 0) (i32.const 1))
        (drop (call $args_get (i32.const 300) (i32.const 400))) (drop (call $print (i32.const 1) (i32.const 400) (i32.const 12)))
        (drop (call $environ_get (i32.const 300) (i32.const 400))) (drop (call $print (i32.const 1) (i32.const 400) (i32.const 8)))",
    );
    suspended(scratch.vm("run --env A=1 --env B=2 --suspend-to saved --suspend-at stdin app.wat one"));
    assert_eq!(scratch.vm("resume --env B=3 saved").success(), "app.wat\0one\0A=1\0B=3\0");
}

#[test]
fn a_signal_suspends_a_guest_that_waits_for_input() {
    let scratch =
        command("(call $copy (i32.const 0) (i32.const 1)) (call $copy (i32.const 0) (i32.const 9))").and("rest", "bc");
    let mut child = scratch.command("run --suspend-to saved app.wat").stdin(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"a").unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    suspended(child.wait_with_output().unwrap().into());
    let rest = scratch.command("resume saved").stdin(File::open(scratch.path("rest")).unwrap()).output().unwrap();
    assert_eq!(Outcome::from(rest).success(), "bc");
}

#[test]
fn a_sleep_goes_on_with_what_is_left_and_the_clock_does_not_run_backwards() {
    let scratch = Scratch::with(
        "app.wat",
        r#"(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "clock_time_get" (func $time (param i32 i64 i32) (result i32)))
        (memory (export "memory") 1)
        (func (export "sleep") (result i64)
            (i32.store (i32.const 16) (i32.const 1)) (i64.store (i32.const 24) (i64.const 1_000_000_000))
            (drop (call $poll (i32.const 0) (i32.const 100) (i32.const 1) (i32.const 200)))
            (drop (call $time (i32.const 1) (i64.const 0) (i32.const 0)))
            (i64.load (i32.const 0)))"#,
    );
    let (options, start) = ("--suspend-to saved --suspend-after 400ms", Instant::now());
    let mut outcome = scratch.vm(&format!("run {options} --invoke sleep app.wat"));
    assert_eq!(outcome.status, Some(SUSPENDED));
    while outcome.status == Some(SUSPENDED) {
        assert!(start.elapsed() < Duration::from_secs(60), "the sleep begins anew each time");
        outcome = scratch.vm(&format!("resume {options} saved"));
    }
    assert!(outcome.success().trim().parse::<u64>().unwrap() >= 1_000_000_000);
}

#[test]
fn what_cannot_be_saved_is_named_and_the_guest_runs_on() {
    let scratch = Scratch::with("app.wat", "").and("d/file", "abc");
    let deleting =
        r#"(import "wasi_snapshot_preview1" "path_unlink_file" (func $unlink (param i32 i32 i32) (result i32)))"#;
    let body =
        "(local.set $fd (call $opened (i64.const 2))) (drop (call $unlink (i32.const 3) (i32.const 200) (i32.const 4)))
        (call $copy (i32.const 0) (i32.const 1)) (call $copy (local.get $fd) (i32.const 3))";
    let text = fs::read_to_string(command(body).path("app.wat")).unwrap().replacen(
        "(module",
        &format!("(module {deleting}"),
        1,
    );
    let scratch = scratch.and("app.wat", text);
    let outcome = scratch.vm("run --dir d --suspend-to saved --suspend-at stdin app.wat");
    outcome.assert_fails(0, &["descriptor 4", "deleted", "the guest runs on"]);
    assert_eq!(outcome.stdout, "abc");
    assert!(!scratch.path("saved").exists());
}

#[test]
fn wrong_files_and_options_are_explained() {
    let scratch = command("(call $copy (i32.const 0) (i32.const 1))").and("component.wat", "(component)");
    scratch.vm("run --suspend-after 1s app.wat").assert_fails(2, &["--suspend-to"]);
    scratch.vm("run --suspend-to saved component.wat").assert_fails(1, &["component.wat", "is for modules"]);
    scratch.vm("run --suspend-to missing/saved app.wat").assert_fails(1, &["cannot write missing/saved"]);
    scratch.vm("run --suspend-to /dev/null app.wat").assert_fails(1, &["not a regular file"]);
    scratch.vm("resume app.wat").assert_fails(1, &["app.wat", "snapshot"]);
    suspended(scratch.vm("run --suspend-to saved --suspend-at stdin app.wat"));
    assert_eq!(scratch.path("saved").metadata().unwrap().mode() & 0o777, 0o600);
    scratch.vm("run saved").assert_fails(1, &["vm resume"]);
    scratch.vm("resume --max-memory 1MiB saved").assert_fails(134, &["memory"]);
    let whole = fs::read(scratch.path("saved")).unwrap();
    let scratch = scratch.and("short", &whole[..whole.len() / 2]);
    scratch.vm("resume short").assert_fails(1, &["short", "damaged"]);
}

#[test]
fn a_link_that_the_guest_makes_diverts_no_output() {
    let text = r#"(import "wasi_snapshot_preview1" "path_symlink" (func $link (param i32 i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "path_rename" (func $rename (param i32 i32 i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
        (memory (export "memory") 1) (data (i32.const 0) "../out") (data (i32.const 8) "subold")
        ;; Makes `out` lead to the file outside the grant, and `sub` to its folder.
        (func $plant (export "wizer-initialize")
            (if (i32.or (call $link (i32.const 0) (i32.const 6) (i32.const 3) (i32.const 3) (i32.const 3))
                (i32.or (call $rename (i32.const 3) (i32.const 8) (i32.const 3) (i32.const 3) (i32.const 11) (i32.const 3))
                    (call $link (i32.const 0) (i32.const 2) (i32.const 3) (i32.const 8) (i32.const 3))))
                (then unreachable)))
        (func (export "_start")
            (call $plant) (drop (call $read (i32.const 0) (i32.const 16) (i32.const 1) (i32.const 24))) unreachable)"#;
    let writers = [("run --suspend-at stdin --suspend-to ", SUSPENDED), ("wizer -o ", 0), ("run -D coredump=", 134)];
    for (start, status) in writers {
        for (named, written) in [("d/out", "d/out"), ("d/sub/out", "d/old/out")] {
            let scratch = Scratch::with("app.wat", text).and("out", "precious").and("d/sub/other", "");
            let outcome = scratch.vm(&format!("{start}{named} --dir d app.wat"));
            assert_eq!(outcome.status, Some(status), "{outcome:#?}");
            assert_eq!(fs::read(scratch.path("out")).unwrap(), b"precious");
            assert!(scratch.path(written).symlink_metadata().unwrap().is_file() && scratch.path("d/sub").is_symlink());
        }
    }
}

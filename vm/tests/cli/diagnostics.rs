//! The commands and options that explain generated code.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use crate::scratch::{Outcome, Scratch, TIERS, assert_mentions};

const SPIN: &str = r#"(func $spin (loop br 0)) (func $main (export "_start") call $spin)"#;

fn compiled_tiers() -> &'static [&'static str] {
    &TIERS[1..]
}

/// The address and size of each name in a process's map for `perf`, which is removed.
fn take_perf_map(process: u32) -> Vec<(u64, usize, String)> {
    let path = format!("/tmp/perf-{process}.map");
    let map = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    let entry = |line: &str| {
        let [address, size, name] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        (u64::from_str_radix(address, 16).unwrap(), usize::from_str_radix(size, 16).unwrap(), name.to_owned())
    };
    map.lines().map(entry).collect()
}

#[test]
fn the_perf_map_names_each_function_with_its_tier() {
    let scratch = Scratch::with("app.wat", r#"(func $_ZN5Shape4areaEi (export "_start"))"#);
    for tier in compiled_tiers() {
        let mut child =
            scratch.command(&format!("--tier {tier} --profile perfmap --debug-jit app.wat")).spawn().unwrap();
        assert!(child.wait().unwrap().success());
        let names: Vec<_> = take_perf_map(child.id()).into_iter().map(|(.., name)| name).collect();
        assert!(names.contains(&"mimeo::stub::Compile".to_owned()), "{names:?}");
        assert_eq!(names.last().unwrap(), &format!("Shape::area(int) [{tier}]"));
    }
}

#[test]
fn the_guest_profile_has_stacks_marked_by_tier() {
    let scratch = Scratch::with("spin.wat", SPIN);
    for tier in compiled_tiers() {
        let line = format!("--tier {tier} --opt-level 1 --timeout 500ms --stats --profile guest spin.wat");
        scratch.vm(&line).assert_fails(134, &["hottest", &format!("%  {tier:<9}  spin\n")]);
        let profile = scratch.json("mimeo-profile.json");
        let thread = &profile["threads"][0];
        let column = |table: &str, column: &str, row: usize| thread[table][column][row].as_u64().map(|it| it as usize);
        let describe = |stack: usize| {
            let frame = column("stackTable", "frame", stack).unwrap();
            let name = column("funcTable", "name", column("frameTable", "func", frame).unwrap()).unwrap();
            let category = &profile["meta"]["categories"][column("frameTable", "category", frame).unwrap()];
            format!("{} {}", thread["stringArray"][name].as_str().unwrap(), category["name"].as_str().unwrap())
        };
        let stack_of = |sample| {
            let stacks =
                std::iter::successors(column("samples", "stack", sample), |&it| column("stackTable", "prefix", it));
            stacks.map(describe).collect::<Vec<_>>()
        };
        let stacks: Vec<_> = (0..thread["samples"]["length"].as_u64().unwrap() as usize).map(stack_of).collect();
        assert!(stacks.contains(&vec![format!("spin {tier}"), format!("main {tier}")]), "{stacks:?}");
    }
    scratch.vm("--tier interpreter --profile guest spin.wat").assert_fails(1, &["only compiled code"]);
}

#[test]
fn a_short_copy_counts_as_its_function_for_timeouts_and_samples() {
    let scratch = Scratch::with(
        "copy.wat",
        r#"(memory 1)
        (func $copier (param i32) (loop (memory.copy (i32.const 1001) (i32.const 0) (local.get 0)) (br 0)))
        (func $main (export "_start") (call $copier (i32.const 512)))"#,
    );
    for tier in compiled_tiers() {
        let outcome = scratch.vm(&format!("--tier {tier} --opt-level 1 --timeout 500ms --stats copy.wat"));
        outcome.assert_fails(134, &["wasm trap: timeout"]);
        let after = |heading| outcome.stderr.lines().skip_while(|line| !line.contains(heading)).nth(1).unwrap();
        assert!(after("hottest").ends_with(" copier") && after("backtrace").contains("copier"), "{outcome:#?}");
    }
}

#[test]
fn a_bad_instruction_in_generated_code_is_reported_and_then_kills_the_process() {
    const BAD_BYTE: u8 = if cfg!(target_arch = "x86_64") { 0x06 } else { 0 };
    let scratch = Scratch::with_command(
        r#"(data (i32.const 16) "\40\00\00\00\01\00\00\00")
        (func $victim (result i32)
            (drop (call $print (i32.const 1) (i32.const 0) (i32.const 1)))
            (call $read (i32.const 0) (i32.const 16) (i32.const 1) (i32.const 8)))
        (func $main (export "_start") (drop (call $victim)))"#,
    );
    for tier in compiled_tiers() {
        let mut command = scratch.command(&format!("--tier {tier} --opt-level 1 --profile perfmap app.wat"));
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();

        // No mapping of the code is writable, so it is changed through the file behind it, where `main` comes first.
        let map = take_perf_map(child.id());
        let find = |wanted: &str| map.iter().find(|(.., name)| name.starts_with(wanted)).unwrap();
        let (&(origin, ..), &(address, size, _)) = (find("main"), find("victim"));
        let descriptors = fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap().map(|entry| entry.unwrap().path());
        let mut code_files =
            descriptors.filter(|path| fs::read_link(path).unwrap().to_string_lossy().contains("mimeo-code"));
        let code = File::options().write(true).open(code_files.next().unwrap()).unwrap();
        code.write_all_at(&vec![BAD_BYTE; size], address - origin).unwrap();

        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.signal(), Some(libc::SIGILL));
        let report = Outcome::from(output).stderr;
        let function = format!("function: victim [{tier}]");
        assert_mentions(
            &report,
            &["bug in Mimeo", "SIGILL", &function, "opcode:   at or near `call", "flags", "- main\n"],
        );
        assert_mentions(&report, &["code:\n", "  => 0x"]);
    }
}

#[test]
fn disasm_finds_a_function_by_name_or_index_and_names_helpers() {
    let scratch = Scratch::with(
        "app.wat",
        r#"(import "env" "f" (func)) (func $first) (func $second (export "exported") (param i32) (result i32) local.get 0 i32.clz)"#,
    );
    let listing = scratch.vm("disasm --func second app.wat").success();
    assert_mentions(&listing, &["(func second (param i32) (result i32))", "i32.clz", ";; template"]);
    for other in ["2", "exported", "$second"] {
        assert_eq!(scratch.vm(&format!("disasm --func {other} app.wat")).success(), listing);
    }
    assert_mentions(&scratch.vm("disasm --no-templates app.wat").success(), &["(func first)", ";; helper"]);
    scratch.vm("disasm --func sec app.wat").assert_fails(1, &["app.wat", "did you mean `second`?"]);
    scratch.vm("disasm --func 0 app.wat").assert_fails(1, &["app.wat", "no body"]);
    scratch.vm("disasm --tier interpreter app.wat").assert_fails(1, &["no machine code"]);
}

#[test]
fn disasm_shows_jump_tables_and_constants_as_data() {
    let scratch = Scratch::with(
        "app.wat",
        r#"(func (param i32) (result v128)
            (block (block (block (br_table 0 1 2 0 1 2 0 (local.get 0))) (return (v128.const i64x2 -1 -2))) unreachable)
            (v128.const i32x4 0x06060606 2 3 4))"#,
    );
    for (tier, target) in compiled_tiers().iter().flat_map(|tier| [(tier, "x86_64"), (tier, "aarch64")]) {
        let listing = scratch.vm(&format!("disasm --tier {tier} --target {target} app.wat")).success();
        assert!(listing.contains(".data") && !listing.contains("(bad)") && !listing.contains("add [rax]"), "{listing}");
    }
}

#[test]
fn templates_shows_the_coverage_and_one_opcodes_holes() {
    let scratch = Scratch::with("unused", "");
    assert_mentions(
        &scratch.vm("templates").success(),
        &["x86_64", "aarch64", "\nf64x2.nearest ", "opcodes with snippets"],
    );
    assert_mentions(
        &scratch.vm("templates i32.sub").success(),
        &["i32.sub (i32, i32) -> i32", "\naarch64 [", "  bytes "],
    );
    scratch.vm("templates br_if").assert_fails(1, &["`br_if` has no template"]);
}

#[test]
fn wasmtimes_spelling_of_a_profile_takes_an_interval() {
    let scratch = Scratch::with("spin.wat", SPIN);
    for (option, file, interval) in
        [("guest,a.json,5ms", "a.json", 5.0), ("guest,b.json", "b.json", 1.0), ("guest=c,5ms", "c,5ms", 1.0)]
    {
        scratch.vm(&format!("--timeout 100ms --profile={option} spin.wat")).assert_fails(134, &["timeout"]);
        assert_eq!(scratch.json(file)["meta"]["interval"].as_f64(), Some(interval));
    }
    for option in ["guest,a.json,often", "guest,a.json,0ms", "guest,,5ms", "guest,a.json,5ms,more"] {
        scratch.vm(&format!("--profile={option} spin.wat")).assert_fails(2, &["expected"]);
    }
}

#[test]
fn statistics_include_memory() {
    let text = r#"(type $box (struct)) (memory 3) (func (export "_start") (drop (struct.new $box)))"#;
    let scratch = Scratch::with("app.wat", text);
    scratch.vm("--stats --stats-json stats.json app.wat").assert_fails(0, &["memory: ", "192.0 KiB linear"]);
    let bytes = |name: &str| scratch.json("stats.json")["memory"][name].as_u64().unwrap();
    assert_eq!(bytes("linear"), 3 << 16);
    assert!(bytes("heap") > 0 && bytes("code") > 0 && bytes("peak_resident") > 1 << 20);
}

#[test]
fn control_c_still_writes_the_reports() {
    use std::io::Read;
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    use rustix::process::{Pid, Signal, kill_process};

    let scratch = Scratch::with_command(
        r#"(func $spin (export "_start") (drop (call $print (i32.const 1) (i32.const 64) (i32.const 1))) (loop (br 0)))"#,
    );
    let mut command = scratch.command("--timeout 60s --stats-json stats.json --profile guest=profile.json app.wat");
    #[allow(unsafe_code, reason = "a shell starts a background job with the signal ignored")]
    // SAFETY: The call may be made between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    };
    let mut child = command.spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGINT));
    assert_mentions(&String::from_utf8_lossy(&output.stderr), &["interrupted\n", "spin"]);
    assert!(
        scratch.json("stats.json")["seconds"]["total"].is_f64() && scratch.json("profile.json")["threads"].is_array()
    );
}

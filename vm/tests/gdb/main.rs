//! Debugs a C program by its source, with gdb. It needs gdb, and a clang that can link for WASI.

use std::fs;
use std::path::Path;
use std::process::Command;

use libtest_mimic::{Arguments, Trial};

/// Each command, with what gdb must say in answer.
const SESSION: &[(&str, &[&str])] = &[
    ("break walk.c:walk", &[]),
    ("run", &["Breakpoint 1, walk (list=0x", "\"squares\", scale=1) at", "walk.c:12"]),
    ("print *list", &["value = 3"]),
    ("print list->next->value + visits", &["= 104"]),
    ("print &list->next->name->value", &["\"four\""]),
    ("next", &["13\t"]),
    ("next", &["14\t"]),
    ("step", &["square (x=3) at", "walk.c:7"]),
    ("bt", &["#0  square (x=3)", "in walk (", "walk.c:14", "in main () at", "walk.c:24"]),
    ("next", &["8\t"]),
    ("print result", &["= 9"]),
    ("finish", &["in walk (", "walk.c:14", if cfg!(target_arch = "x86_64") { "Value returned is $5 = 9" } else { "" }]),
    ("break walk.c:17", &["Breakpoint 2 at"]),
    ("continue", &["Breakpoint 2, walk", "17\t"]),
    ("info locals", &["total = 25"]),
    ("next", &["18\t"]),
    ("up", &["in main ()"]),
    ("info locals", &["few = {7, 8, 9}", "second = {value = 4, name = 0x"]),
    ("continue", &["exited normally"]),
];

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let obstacle = prepare(folder.path()).err();
    obstacle.iter().for_each(|reason| println!("skipped: {reason}"));
    let trial = Trial::test("gdb_steps_through_the_source_and_prints_variables", move || {
        debug(folder.path());
        Ok(())
    });
    libtest_mimic::run(&Arguments::from_args(), vec![trial.with_ignored_flag(obstacle.is_some())]).exit();
}

/// Compiles the program, or says why the test cannot run here.
fn prepare(folder: &Path) -> Result<(), &'static str> {
    let works =
        |command: &mut Command| command.current_dir(folder).output().is_ok_and(|output| output.status.success());
    let vm = env!("CARGO_BIN_EXE_vm");
    if !cfg!(native) || mimeo_rerun::command(vm).get_program() != vm {
        return Err("`vm` interprets here, or runs under an emulator");
    }
    if !works(Command::new("gdb").args(["-nx", "-batch", "-ex", "run", "-ex", "print $_exitcode + 1", "/bin/true"])) {
        return Err("gdb is not installed, or may not trace a process");
    }
    fs::write(folder.join("walk.c"), include_str!("walk.c")).unwrap();
    let compiles =
        |clang| works(Command::new(clang).args("--target=wasm32-wasi -g -O0 walk.c -o walk.wasm".split(' ')));
    ["clang", "clang-19"].into_iter().any(compiles).then_some(()).ok_or("no clang with wasi-libc is installed")
}

fn debug(folder: &Path) {
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch", "-ex", "set breakpoint pending on", "-ex", "set width 0"]).current_dir(folder);
    for (command, _) in SESSION {
        gdb.args(["-ex", "echo @@@", "-ex", command]);
    }
    let output = gdb.args(["--args", env!("CARGO_BIN_EXE_vm"), "--debug-jit", "walk.wasm"]).output().unwrap();
    let (text, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let answers: Vec<_> = text.split("@@@").skip(1).collect();
    assert_eq!(answers.len(), SESSION.len(), "{text}{errors}");
    for ((command, phrases), answer) in SESSION.iter().zip(answers) {
        for phrase in *phrases {
            assert!(answer.contains(phrase), "`{command}` did not give {phrase:?}:\n{text}{errors}");
        }
    }
}

//! Runs the conformance tests.

use std::process::ExitCode;

fn main() -> anyhow::Result<ExitCode> {
    Ok(libtest_mimic::run(&libtest_mimic::Arguments::from_args(), mimeo_spec_tests::trials()?).exit_code())
}

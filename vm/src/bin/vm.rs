//! The `vm` command.

fn main() -> ! {
    mimeo_command::main()
}

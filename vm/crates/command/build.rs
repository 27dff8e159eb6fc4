//! Sets `cfg(native)` wherever `mimeo-sys` does.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(native)");
    if std::env::var_os("DEP_MIMEO_SYS_NATIVE").is_some() {
        println!("cargo::rustc-cfg=native");
    }
}

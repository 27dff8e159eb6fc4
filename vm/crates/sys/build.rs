//! Sets `cfg(native)` for the platforms on which Mimeo generates machine code.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(native)");
    let target = |key: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") == "linux"
        && ["x86_64", "aarch64"].contains(&target("ARCH").as_str())
        && target("POINTER_WIDTH") == "64"
        && target("ENDIAN") == "little"
    {
        println!("cargo::rustc-cfg=native");
        println!("cargo::metadata=native=true");
    }
}

//! `assemble IN.wat OUT.wasm` turns a workload's text into a binary, for a peer that reads no text.

fn main() -> anyhow::Result<()> {
    let [_, text, binary] = &Vec::from_iter(std::env::args_os())[..] else { anyhow::bail!("usage: assemble IN OUT") };
    Ok(std::fs::write(binary, wat::parse_file(text)?)?)
}

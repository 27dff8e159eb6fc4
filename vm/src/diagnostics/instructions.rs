//! Decodes machine code of either architecture, on any host.

use iced_x86::Formatter;
use yaxpeax_arch::Decoder;

use mimeo_templates::Arch;

pub(super) struct Instruction {
    pub address: u64,
    pub length: usize,
    pub text: String,
}

/// The text of bytes that are no instruction.
const UNDECODED: &str = "(bad)";
pub(super) const HOST: Arch = if cfg!(target_arch = "aarch64") { Arch::Aarch64 } else { Arch::X86_64 };

/// Decodes `code`, showing branch targets as if it were loaded at `address`.
pub(super) fn decode(arch: Arch, code: &[u8], address: u64) -> Vec<Instruction> {
    match arch {
        Arch::X86_64 => decode_x86_64(code, address),
        Arch::Aarch64 => decode_aarch64(code, address),
    }
}

fn decode_x86_64(code: &[u8], address: u64) -> Vec<Instruction> {
    let mut formatter = iced_x86::IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_space_after_operand_separator(true);
    options.set_rip_relative_addresses(true);
    let decoder = iced_x86::Decoder::with_ip(64, code, address, iced_x86::DecoderOptions::NONE);
    let describe = |decoded: iced_x86::Instruction| {
        let mut text = String::new();
        formatter.format(&decoded, &mut text);
        let text = if decoded.is_invalid() { UNDECODED.to_owned() } else { text };
        Instruction { address: decoded.ip(), length: decoded.len(), text }
    };
    decoder.into_iter().map(describe).collect()
}

fn decode_aarch64(code: &[u8], address: u64) -> Vec<Instruction> {
    let decoder = yaxpeax_arm::armv8::a64::InstDecoder::default();
    let describe = |(index, word): (usize, &[u8])| {
        let address = address + 4 * index as u64;
        let decoded = decoder.decode(&mut yaxpeax_arch::U8Reader::new(word)).ok();
        let text = decoded.map_or(UNDECODED.to_owned(), |decoded| with_absolute_target(decoded.to_string(), address));
        Instruction { address, length: word.len(), text }
    };
    code.chunks(4).enumerate().map(describe).collect()
}

/// Rewrites a final `$+0x10` or `$-0x10`, so that a target can be found in the listing.
fn with_absolute_target(text: String, address: u64) -> String {
    let absolute = text.split_once('$').and_then(|(head, distance)| {
        let distance = i64::from_str_radix(&distance.replacen("0x", "", 1), 16).ok()?;
        Some(format!("{head}{:#x}", address.checked_add_signed(distance)?))
    });
    absolute.unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use mimeo_templates::{Code, Op, Reg};

    use super::*;

    #[test]
    fn every_snippet_of_every_opcode_decodes() {
        let registers: Vec<_> = (1..=16).map(|number| Reg::int(number % 16)).collect();
        let mut undecoded = Vec::new();
        for (op, arch) in Op::ALL.into_iter().flat_map(|op| Arch::ALL.map(|arch| (op, arch))) {
            for form in op.forms(arch) {
                let mut code = Code::new();
                form.snippet.emit(&mut code, &registers, &[0; 16]);
                if decode(arch, code.bytes(), 0).iter().any(|instruction| instruction.text == UNDECODED) {
                    undecoded.push((op.name(), form.text()));
                }
            }
        }
        assert_eq!(undecoded, []);
    }
}

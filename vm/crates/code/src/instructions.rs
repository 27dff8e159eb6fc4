//! Decodes machine code of either architecture, on any host.

use iced_x86::{Formatter, Mnemonic, OpKind, Register};
use mimeo_templates::Arch;
use yaxpeax_arch::Decoder;
use yaxpeax_arm::armv8::a64::Opcode;

pub struct Instruction {
    pub address: u64,
    pub length: usize,
    pub text: String,
    pub flow: Flow,
    pub refers_to: Option<Reference>,
}

/// Where control goes after an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// Possibly to the next one.
    Onward,
    /// To an address in a register, as for a jump table.
    Computed,
    Elsewhere,
}

/// An address that an instruction names relative to its own.
#[derive(Clone, Copy)]
pub enum Reference {
    Code(u64),
    Data(u64),
}

/// The text of bytes that are no instruction.
const UNDECODED: &str = "(bad)";

/// Decodes `code`, showing branch targets as if it were loaded at `address`.
pub fn decode(arch: Arch, code: &[u8], address: u64) -> Vec<Instruction> {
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
        let is_direct = decoded.near_branch_target() != 0;
        let flow = match decoded.mnemonic() {
            Mnemonic::Jmp if decoded.op0_kind() == OpKind::Register => Flow::Computed,
            Mnemonic::Jmp | Mnemonic::Ret | Mnemonic::Ud2 => Flow::Elsewhere,
            _ => Flow::Onward,
        };
        let data = (decoded.memory_base() == Register::RIP).then(|| Reference::Data(decoded.memory_displacement64()));
        let refers_to = is_direct.then(|| Reference::Code(decoded.near_branch_target())).or(data);
        Instruction { address: decoded.ip(), length: decoded.len(), text, flow, refers_to }
    };
    decoder.into_iter().map(describe).collect()
}

fn decode_aarch64(code: &[u8], address: u64) -> Vec<Instruction> {
    let decoder = yaxpeax_arm::armv8::a64::InstDecoder::default();
    let describe = |(index, word): (usize, &[u8])| {
        let address = address + 4 * index as u64;
        let decoded = decoder.decode(&mut yaxpeax_arch::U8Reader::new(word)).ok();
        let (text, target) = decoded.map_or((UNDECODED.to_owned(), None), |it| resolve_target(it.to_string(), address));
        let opcode = decoded.map(|decoded| decoded.opcode);
        let flow = match opcode {
            Some(Opcode::BR) => Flow::Computed,
            Some(Opcode::B | Opcode::RET | Opcode::UDF) => Flow::Elsewhere,
            _ => Flow::Onward,
        };
        let is_data = matches!(opcode, Some(Opcode::ADR | Opcode::ADRP | Opcode::LDR));
        let refers_to = target.map(if is_data { Reference::Data } else { Reference::Code });
        Instruction { address, length: word.len(), text, flow, refers_to }
    };
    code.chunks(4).enumerate().map(describe).collect()
}

/// Rewrites a final `$+0x10` or `$-0x10`, so that a target can be found in the listing.
fn resolve_target(text: String, address: u64) -> (String, Option<u64>) {
    let absolute = text.split_once('$').and_then(|(head, distance)| {
        let distance = i64::from_str_radix(&distance.replacen("0x", "", 1), 16).ok()?;
        let target = address.checked_add_signed(distance)?;
        Some((format!("{head}{target:#x}"), Some(target)))
    });
    absolute.unwrap_or((text, None))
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

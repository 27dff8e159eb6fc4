//! Shows the templates: which opcodes have snippets, and one opcode's bytes and holes.

use std::fmt::{self, Display, Formatter};

use anyhow::{Result, bail};
use mimeo_templates::{Arch, Coding, Features, Form, Number, Op, Operand, Role, Shape, Source};

/// Which opcodes have snippets on each architecture, or else the bytes and holes of one opcode's snippets.
///
/// # Errors
/// If no value or memory opcode has that name.
pub fn templates(opcode: Option<&str>) -> Result<String> {
    let Some(name) = opcode else { return Ok(Coverage.to_string()) };
    let letters = |name: &str| name.to_lowercase().replace(['.', '_'], "");
    match Op::ALL.into_iter().find(|op| letters(op.name()) == letters(name)) {
        Some(op) => Ok(Forms(op).to_string()),
        None => bail!("`{name}` has no template; value and memory opcodes do, and `vm templates` lists them"),
    }
}

/// A table of every opcode's snippets on each architecture, and the totals.
struct Coverage;

impl Display for Coverage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut row = |head: &str, cell: &dyn Fn(Arch) -> String| {
            let [first, second] = Arch::ALL.map(cell);
            writeln!(f, "{}", format!("{head:<36}{first:<28}{second}").trim_end())
        };
        row("opcode", &|arch| arch.name().to_owned())?;
        Op::ALL.into_iter().try_for_each(|op| row(op.name(), &|arch| availability(op.forms(arch))))?;
        row("", &|_| String::new())?;
        for (kind, vector) in [("scalar", false), ("vector", true)] {
            row(&format!("{kind} opcodes with snippets"), &|arch| {
                let all = Op::ALL.into_iter().filter(|&op| is_vector(op) == vector);
                let (covered, total) = (all.clone().filter(|op| !op.forms(arch).is_empty()).count(), all.count());
                format!("{covered} of {total} ({}%)", 100 * covered / total.max(1))
            })?;
        }
        Ok(())
    }
}

fn is_vector(op: Op) -> bool {
    op.info().params().iter().chain(&op.info().result).any(|shape| shape.is_vector())
}

/// How many forms there are, and what the least demanding of them needs.
fn availability(forms: &[Form]) -> String {
    let Some(last) = forms.last() else { return "helper".to_owned() };
    let is_general = forms.iter().any(|form| form.features == Features::NONE);
    let plural = if forms.len() == 1 { "" } else { "s" };
    format!("{} snippet{plural}{}", forms.len(), if is_general { String::new() } else { needs(last.features) })
}

fn needs(features: Features) -> String {
    let names: Vec<_> = features.iter().map(|feature| feature.name()).collect();
    if names.is_empty() { String::new() } else { format!(" if {}", names.join(", ")) }
}

/// Every form of one opcode.
struct Forms(Op);

impl Display for Forms {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (op, info) = (self.0, self.0.info());
        let spell = |shape: &Shape| format!("{shape:?}").to_lowercase();
        let params: Vec<_> =
            info.access.map(|_| "address".to_owned()).into_iter().chain(info.params().iter().map(spell)).collect();
        writeln!(
            f,
            "{} ({}) -> {}",
            op.name(),
            params.join(", "),
            info.result.as_ref().map_or("()".to_owned(), spell)
        )?;
        for arch in Arch::ALL {
            if op.forms(arch).is_empty() {
                writeln!(f, "\n{}: helper", arch.name())?;
            }
            op.forms(arch).iter().try_for_each(|form| write_form(f, arch, form))?;
        }
        Ok(())
    }
}

/// Under the bytes, each hole has a row with the bits that it can change.
fn write_form(f: &mut Formatter<'_>, arch: Arch, form: &Form) -> fmt::Result {
    let operands: Vec<_> =
        form.operands().iter().map(|operand| format!("{}: {}", operand.name(), role(operand))).collect();
    let flags = form.condition.map(|condition| format!(" -> {condition:?}")).unwrap_or_default();
    writeln!(f, "\n{} [{}]{}{flags}", arch.name(), operands.join(", "), needs(form.features))?;
    let instructions = form.text().split([';', '\n']).map(str::trim).filter(|text| !text.is_empty());
    instructions.into_iter().try_for_each(|text| writeln!(f, "    {text}"))?;
    let row = |bytes: &[u8], zero: &str| -> String {
        bytes.iter().map(|&byte| if byte == 0 { format!(" {zero}") } else { format!(" {byte:02x}") }).collect()
    };
    writeln!(f, "  {:<18}{}", "bytes", row(form.snippet.bytes(), "00"))?;
    for operand in form.operands() {
        for (index, source) in operand.sources().into_iter().enumerate() {
            let part = match (operand.role, source) {
                (Role::Address(_), Source::Value(_)) => ".displacement",
                (Role::Address(_), Source::Register(_)) => {
                    if index == 0 {
                        ".base"
                    } else {
                        ".index"
                    }
                }
                _ => "",
            };
            let hole = form.snippet.hole(source);
            if hole.iter().any(|&bits| bits != 0) {
                writeln!(f, "  {:<18}{}", format!("{}{part}", operand.name()), row(&hole, ".."))?;
            }
        }
    }
    Ok(())
}

fn role(operand: &Operand) -> String {
    let role = match operand.role {
        Role::Input => "reg".to_owned(),
        Role::Clobber => "clobber".to_owned(),
        Role::Inout => "inout".to_owned(),
        Role::Reuse => "reuse".to_owned(),
        Role::Out => "out".to_owned(),
        Role::Fresh => "fresh".to_owned(),
        Role::Temporary => "temp".to_owned(),
        Role::Constant(bits) => format!("constant {bits:#x}"),
        Role::ShuffleMask(_) => "mask".to_owned(),
        Role::Literal(number) => format!("immediate {}", domain(number)),
        Role::LaneIndex(number) => format!("lane {}", domain(number)),
        Role::FrameSlot(number) => format!("frame slot {}", domain(number)),
        Role::Address(mode) => format!("address + {}", domain(mode.displacement)),
    };
    operand.fixed.map_or(role.clone(), |register| format!("{role} in register {}", register.number()))
}

fn domain(number: Number) -> String {
    match number.coding {
        Coding::Logical32 | Coding::Logical64 => "bitmask".to_owned(),
        Coding::Negated => format!("-({}..={})", number.min, number.max),
        Coding::Plain | Coding::Modulo | Coding::Flags => format!("{}..={}", number.min, number.max),
    }
}

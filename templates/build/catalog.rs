//! Turning all definitions into tables, refusing any that breaks a rule of the compiler.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::definition::{FormSource, NamedSource, OpSource, Sources, trap_named};
use crate::encoding::{Arch, Class, FaultSite, Form, OpInfo, Operand, Role, Snippet, Trap};
use crate::holes::Subject;
use crate::pools::PoolBuilder;
use crate::probe::Assembly;

/// How many registers of each class the baseline can always give a form, besides the base of an address.
fn register_budget(arch: Arch) -> [(Class, usize); 2] {
    match arch {
        Arch::X86_64 => [(Class::Int, 4), (Class::Float, 7)],
        Arch::Aarch64 => [(Class::Int, 7), (Class::Float, 7)],
    }
}

/// Everything that the generator writes.
#[derive(Default)]
pub struct Catalog {
    pub pools: PoolBuilder,
    pub ops: Vec<(OpSource, OpInfo)>,
    pub forms: Vec<Form>,
    pub snippets: Vec<NamedSnippet>,
}

pub struct NamedSnippet {
    pub source: NamedSource,
    pub model: Assembly,
    pub snippet: Snippet,
}

impl Catalog {
    /// Derives every encoder, or says what is wrong with each definition that has none.
    pub fn build(sources: Sources) -> Result<Self, Vec<String>> {
        let mut catalog = Self::default();
        let mut errors = Vec::new();
        for source in sources.snippets {
            let place = format!("{}::{}::{}", source.arch.name(), source.group, source.name);
            errors.extend(within(&place, || catalog.add_snippet(source)).err());
        }
        for source in sources.ops {
            errors.extend(within(source.name, || catalog.add_op(source)).err());
        }
        if errors.is_empty() { Ok(catalog) } else { Err(errors) }
    }

    fn add_snippet(&mut self, source: NamedSource) -> Result<(), String> {
        let subject = Subject::new(source.assemble, None, source.text)?;
        let snippet = subject.encoder(&mut self.pools)?;
        self.snippets.push(NamedSnippet { source, model: subject.model, snippet });
        Ok(())
    }

    fn add_op(&mut self, source: OpSource) -> Result<(), String> {
        let mut info = source.info()?;
        info.name = self.pools.text.intern(source.text_name().as_bytes());
        for (arch, forms) in Arch::ALL.into_iter().zip(&source.forms) {
            info.forms[arch as usize] = crate::encoding::Span(self.forms.len() as u32, forms.len() as u16);
            for form in forms {
                let text = form.text.split_whitespace().collect::<Vec<_>>().join(" ");
                within(&format!("{} `{text}`", arch.name()), || self.add_form(&info, arch, form, &text))?;
            }
        }
        self.ops.push((source, info));
        Ok(())
    }

    fn add_form(&mut self, info: &OpInfo, arch: Arch, source: &FormSource, text: &str) -> Result<(), String> {
        if source.assemble.arch() != arch {
            return Err("it is written for the other architecture".into());
        }
        let subject = Subject::new(source.assemble, Some(info), text)?;
        let operands: Vec<Operand> = (subject.model.operands.iter())
            .map(|declared| Operand { name: self.pools.text.intern(declared.name.as_bytes()), ..declared.operand })
            .collect();
        check_operands(info, source, &operands)?;
        let faults = fault_sites(info, &subject.model)?;
        self.forms.push(Form {
            snippet: subject.encoder(&mut self.pools)?,
            features: source.features,
            condition: source.condition,
            operands: self.pools.operands.intern(&operands),
            faults: self.pools.faults.intern(&faults),
            text: self.pools.text.intern(text.as_bytes()),
        });
        Ok(())
    }
}

/// Names `place` in any failure of `step`. dynasm panics on an immediate that is out of range.
fn within(place: &str, step: impl FnOnce() -> Result<(), String>) -> Result<(), String> {
    let outcome = catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(message.unwrap_or("it cannot be assembled").to_owned())
    });
    outcome.map_err(|error| format!("{place}: {error}"))
}

fn check_operands(info: &OpInfo, form: &FormSource, operands: &[Operand]) -> Result<(), String> {
    let count = |test: &dyn Fn(&Operand) -> bool| operands.iter().filter(|operand| test(operand)).count();
    let is_result = |operand: &Operand| matches!(operand.role, Role::Out | Role::Fresh | Role::Inout | Role::Reuse);
    let is_number = |operand: &Operand| matches!(operand.role, Role::Literal(_) | Role::LaneIndex(_));

    if count(&|operand| operand.input.is_some()) != info.params().len() + usize::from(info.access.is_some()) {
        return Err("its inputs do not match the signature".into());
    }
    if count(&is_result) + usize::from(form.condition.is_some()) != usize::from(info.result.is_some()) {
        return Err("it needs one result register or condition for each result".into());
    }
    if count(&|operand| is_result(operand) && Some(operand.class) != info.result.map(|shape| shape.class())) > 0 {
        return Err("its result is in a register of the wrong class".into());
    }
    if count(&is_number) > 1 {
        return Err("it has more than one immediate".into());
    }
    for (class, budget) in register_budget(form.assemble.arch()) {
        let takes_register = |operand: &Operand| !is_number(operand) && !matches!(operand.role, Role::FrameSlot(_));
        if count(&|operand| operand.class == class && takes_register(operand)) > budget {
            return Err(format!("it needs more than {budget} registers of class {class:?}"));
        }
    }
    Ok(())
}

fn fault_sites(info: &OpInfo, model: &Assembly) -> Result<Vec<FaultSite>, String> {
    let site = |&(name, at): &(&str, usize)| match trap_named(name) {
        Some(trap) if info.traps().any(|declared| declared == trap) => Ok(FaultSite { at: at as u16, trap }),
        _ => Err(format!("`{name}` is not a trap of this opcode")),
    };
    let sites = model.marks.iter().map(site).collect::<Result<Vec<_>, _>>()?;
    if info.access.is_some() && !sites.iter().any(|site| site.trap == Trap::MemoryOutOfBounds) {
        return Err("it does not use its address".into());
    }
    Ok(sites)
}

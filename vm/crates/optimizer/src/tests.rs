//! Checks the IR that the mid-end leaves, for what no result can show.

use std::sync::Arc;

use cranelift_codegen::Context;
use cranelift_codegen::ir::{Inst, InstructionData, Opcode};
use mimeo_code::{CodegenOptions, ModuleEnv, NoProfile};
use mimeo_module::settings::Settings;
use mimeo_module::statistics::Statistics;
use mimeo_module::{Entity, Module};
use mimeo_runtime::BoundsMode;

use super::{Constants, Request, backend};

struct Optimized {
    context: Context,
    counts: Statistics,
}

impl Optimized {
    fn new(text: &str, export: &str, settings: Settings) -> Self {
        let module = Arc::new(Module::decode(wat::parse_str(text).unwrap().into()).unwrap());
        let Some(Entity::Func(func)) = module.export(export) else { panic!("no function {export}") };
        let func = module.defined(func).unwrap();
        let env = &ModuleEnv::new(module, CodegenOptions::new(&settings, BoundsMode::Guarded));
        let request =
            Request { env, constants: &Constants::of(env), profile: &NoProfile, func, header: None, listing: false };
        let (job, pending) = request.translate().unwrap();
        let mid_end = if job.isa.prefers_own_back_end() { backend::simplify } else { backend::optimize };
        let mut context = mid_end(job.function, job.isa).unwrap();
        context.compute_loop_analysis();
        Self { context, counts: pending.metadata.statistics }
    }

    fn instructions(&self, opcode: Opcode) -> Vec<Inst> {
        let function = &self.context.func;
        let all = function.layout.blocks().flat_map(|block| function.layout.block_insts(block));
        all.filter(|&inst| function.dfg.insts[inst].opcode() == opcode).collect()
    }

    /// How many loads of immutable fields lie outside loops, and how many inside.
    fn immutable_loads(&self) -> (usize, usize) {
        let Context { func, loop_analysis, .. } = &self.context;
        let is_immutable = |inst: &Inst| {
            let region = func.dfg.insts[*inst].alias_region(&func.dfg);
            region.is_some_and(|region| func.dfg.alias_regions[region].description == "frozen object")
        };
        let is_outside = |inst: &Inst| loop_analysis.innermost_loop(func.layout.inst_block(*inst).unwrap()).is_none();
        let loads: Vec<_> = self.instructions(Opcode::Load).into_iter().filter(is_immutable).collect();
        let outside = loads.iter().filter(|inst| is_outside(inst)).count();
        (outside, loads.len() - outside)
    }
}

const FOLD: &str = include_str!("../../../tests/tiering/fold-126.wat");

#[test]
fn calls_through_the_vtables_of_escaped_objects_fold_to_a_constant() {
    let sum = Optimized::new(FOLD, "sum", Settings::default());
    let function = &sum.context.func;
    assert_eq!(sum.instructions(Opcode::CallIndirect), [], "{function}");
    let [exit] = sum.instructions(Opcode::Return)[..] else { panic!("{function}") };
    let result = function.dfg.value_def(function.dfg.inst_args(exit)[0]).unwrap_inst();
    assert_eq!(function.dfg.insts[result], InstructionData::UnaryImm { opcode: Opcode::Iconst, imm: 126.into() });
    assert_eq!((sum.counts.direct_calls, sum.counts.left_indirect_calls), (3, 0));
}

#[test]
fn without_devirtualization_the_calls_stay_indirect() {
    let sum = Optimized::new(FOLD, "sum", Settings { devirtualize: false, ..Settings::default() });
    assert_eq!(sum.instructions(Opcode::CallIndirect).len(), 3);
    assert_eq!((sum.counts.direct_calls, sum.counts.loads_forwarded), (0, 0));
}

#[test]
fn a_loop_loads_an_immutable_vtable_once() {
    let text = r#"(module
        (rec
            (type $object (struct (field (ref $vtable))))
            (type $vtable (struct (field (ref $method))))
            (type $method (func (param (ref null $object)))))
        (func $send (param $this (ref null $object))
            (call_ref $method (local.get $this) (struct.get $vtable 0 (struct.get $object 0 (local.get $this)))))
        (func (export "repeat") (param $this (ref null $object)) (param $n i32)
            (loop $again
                (call $send (local.get $this))
                (call $send (local.get $this))
                (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))"#;
    let repeat = Optimized::new(text, "repeat", Settings::default());
    assert_eq!(repeat.immutable_loads(), (2, 0), "{}", repeat.context.func);
}

#[test]
fn only_a_table_that_nothing_can_write_proves_a_target() {
    let direct_calls = |table: &str, more: &str| {
        let text = format!(
            r#"(module
                (table $t {table} 1 funcref)
                (elem (i32.const 0) $target)
                (func $target)
                (func (export "call") (call_indirect (i32.const 0)))
                {more})"#
        );
        Optimized::new(&text, "call", Settings::default()).counts.direct_calls
    };
    assert_eq!(direct_calls("", ""), 1);
    assert_eq!(
        direct_calls("", "(table $u 1 funcref) (func (table.copy $u $t (i32.const 0) (i32.const 0) (i32.const 1)))"),
        1
    );
    assert_eq!(direct_calls(r#"(export "t")"#, ""), 0);
    assert_eq!(direct_calls(r#"(import "" "t")"#, ""), 0);
    for write in [
        "(table.set (i32.const 0) (ref.null func))",
        "(drop (table.grow (ref.null func) (i32.const 1)))",
        "(table.fill (i32.const 0) (ref.null func) (i32.const 1))",
        "(table.copy (i32.const 0) (i32.const 0) (i32.const 1))",
        "(table.init 0 (i32.const 0) (i32.const 0) (i32.const 0))",
    ] {
        assert_eq!(direct_calls("", &format!("(func {write})")), 0, "{write}");
    }
}

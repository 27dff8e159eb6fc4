//! What a frame holds, as WebAssembly sees it, at each place where it can be suspended.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use wasmparser::types::CoreTypeId;
use wasmparser::{
    self as wp, Encoding, FuncToValidate, FuncValidator, FunctionBody, Operator, UnpackedIndex, Validator,
    ValidatorResources,
};

use crate::live_locals::live_locals;
use crate::outline::parse_section;
use crate::{DefinedFuncIndex, FEATURES, FuncIndex, HeapType, Module, ModuleOffset, RefType, TypeIndex, ValType};

const DATA_COUNT_SECTION: u8 = 12;
const EXNREF: ValType = ValType::Ref(RefType { nullable: false, heap: HeapType::Exn });

pub struct FrameShape {
    pub func: DefinedFuncIndex,
    /// The start of the body, a `loop` that has just been entered, or a call that has taken its operands.
    pub offset: ModuleOffset,
    /// The type of the function that the frame is waiting for, if it is at a call.
    pub awaits: Option<TypeIndex>,
    /// The [live](crate::live_locals) ones, in order.
    pub locals: Vec<(u32, ValType)>,
    /// From the bottom. The exception of each open legacy `catch` lies under that clause's operands.
    pub operands: Vec<ValType>,
}

impl FrameShape {
    /// Those of the locals, then those of the operands.
    pub fn types(&self) -> impl Iterator<Item = ValType> {
        self.locals.iter().map(|&(_, ty)| ty).chain(self.operands.iter().copied())
    }
}

pub type FrameShapes = HashMap<ModuleOffset, Arc<FrameShape>>;

impl Module {
    /// The shape at each of `offsets`.
    ///
    /// # Errors
    /// If a frame cannot be suspended at one of them, or if the shapes hold over `most` values in all.
    pub fn frame_shapes(&self, mut offsets: Vec<ModuleOffset>, most: usize) -> Result<FrameShapes> {
        offsets.sort_unstable();
        offsets.dedup();
        if let Some(shapes) = self.remembered_shapes(&offsets) {
            ensure!(shapes.values().map(|shape| shape.types().count()).sum::<usize>() <= most, TOO_MANY);
            return Ok(shapes);
        }
        let mut survey = Survey::new(self, most)?;
        for offsets in offsets.chunk_by(|&left, &right| self.function_at(left) == self.function_at(right)) {
            survey.function(self.function_at(offsets[0]), offsets)?;
        }
        match offsets.iter().find(|offset| !survey.shapes.contains_key(offset)) {
            Some(offset) => bail!("there is no function entry, loop or call at offset {:#x}", offset.0),
            None => {
                self.remember_shapes(&survey.shapes);
                Ok(survey.shapes)
            }
        }
    }
}

/// Validates functions again, to see the types in the middle of them.
struct Survey<'a> {
    module: &'a Module,
    resources: ValidatorResources,
    type_indices: HashMap<CoreTypeId, TypeIndex>,
    values_left: usize,
    shapes: FrameShapes,
}

const TOO_MANY: &str = "the frames lack some of their values";

impl<'a> Survey<'a> {
    fn new(module: &'a Module, values_left: usize) -> Result<Self> {
        let &first_body = module.bodies.values().next().context("the module has no code")?;
        let mut validator = Validator::new_with_features(FEATURES);
        validator.version(1, Encoding::Module, &(0..8))?;
        for &(id, span) in &module.sections {
            if id == DATA_COUNT_SECTION {
                validator.data_count_section(module.reader(span)?.read_var_u32()?, &(0..0))?;
            } else if let Some(section) = parse_section(&module.bytes, id, span)? {
                validator.payload(&section)?;
            }
        }
        let types = validator.types(0).expect("a module is being validated");
        let type_indices = module.types.keys().map(|index| (types.core_type_at_in_module(index.0), index)).collect();
        validator.code_section_start(&(0..0))?;
        let resources = validator.code_section_entry(&FunctionBody::new(module.reader(first_body)?))?.resources;
        Ok(Self { module, resources, type_indices, values_left, shapes: FrameShapes::new() })
    }

    fn function(&mut self, func: DefinedFuncIndex, offsets: &[ModuleOffset]) -> Result<()> {
        let (module, index) = (self.module, self.module.func_index(func));
        let body = module.body(func)?;
        let is_wanted = |offset| offsets.binary_search(&offset).is_ok();
        let live = live_locals(&body, is_wanted, self.values_left)?.context(TOO_MANY)?;

        let (resources, ty) = (self.resources.clone(), module.functions[index].0);
        let mut validator =
            FuncToValidate { resources, index: index.0, ty, features: FEATURES }.into_validator(Default::default());
        validator.read_locals(&mut body.get_binary_reader())?;
        let mut site = Site { func, offset: module.bodies[func].start, awaits: None, catches: Vec::new() };
        let mut operators = body.get_operators_reader()?;
        for (&wanted, locals) in offsets.iter().filter_map(|offset| live.get_key_value(offset)) {
            while site.offset != wanted {
                let (operator, offset) = operators.read_with_offset()?;
                validator.op(offset, &operator)?;
                site.follow(module, &validator, &operator, ModuleOffset(offset as u32));
            }
            self.add_shape(&validator, &site, locals)?;
        }
        Ok(())
    }

    fn add_shape(&mut self, validator: &FuncValidator<ValidatorResources>, site: &Site, live: &[u32]) -> Result<()> {
        let &Site { func, offset, awaits, ref catches } = site;
        let top = validator.operand_stack_height() as usize;
        let height = top - awaits.map_or(0, |ty| self.module.types[ty].signature().results.len());
        self.values_left = self.values_left.checked_sub(live.len() + height + catches.len()).context(TOO_MANY)?;

        let (mut operands, mut catches) = (Vec::new(), catches.iter().peekable());
        for position in 0..=height {
            while catches.next_if(|catch| catch.height == position).is_some() {
                operands.push(EXNREF);
            }
            if position < height {
                let ty = validator.get_operand_type(top - 1 - position).flatten();
                operands.push(self.convert(ty.with_context(|| format!("offset {:#x} is never reached", offset.0))?));
            }
        }
        let local = |&index| (index, self.convert(validator.get_local_type(index).expect("the body names it")));
        let locals = live.iter().map(local).collect();
        self.shapes.insert(offset, Arc::new(FrameShape { func, offset, awaits, locals, operands }));
        Ok(())
    }

    /// The validator names defined types by ids of its own.
    fn convert(&self, ty: wp::ValType) -> ValType {
        if let wp::ValType::Ref(ty) = ty
            && let wp::HeapType::Concrete(UnpackedIndex::Id(id)) | wp::HeapType::Exact(UnpackedIndex::Id(id)) =
                ty.heap_type()
        {
            let heap = self.module.types[self.type_indices[&id]].heap_type();
            return ValType::Ref(RefType { nullable: ty.is_nullable(), heap });
        }
        self.module.val_type(ty)
    }
}

/// The instruction that has just been validated.
struct Site {
    func: DefinedFuncIndex,
    offset: ModuleOffset,
    awaits: Option<TypeIndex>,
    /// The outermost first.
    catches: Vec<OpenCatch>,
}

struct OpenCatch {
    /// How many constructs are open, this one included.
    depth: u32,
    /// How many operands lie under it.
    height: usize,
}

impl Site {
    fn follow(
        &mut self,
        module: &Module,
        validator: &FuncValidator<ValidatorResources>,
        operator: &Operator<'_>,
        offset: ModuleOffset,
    ) {
        self.offset = offset;
        self.awaits = match *operator {
            Operator::Call { function_index } => Some(module.functions[FuncIndex(function_index)]),
            Operator::CallIndirect { type_index, .. } | Operator::CallRef { type_index } => Some(TypeIndex(type_index)),
            _ => None,
        };
        let depth = validator.control_stack_height();
        if let Operator::Catch { .. } | Operator::CatchAll = operator {
            self.catches.pop_if(|catch| catch.depth == depth);
            self.catches.extend(validator.get_control_frame(0).map(|frame| OpenCatch { depth, height: frame.height }));
        }
        self.catches.pop_if(|catch| catch.depth > depth);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_frames_are_surveyed_once() {
        let bytes = wat::parse_str("(module (func (param i32) (drop (local.get 0))) (func))").unwrap();
        let module = Module::decode(bytes.into()).unwrap();
        let [first, second] = [0, 1].map(|func| module.bodies[DefinedFuncIndex(func)].start);
        let shape = |offset, most| module.frame_shapes(vec![offset], most).map(|shapes| shapes[&offset].clone());
        assert!(Arc::ptr_eq(&shape(first, 1).unwrap(), &shape(first, 1).unwrap()));
        assert!(shape(first, 0).is_err());
        assert_eq!(shape(second, 0).unwrap().func, DefinedFuncIndex(1));
    }
}

//! Accesses to linear memory, kept close together so that they meet.

use std::sync::LazyLock;

use mimeo_templates::Op;

use super::function::Writer;
use super::types::Ty;
use super::values::{Choices, gives};

static LOADS: LazyLock<[Choices; 5]> =
    LazyLock::new(|| std::array::from_fn(|ty| Choices::new(|op| op.info().access.is_some() && gives(op, ty))));
static STORES: LazyLock<Choices> = LazyLock::new(|| Choices::new(|op| op.info().result.is_none()));

impl Writer<'_> {
    pub fn load(&mut self, ty: Ty) {
        let op = self.choose(&LOADS[ty as usize]);
        self.access(op);
    }

    pub fn store(&mut self) {
        let op = self.choose(&STORES);
        self.access(op);
    }

    pub fn bulk_memory(&mut self) {
        let (memory, ty) = self.memory();
        match self.tape.below(7) {
            0 | 1 => {
                self.address(ty, 1);
                self.value(Ty::I32);
                self.length(ty);
                self.line(format!("memory.fill {memory}"));
            }
            2..=4 => {
                let (source, source_ty) = self.memory();
                self.address(ty, 1);
                self.address(source_ty, 1);
                self.length(ty.min(source_ty));
                self.line(format!("memory.copy {memory} {source}"));
            }
            5 => {
                self.address(ty, 1);
                (0..2).for_each(|_| self.index(Ty::I32, 15));
                let drop = if self.risks() { " data.drop $data" } else { "" };
                self.line(format!("memory.init {memory} $data{drop}"));
            }
            _ => {
                self.index(ty, 1);
                self.line(format!("memory.grow {memory} memory.size {memory}"));
                self.consume(&[ty, ty]);
            }
        }
    }

    fn access(&mut self, op: Op) {
        let ((memory, ty), access) = (self.memory(), op.info().access.expect("the opcode uses memory"));
        let alignment = if access.atomic { access.width.into() } else { 1 };
        self.address(ty, alignment);
        let offset = match self.risks() {
            true => self.tape.pick(&[65_400, 65_536, 0x7fff_ffff, 0xffff_ff00u32]),
            false => self.tape.pick(&[0, 0, 16, 128, 4096, 65_264]),
        };
        self.apply(op, &format!(" {memory} offset={offset}"));
    }

    /// Pushes an address, and at a risk one that is near the end of the first page.
    fn address(&mut self, ty: Ty, alignment: u32) {
        self.index(ty, 255 & !(alignment - 1));
        if self.risks() {
            self.line(format!("{ty}.const 65400 {ty}.add"));
        }
    }

    /// Pushes a length. Small constants are the ones that compilers expand in line.
    fn length(&mut self, ty: Ty) {
        if self.tape.one_in(2) {
            let length = self.tape.pick(&[8, 0, 1, 2, 3, 4, 7, 12, 16, 17, 24, 31, 32, 33, 48, 64, 65]);
            return self.line(format!("{ty}.const {length}"));
        }
        self.index(ty, 127);
    }

    /// One of the program's memories, with the type of its addresses.
    fn memory(&mut self) -> (&'static str, Ty) {
        let memory = self.tape.pick(self.traits.memories);
        (memory, if memory == "$wide_memory" { Ty::I64 } else { Ty::I32 })
    }
}

//! Structs, arrays and casts.

use super::function::Writer;
use super::types::Ty::{self, *};

/// Each array type, with the type that its elements have on the stack. No array is shorter than eight elements.
const ARRAYS: [(Ty, Ty); 3] = [(Bytes, I32), (Longs, I64), (Nodes, Node)];
/// The types to test an [`Any`] against.
const CASTS: [&str; 9] = ["$node", "$branch", "i31", "struct", "array", "$bytes", "$longs", "eq", "none"];

impl Writer<'_> {
    /// Pushes a reference that is new, or that is read from somewhere.
    pub fn object(&mut self, ty: Ty) {
        match ty {
            Method => self.method(),
            Node => self.node(),
            Any => self.any(),
            Exception => self.caught_exception(),
            _ => self.array(ty),
        }
    }

    /// Pushes a number that comes from a reference.
    pub fn read_object(&mut self, ty: Ty) {
        let (choice, extension) = (self.tape.below(9), self.tape.pick(&["s", "u"]));
        let (operands, code): (&[Ty], String) = match (ty, choice) {
            (I32, 0) => (&[Node], "struct.get $node 0".into()),
            (I32, 1) => (&[Node], format!("struct.get_{extension} $node {}", self.tape.pick(&[1, 7]))),
            (I32, 2) => return self.element(Bytes, &format!("_{extension}")),
            (I32, 3) => (&[Longs], "array.len".into()),
            (I32, 4) => (&[Node, Node], "ref.eq".into()),
            (I32, 5) => (&[Any], "ref.is_null".into()),
            (I32, 6) => (&[I32], format!("ref.i31 i31.get_{extension}")),
            (I32, _) => {
                (&[Any], format!("ref.test (ref {}{})", self.tape.pick(&["", "null "]), self.tape.pick(&CASTS)))
            }
            (I64, 0..4) => (&[Node], "struct.get $node 5".into()),
            (I64, _) => return self.element(Longs, ""),
            (F64, _) => (&[Node], "struct.get $node 2".into()),
            (F32, _) => (&[Node], "struct.get $node 0 f32.convert_i32_s".into()),
            _ => {
                self.new_node(true);
                return self.line("struct.get $branch 9");
            }
        };
        self.values(operands);
        self.line(code);
    }

    /// Writes a statement that changes an object.
    pub fn mutate_object(&mut self) {
        let (array, element) = self.tape.pick(&ARRAYS);
        let name = array.heap();
        match self.tape.below(9) {
            0..=2 => {
                let (field, ty) = self.tape.pick(&[(0, I32), (3, Node), (1, I32), (2, F64), (7, I32)]);
                self.values(&[Node, ty]);
                self.line(format!("struct.set $node {field}"));
            }
            3 => {
                self.value(Node);
                self.vtable();
                self.line("struct.set $node 6");
            }
            4 => {
                self.position(array, 7);
                self.value(element);
                self.line(format!("array.set {name}"));
            }
            5 => {
                self.position(array, 3);
                self.value(element);
                self.index(I32, 3);
                self.line(format!("array.fill {name}"));
            }
            6 => {
                (0..2).for_each(|_| self.position(array, 3));
                self.index(I32, 3);
                self.line(format!("array.copy {name} {name}"));
            }
            7 => {
                self.position(Bytes, 3);
                (0..2).for_each(|_| self.index(I32, 3));
                self.line("array.init_data $bytes $data");
            }
            _ => {
                self.index(I32, 3);
                self.value(Any);
                self.line("table.set $any_table");
            }
        }
    }

    fn node(&mut self) {
        let choice = self.tape.below(8);
        if choice < 4 {
            return self.new_node(choice % 2 == 1);
        }
        // These may find null or something else, and then fall back on another node.
        let found = self.open("block", &[], &[Node]);
        match choice {
            4 => {
                self.value(Node);
                self.line(format!("struct.get $node 3 br_on_non_null {found}"));
            }
            5 => {
                self.element(Nodes, "");
                let test = if self.risks() { "ref.as_non_null br" } else { "br_on_non_null" };
                self.line(format!("{test} {found}"));
            }
            6 => {
                self.value(Any);
                let target = self.tape.pick(&CASTS[..2]);
                self.line(format!("br_on_cast {found} anyref (ref {target}) call $see_any"));
            }
            _ => {
                let other = self.open("block", &[], &[Any]);
                self.value(Any);
                let cast = if self.risks() { "ref.cast".to_owned() } else { format!("br_on_cast_fail {other} anyref") };
                self.line(format!("{cast} (ref $node) br {found}"));
                self.close("end drop");
            }
        }
        self.value(Node);
        self.close("end");
    }

    fn new_node(&mut self, is_branch: bool) {
        self.values(&[I32, I32, F64, Node]);
        self.vtable();
        self.value(I64);
        self.vtable();
        self.values(if is_branch { &[I32, Any, V128] } else { &[I32] });
        self.line(if is_branch { "struct.new $branch" } else { "struct.new $node" });
    }

    fn vtable(&mut self) {
        let line = self.tape.pick(&[
            "global.get $first_vtable",
            "global.get $second_vtable",
            "(struct.new $vtable (ref.func $allocate) (ref.func $countdown))",
        ]);
        self.line(line);
    }

    fn any(&mut self) {
        let (operands, code): (&[Ty], _) = match self.tape.below(7) {
            0 => (&[I32], "ref.i31"),
            1 | 2 => (&[Node], "nop"),
            3 => (&[Bytes], "extern.convert_any any.convert_extern"),
            4 => (&[Longs], "ref.cast eqref"),
            5 => (&[I32], "i32.const 3 i32.and table.get $any_table"),
            _ => (&[], "ref.null none"),
        };
        self.values(operands);
        self.line(code);
    }

    fn array(&mut self, array: Ty) {
        let (name, element) = (array.heap(), ARRAYS.iter().find(|pair| pair.0 == array).expect("it is an array").1);
        let length = |writer: &mut Self| {
            writer.value(I32);
            writer.line("i32.const 7 i32.and i32.const 8 i32.add");
        };
        match self.tape.below(5) {
            1 => {
                length(self);
                self.line(format!("array.new_default {name}"));
            }
            2 => {
                self.values(&[element; 8]);
                self.line(format!("array.new_fixed {name} 8"));
            }
            3 if array == Bytes => {
                self.index(I32, 15);
                length(self);
                self.line("array.new_data $bytes $data");
            }
            _ => {
                self.value(element);
                length(self);
                self.line(format!("array.new {name}"));
            }
        }
    }

    /// Pushes an array and an index into it.
    fn position(&mut self, array: Ty, mask: u32) {
        self.value(array);
        self.index(I32, mask);
    }

    fn element(&mut self, array: Ty, suffix: &str) {
        self.position(array, 7);
        self.line(format!("array.get{suffix} {}", array.heap()));
    }
}

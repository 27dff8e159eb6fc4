//! Calls of every kind, and changes to where the virtual ones lead.

use super::function::{Callee, Writer};
use super::types::{Ty, clause};

/// Where linear memory holds four table indices, as C++ objects hold pointers to their vtables. Stores reach it too.
const VTABLE_POINTERS: u32 = 240;

impl Writer<'_> {
    pub fn call_statement(&mut self) {
        if self.traits.continuations && self.tape.one_in(2) {
            return self.suspend();
        }
        match self.pick_callee(|_| true) {
            Some(callee) if !self.tape.one_in(4) => {
                self.call(&callee, "");
                self.consume(&callee.results);
            }
            _ if self.traits.imports && self.tape.one_in(4) => {
                self.value(Ty::I32);
                self.line("call $print");
            }
            _ => {
                self.virtual_call("");
                self.consume(&[Ty::I32]);
            }
        }
    }

    /// Pushes a value that a call has given.
    pub fn call_for(&mut self, ty: Ty) {
        match self.pick_callee(|callee| callee.results.first() == Some(&ty)) {
            Some(callee) => {
                self.call(&callee, "");
                self.consume(&callee.results[1..]);
            }
            None if ty == Ty::I32 => self.virtual_call(""),
            None => {
                self.value(ty);
                self.call_statement();
            }
        }
    }

    /// Pushes the function's results, or hands that job to a tail call.
    pub fn ending(&mut self) {
        let (results, throws) = (self.own.results.clone(), self.own.throws);
        // A tail call leaves this function's handlers behind.
        match self.pick_callee(|callee| callee.results == results && (throws || !callee.throws)) {
            Some(callee) if self.tape.one_in(2) => self.call(&callee, "return_"),
            None if results == [Ty::I32] && self.tape.one_in(3) => self.virtual_call("return_"),
            _ => self.values(&results),
        }
    }

    /// Ends the function with a tail call to an element that is of another type, null, or outside its table.
    pub fn failing_tail_call(&mut self, way: usize) {
        let results = clause("result", &self.own.results);
        self.line(format!("i32.const 0 i32.const {} return_call_indirect $fixed_table (param i32){results}", 8 + way));
    }

    /// Writes a statement that changes the target of later virtual calls.
    pub fn retarget(&mut self) {
        let (table, ty) = self.table(false);
        match self.tape.below(7) {
            0 | 1 => {
                let place = VTABLE_POINTERS + self.tape.below(4) as u32 * 4;
                self.line(format!("i32.const {place}"));
                self.value(Ty::I32);
                self.line("i32.store $memory");
            }
            2 | 3 => {
                self.index(ty, 7);
                self.method();
                self.line(format!("table.set {table}"));
            }
            4 => {
                self.index(ty, 3);
                self.method();
                self.index(ty, 3);
                self.line(format!("table.fill {table}"));
            }
            5 => {
                let copies = self.tape.one_in(2);
                self.index(ty, 3);
                (0..2).for_each(|_| self.index(if copies { ty } else { Ty::I32 }, 3));
                self.line(if copies {
                    format!("table.copy {table} {table}")
                } else {
                    format!("table.init {table} $methods")
                });
            }
            _ => {
                self.method();
                self.index(ty, 3);
                self.line(format!("table.grow {table} table.size {table}"));
                self.consume(&[ty, ty]);
            }
        }
    }

    /// Pushes a reference to a method.
    pub fn method(&mut self) {
        match self.tape.below(5) {
            1 if self.traits.references => {
                self.value(Ty::Node);
                let (field, slot) = (self.tape.pick(&[4, 6]), self.tape.below(2));
                self.line(format!("struct.get $node {field} struct.get $vtable {slot}"));
            }
            2 if self.traits.references => self.value(Ty::Method),
            3 => {
                let (table, ty) = self.table(true);
                self.index(ty, 7);
                self.line(format!("table.get {table} ref.cast (ref null $method)"));
            }
            _ => {
                let methods = ["$add", "$mix", "$count", "$countdown", "$rewire", "$allocate"];
                let method = self.tape.pick(&methods[..methods.len() - usize::from(!self.traits.references)]);
                self.line(format!("ref.func {method}"));
            }
        }
    }

    fn pick_callee(&mut self, wanted: impl Fn(&Callee) -> bool) -> Option<Callee> {
        let may_throw = self.may_throw();
        let suits = |callee: &&Callee| wanted(callee) && self.affords(callee.cost) && (may_throw || !callee.throws);
        let callees: Vec<&Callee> = self.callees.iter().filter(suits).collect();
        (!callees.is_empty()).then(|| self.tape.pick(&callees).clone())
    }

    /// Calls one of the program's functions. `prefix` makes it a tail call.
    fn call(&mut self, callee: &Callee, prefix: &str) {
        self.own.cost += self.repeats * callee.cost;
        self.values(&callee.params);
        if self.traits.continuations && self.tape.one_in(3) {
            return self.line(format!("{prefix}call ${}_driver", callee.name));
        }
        if !self.tape.one_in(4) {
            return self.line(format!("{prefix}call ${}", callee.name));
        }
        let index = self.callees.iter().position(|other| other.name == callee.name).expect("the callee is listed");
        let signature = clause("param", &callee.params) + &clause("result", &callee.results);
        self.line(format!("i32.const {index} {prefix}call_indirect $functions{signature}"));
    }

    /// Calls a method that is found at run time, which leaves an `i32`.
    fn virtual_call(&mut self, prefix: &str) {
        self.values(&[Ty::I32, Ty::I64]);
        let (table, ty) = self.table(true);
        match self.tape.below(6) {
            0 | 1 => {
                let mask = if self.risks() { 15 } else { self.tape.pick(&[1, 3, 7]) };
                self.index(ty, mask);
            }
            2 | 3 => {
                self.index(Ty::I32, 12);
                self.line(format!("{ty}.load8_u $memory offset={VTABLE_POINTERS} {ty}.const 7 {ty}.and"));
            }
            choice => {
                self.method();
                let call = if choice == 5 && self.traits.imports { "call $foreign_apply" } else { "call_ref $method" };
                return self.line(format!("{prefix}{call}"));
            }
        }
        self.line(format!("{prefix}call_indirect {table} (type $method)"));
    }

    /// A table of methods, with the type of its indices.
    fn table(&mut self, only_to_read: bool) -> (&'static str, Ty) {
        match self.tape.below(6) {
            1 | 2 if only_to_read => ("$fixed_table", Ty::I32),
            3 if self.traits.imports => ("$open_table", Ty::I32),
            4 => ("$wide_table", Ty::I64),
            _ => ("$table", Ty::I32),
        }
    }
}

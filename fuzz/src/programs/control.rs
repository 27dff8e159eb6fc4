//! Blocks, loops and branches that carry values.

use super::function::{Label, Writer};
use super::types::{Ty, clause};

/// The most jumps that one state machine makes.
const STEPS: u64 = 6;

impl Writer<'_> {
    /// Writes a block, an `if`, a loop or a handler that leaves `results`.
    pub fn construct(&mut self, results: &[Ty]) {
        let params = if self.tape.one_in(3) { results.to_vec() } else { self.types(&[0, 0, 0, 1, 2, 5]) };
        match self.tape.below(9) {
            0 | 1 => {
                self.values(&params);
                self.open("block", &params, results);
                self.arm(&params, results);
                self.close("end");
            }
            2 | 3 => self.conditional(&params, results),
            4 => self.switch(results),
            7 if self.affords(STEPS * 100) => {
                self.state_machine();
                self.values(results);
            }
            5 | 6 if self.traits.exceptions => self.guarded(&params, results),
            _ => {
                let trips = self.tape.pick(&[2, 1, 3, 5, 12, 40]);
                self.counted_loop(trips, &params, results, |writer| writer.arm(&params, &params));
            }
        }
    }

    /// Begins a construct, and gives the name of its label.
    pub fn open(&mut self, keyword: &str, params: &[Ty], results: &[Ty]) -> String {
        let name = self.fresh_name("l");
        self.line(format!("{keyword} {name}{}{}", clause("param", params), clause("result", results)));
        self.labels.push(Label { name: name.clone(), carried: results.to_vec(), counter: None, is_catch: false });
        name
    }

    pub fn close(&mut self, keyword: &str) {
        self.labels.pop();
        self.line(keyword);
    }

    /// Writes `else` or `catch`.
    pub fn divide(&mut self, keyword: &str) {
        let label = self.labels.pop().expect("a construct is open");
        self.line(keyword);
        self.labels.push(Label { is_catch: keyword.starts_with("catch"), ..label });
    }

    /// Turns `params` on the stack into `results`. Those that both begin with stay on the stack throughout.
    pub fn arm(&mut self, params: &[Ty], results: &[Ty]) {
        let shared = params.iter().zip(results).take_while(|(param, result)| param == result).count();
        let kept = shared - self.tape.below(shared + 1);
        self.consume(&params[kept..]);
        self.statements();
        self.values(&results[kept..]);
        if self.tape.one_in(12) {
            // What follows this is valid, but never runs.
            self.leave();
            self.statement();
        }
    }

    /// Writes a loop whose `body` turns `params` into new ones.
    pub fn counted_loop(&mut self, trips: u64, params: &[Ty], results: &[Ty], body: impl FnOnce(&mut Self)) {
        let trips = if self.affords(trips * 100) { trips } else { 1 };
        let name = self.fresh_name("counter");
        let counter = self.scratch(name, Ty::I32);
        self.line(format!("(local.set {counter} (i32.const {trips}))"));
        self.values(params);
        self.open("loop", params, results);
        let label = self.labels.last_mut().expect("the loop is open");
        (label.carried, label.counter) = (params.to_vec(), Some(counter));
        let label = label.clone();
        self.repeats *= trips;
        body(self);
        self.branch_if(&label);
        self.repeats /= trips;
        if params != results {
            self.consume(params);
            self.values(results);
        }
        self.close("end");
    }

    /// Writes a statement that may leave a construct or go round a loop.
    pub fn branch(&mut self) {
        match self.pick_label(|_| true) {
            Some(label) if !self.tape.one_in(3) => {
                self.values(&label.carried);
                self.branch_if(&label);
                self.consume(&label.carried);
            }
            _ => self.seldom(Self::leave),
        }
    }

    /// Writes code that runs under two conditions, so that what follows it mostly runs too.
    pub fn seldom(&mut self, write: impl FnOnce(&mut Self)) {
        self.condition();
        self.condition();
        self.line("i32.and");
        self.open("if", &[], &[]);
        write(self);
        self.close("end");
    }

    pub fn pick_label(&mut self, wanted: impl Fn(&Label) -> bool) -> Option<Label> {
        let labels: Vec<_> = self.labels.iter().rev().filter(|label| wanted(label)).cloned().collect();
        (!labels.is_empty()).then(|| self.tape.pick(&labels))
    }

    /// Pushes whether the counter is still positive.
    fn count_down(&mut self, counter: &str) {
        self.line(format!(
            "(i32.gt_s (local.tee {counter} (i32.sub (local.get {counter}) (i32.const 1))) (i32.const 0))"
        ));
    }

    fn branch_if(&mut self, label: &Label) {
        match &label.counter {
            Some(counter) => self.count_down(counter),
            None => self.condition(),
        }
        self.line(format!("br_if {}", label.name));
    }

    /// Writes code that control does not pass.
    fn leave(&mut self) {
        if self.risks() {
            return self.line("unreachable");
        }
        let Some(label) = self.pick_label(|label| label.counter.is_none()).filter(|_| !self.tape.one_in(5)) else {
            self.ending();
            return self.line("return");
        };
        self.values(&label.carried);
        if self.tape.one_in(2) {
            let same = |other: &Label| other.counter.is_none() && other.carried == label.carried;
            let targets: String =
                (0..self.tape.below(6)).filter_map(|_| self.pick_label(same)).map(|it| it.name + " ").collect();
            self.index(Ty::I32, 7);
            return self.line(format!("br_table {targets}{}", label.name));
        }
        self.line(format!("br {}", label.name));
    }

    fn conditional(&mut self, params: &[Ty], results: &[Ty]) {
        self.values(params);
        self.condition();
        self.open("if", params, results);
        self.arm(params, results);
        if params != results || self.tape.one_in(2) {
            self.divide("else");
            self.arm(params, results);
        }
        self.close("end");
    }

    /// A loop around a `br_table`, whose cases name the next one by a constant, as compilers write `goto`.
    fn state_machine(&mut self) {
        let [state, other, counter] = ["state", "other", "counter"].map(|stem| {
            let name = self.fresh_name(stem);
            self.scratch(name, Ty::I32)
        });
        self.index(Ty::I32, 7);
        self.line(format!("(local.set {state}) (local.set {counter} (i32.const {STEPS}))"));
        let header = self.open("loop", &[], &[]);
        self.labels.last_mut().expect("the loop is open").counter = Some(counter.clone());
        self.repeats *= STEPS;
        let cases: Vec<_> = (0..2 + self.tape.below(4)).map(|_| self.open("block", &[], &[])).collect();
        let targets: String = (0..1 + self.tape.below(7)).map(|_| format!(" {}", self.tape.pick(&cases))).collect();
        self.line(format!("local.get {state} br_table{targets}"));
        for _ in &cases {
            self.close("end");
            self.statements();
            if !self.tape.one_in(4) {
                self.count_down(&counter);
                self.open("if", &[], &[]);
                let (local, next) = (if self.tape.one_in(8) { &other } else { &state }, self.tape.below(8));
                self.line(format!("i32.const {next} local.set {local} br {header}"));
                self.close("end");
            }
        }
        self.repeats /= STEPS;
        self.close("end");
    }

    /// Nested blocks that a `br_table` leaves, each with another value under it.
    fn switch(&mut self, results: &[Ty]) {
        let mut cases = Vec::new();
        for _ in 0..2 + self.tape.below(3) {
            let under = if cases.is_empty() { Vec::new() } else { self.types(&[0, 1]) };
            self.values(&under);
            cases.push((self.open("block", &[], results), under));
        }
        self.values(results);
        self.index(Ty::I32, 7);
        let targets: String = (0..6).map(|_| format!(" {}", self.tape.pick(&cases).0)).collect();
        self.line(format!("br_table{targets}"));
        for (_, under) in cases.drain(1..).rev() {
            self.close("end");
            self.arm(&[&under, results].concat(), results);
        }
        self.close("end");
    }
}

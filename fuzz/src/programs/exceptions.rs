//! Handlers and throws, in both encodings.

use super::function::Writer;
use super::types::Ty::{self, *};

type Tag = (&'static str, &'static [Ty]);

impl Writer<'_> {
    /// Whether an exception thrown here would be caught, as far as this function can tell.
    pub fn may_throw(&mut self) -> bool {
        self.protection > 0 || self.own.throws || self.risks()
    }

    /// Writes a statement that may throw.
    pub fn throw(&mut self) {
        if !self.may_throw() {
            return self.guarded(&[], &[]);
        }
        self.condition();
        if self.traits.imports && self.tape.one_in(4) {
            return self.line("call $foreign_throw");
        }
        self.open("if", &[], &[]);
        match self.pick_label(|label| label.is_catch) {
            Some(label) if self.tape.one_in(2) => self.line(format!("rethrow {}", label.name)),
            _ if self.traits.references && self.tape.one_in(3) => {
                self.value(Exception);
                let skip = if self.risks() { "" } else { "br_on_null 0 " };
                self.line(format!("{skip}throw_ref"));
            }
            _ => {
                let (tag, payload) = self.tag();
                self.values(payload);
                self.line(format!("throw {tag}"));
            }
        }
        self.close("end");
    }

    /// Writes a construct with handlers that leaves `results`.
    pub fn guarded(&mut self, params: &[Ty], results: &[Ty]) {
        let mut tags: Vec<Option<Tag>> = (0..self.tape.below(3)).map(|_| Some(self.tag())).collect();
        let takes_all = !self.may_throw() || !self.tape.one_in(3);
        tags.extend(takes_all.then_some(None));
        if self.traits.extensions && self.tape.one_in(2) {
            self.legacy_try(params, results, &tags)
        } else {
            self.try_table(params, results, &tags)
        }
    }

    /// Pushes an exception that has just been caught.
    pub fn caught_exception(&mut self) {
        let label = self.open("block", &[], &[Exception]);
        self.values(&[I32, I64]);
        self.line(format!("(try_table (param i32 i64) (catch_all_ref {label}) (throw $number_tag)) unreachable"));
        self.close("end");
    }

    fn tag(&mut self) -> Tag {
        match self.tape.below(6) {
            1 => ("$empty_tag", &[]),
            2 => ("$wide_tag", &[F32, V128, I32, F64, I64]),
            3 if self.traits.references => ("$node_tag", &[Node, I32]),
            4 if self.traits.imports => ("$foreign_tag", &[I32, F64]),
            _ => ("$number_tag", &[I32, I64]),
        }
    }

    /// The code that handlers cover. It always has a chance to throw, between other effects.
    fn covered(&mut self, params: &[Ty], results: &[Ty], tags: &[Option<Tag>]) {
        let takes_all = u32::from(tags.contains(&None));
        self.protection += takes_all;
        self.statements();
        self.nested(|writer| if writer.tape.one_in(2) { writer.call_statement() } else { writer.throw() });
        self.arm(params, results);
        self.protection -= takes_all;
    }

    fn legacy_try(&mut self, params: &[Ty], results: &[Ty], tags: &[Option<Tag>]) {
        self.values(params);
        self.open("try", params, results);
        self.covered(params, results, tags);
        if tags.is_empty() && self.tape.one_in(2) {
            let depth = self.tape.below(self.labels.len().min(3));
            return self.close(&format!("delegate {depth}"));
        }
        for tag in tags {
            self.divide(&tag.map_or("catch_all".to_owned(), |(name, _)| format!("catch {name}")));
            self.arm(tag.map_or(&[], |(_, payload)| payload), results);
        }
        self.close("end");
    }

    fn try_table(&mut self, params: &[Ty], results: &[Ty], tags: &[Option<Tag>]) {
        let done = self.open("block", &[], results);
        let (mut clauses, mut landings) = (String::new(), Vec::new());
        for tag in tags {
            let by_reference = self.traits.references && self.tape.one_in(2);
            let mut carried = tag.map_or(Vec::new(), |(_, payload)| payload.to_vec());
            carried.extend(by_reference.then_some(Exception));
            let (label, suffix) = (self.open("block", &[], &carried), if by_reference { "_ref" } else { "" });
            clauses += &match tag {
                Some((name, _)) => format!(" (catch{suffix} {name} {label})"),
                None => format!(" (catch_all{suffix} {label})"),
            };
            landings.push(carried);
        }
        self.values(params);
        self.open("try_table", params, results);
        self.line(clauses.trim_start());
        self.covered(params, results, tags);
        self.close("end");
        for carried in landings.iter().rev() {
            self.line(format!("br {done}"));
            self.close("end");
            self.arm(carried, results);
        }
        self.close("end");
    }
}

//! Suspensions at any point of a function, and the drivers that resume them.
//!
//! The host calls a function through a driver that handles both tags. The program's own drivers handle one, so that the
//! other takes several prompts with it.

use super::function::{Callee, Writer};
use super::types::{Ty, clause};

impl Writer<'_> {
    pub fn suspend(&mut self) {
        let tag = self.tape.pick(&["$near_tag", "$far_tag"]);
        self.value(Ty::I32);
        self.line(format!("suspend {tag}"));
        self.consume(&[Ty::I64]);
    }
}

/// `$NAME_driver` and any export, which do what the function does, in a continuation.
pub fn drivers(callee: &Callee) -> String {
    let Callee { name, params, results, is_exported, .. } = callee;
    let (signature, results) = (clause("param", params) + &clause("result", results), clause("result", results));
    let arguments: String = (0..params.len()).map(|index| format!(" local.get {index}")).collect::<Vec<_>>().concat();
    let driver = |heading: String, tags: &[&str]| {
        let on = |label: &str| tags.iter().map(|tag| format!(" (on {tag} {label})")).collect::<Vec<_>>().concat();
        format!(
            "
  (func {heading}{signature} (local $rest (ref null ${name}_rest))
    (block $paused (result i32 (ref ${name}_rest))
     {arguments} ref.func ${name} cont.new ${name}_whole resume ${name}_whole{} return)
    (loop $again (param i32 (ref ${name}_rest))
      local.set $rest call $answer local.get $rest
      cont.bind ${name}_rest ${name}_bound resume ${name}_bound{} return)
    unreachable)",
            on("$paused"),
            on("$again"),
        )
    };
    let mut text = format!("\n  (elem declare func ${name})");
    for (part, signature) in [("whole", &signature), ("rest", &format!(" (param i64){results}")), ("bound", &results)] {
        text += &format!(
            "\n  (type ${name}_{part}_code (func{signature})) (type ${name}_{part} (cont ${name}_{part}_code))"
        );
    }
    text += &driver(format!("${name}_driver"), &["$near_tag"]);
    text.extend(is_exported.then(|| driver(format!("(export {name:?})"), &["$near_tag", "$far_tag"])));
    text
}

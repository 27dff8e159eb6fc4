;; The module that generated programs import from. Its memory and globals are its own, so a call that ran with the
;; caller's instance would give another result.
(module
  (type $method (func (param i32 i64) (result i32)))
  (memory $own 1)
  (memory (export "memory") 1 3)
  (global $calls (mut i32) (i32.const 0))
  (global (export "global") (mut i64) (i64.const -5))
  (tag $tag (export "tag") (param i32 f64))
  (func (export "method") (type $method)
    (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
    (i64.store $own (i32.const 8) (i64.add (i64.load $own (i32.const 8)) (local.get 1)))
    (i32.add (i32.load $own (i32.const 8)) (i32.xor (global.get $calls) (local.get 0))))
  (func (export "apply") (param i32 i64 (ref null $method)) (result i32)
    (return_call_ref $method (local.get 0) (local.get 1) (local.get 2)))
  (func (export "throw") (param i32)
    (if (local.get 0) (then (throw $tag (global.get $calls) (f64.const 1.5))))))

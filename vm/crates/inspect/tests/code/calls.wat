;; Direct, recursive and indirect calls. The profile shows one target, which is then guarded and inlined.
(module
  (type $unary (func (param i32) (result i32)))
  (table (export "table") funcref (elem $double $fib))
  (func $double (type $unary) (i32.shl (local.get 0) (i32.const 1)))
  (func $fib (type $unary)
    (if (i32.lt_u (local.get 0) (i32.const 2)) (then (return (local.get 0))))
    (i32.add (call $fib (i32.sub (local.get 0) (i32.const 1))) (call $fib (i32.sub (local.get 0) (i32.const 2)))))
  (func $apply (param $x i32) (param $method i32) (result i32)
    (call_indirect (type $unary) (local.get $x) (local.get $method)))
  (func (export "train") (local $round i32)
    (loop $again
      (drop (call $apply (local.get $round) (i32.const 0)))
      (br_if $again (i32.lt_u (local.tee $round (i32.add (local.get $round) (i32.const 1))) (i32.const 1000))))))

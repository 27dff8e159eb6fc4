;; A threaded interpreter in miniature: each step tail-calls the next, directly or through a table.
;; `run N` takes N rounds of three steps and gives 7 N.
(module
  (type $step (func (param $left i32) (param $sum i64) (result i64)))
  (table funcref (elem $even $odd))
  (func $next (type $step)
    (if (i32.eqz (local.get 0)) (then (return (local.get 1))))
    (return_call_indirect (type $step) (local.get 0) (local.get 1) (i32.and (local.get 0) (i32.const 1))))
  (func $even (type $step) (return_call $count (local.get 0) (i64.add (local.get 1) (i64.const 5))))
  (func $odd (type $step) (return_call $count (local.get 0) (i64.sub (local.get 1) (i64.const -5))))
  (func $count (type $step)
    (return_call $next (i32.sub (local.get 0) (i32.const 1)) (i64.add (local.get 1) (i64.const 2))))
  (func (export "run") (param $rounds i32) (result i64) (return_call $next (local.get $rounds) (i64.const 0))))

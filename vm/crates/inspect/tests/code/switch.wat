;; The loop of an interpreter. The profile shows that the call in the last case has never run.
(module
  (memory 1)
  (data (i32.const 0) "\00\01\00\02")
  (func $unknown (param i32) (i32.store (i32.const 64) (local.get 0)))
  (func $run (param $pc i32) (result i32) (local $top i32)
    (loop $next
      (local.set $pc (i32.add (local.get $pc) (i32.const 1)))
      (block $other (block $halt (block $double (block $increment
        (br_table $increment $double $halt $other (i32.load8_u (local.get $pc))))
        (local.set $top (i32.add (local.get $top) (i32.const 1))) (br $next))
        (local.set $top (i32.shl (local.get $top) (i32.const 1))) (br $next))
        (return (local.get $top)))
      (call $unknown (local.get $pc))
      (br $next))
    (unreachable))
  (func (export "train") (drop (call $run (i32.const -1)))))

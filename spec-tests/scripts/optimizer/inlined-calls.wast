;; An inlined call behaves as a call: its locals start at zero, and its tail calls leave its handlers behind.

(module
  (tag $e)
  (table $t (export "t") funcref (elem $throw))
  (func $throw (result i32) (throw $e))
  (func $count (result i32) (local i32) (local.tee 0 (i32.add (local.get 0) (i32.const 1))))
  (func $direct (result i32) (block (try_table (catch_all 0) (return_call $throw))) (i32.const 1))
  (func $indirect (result i32)
    (block (try_table (catch_all 0) (return_call_indirect $t (result i32) (i32.const 0))))
    (i32.const 1))
  (func $delegate (result i32) try (result i32) try (result i32) (call $throw) delegate 1 catch_all (i32.const 1) end)

  (func (export "fresh_locals") (param $n i32) (result i32) (local $sum i32)
    (loop $again
      (local.set $sum (i32.add (local.get $sum) (i32.add (call $count) (call $count))))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))
  (func (export "direct") (result i32) (block (try_table (catch $e 0) (return (call $direct)))) (i32.const 2))
  (func (export "indirect") (result i32) (block (try_table (catch $e 0) (return (call $indirect)))) (i32.const 2))
  (func (export "delegate") (result i32) (block (try_table (catch $e 0) (return (call $delegate)))) (i32.const 2)))

(assert_return (invoke "fresh_locals" (i32.const 100)) (i32.const 200))
(assert_return (invoke "direct") (i32.const 2))
(assert_return (invoke "indirect") (i32.const 2))
(assert_return (invoke "delegate") (i32.const 2))

;; A function that escapes from a failed instantiation sees its private table as that left it.
(module $host
  (table (export "t") 1 funcref)
  (func (export "call") (result i32) (call_indirect (result i32) (i32.const 0))))
(register "host" $host)
(assert_trap
  (module
    (import "host" "t" (table $shared 1 funcref))
    (table $private 1 funcref)
    (func $escapes (result i32) (call_indirect $private (result i32) (i32.const 0)))
    (func $target (result i32) (i32.const 1))
    (elem (table $shared) (i32.const 0) func $escapes)
    (elem (table $shared) (i32.const 1) func $escapes)
    (elem (table $private) (i32.const 0) func $target))
  "out of bounds table access")
(assert_trap (invoke $host "call") "uninitialized element")

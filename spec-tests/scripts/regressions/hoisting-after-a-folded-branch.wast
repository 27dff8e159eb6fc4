;; The table folds, so the inner loop is entered from the first state. What it reads of that state cannot move above it.
(module
  (memory 1)
  (func (export "sum") (param $at i32) (param $n i32) (result i32) (local $state i32) (local $sum i32)
    (loop $dispatch
      (block $done (block $again (block $start
        (br_table $start $again $done (local.get $state)))
        (i32.store (local.get $at) (i32.mul (local.get $n) (local.get $n)))
        (local.set $state (i32.const 1))
        (br $dispatch))
        (local.set $sum (i32.add (local.get $sum) (i32.mul (i32.load (local.get $at)) (i32.const 77))))
        (if (local.tee $n (i32.sub (local.get $n) (i32.const 1)))
          (then (local.set $state (i32.const 1)) (br $dispatch)))))
    (local.get $sum)))

(assert_return (invoke "sum" (i32.const 8) (i32.const 3)) (i32.const 2079))

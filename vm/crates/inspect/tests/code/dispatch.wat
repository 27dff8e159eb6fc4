;; `goto` as Go expresses it. Optimized code jumps forwards and backwards past the table.
(module
  (func (param $n i32) (result i32) (local $state i32) (local $sum i32)
    loop $dispatch
      block $done block $step block $test
        (br_table $test $step $done (local.get $state))
      end
        (if (i32.eqz (local.get $n)) (then (local.set $state (i32.const 2)) (br $dispatch)))
      end
        (local.set $sum (i32.add (local.get $sum) (local.get $n)))
        (local.set $n (i32.sub (local.get $n) (i32.const 1)))
        (local.set $state (i32.const 0))
        (br $dispatch)
      end
    end
    (local.get $sum)))

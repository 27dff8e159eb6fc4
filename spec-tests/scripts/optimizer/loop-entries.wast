;; Optimized code that starts at an inner loop keeps the handlers, operands and loops around it.

(module
  (tag $stop (param i32))
  (type $box (struct (field i32)))
  (func $stop_at (param $i i32) (param $limit i32)
    (if (i32.eq (local.get $i) (local.get $limit)) (then (throw $stop (local.get $i)))))

  ;; Each round throws out of the inner loop to the outer loop's header, with a reference waiting below both.
  (func (export "handler_in_outer_loop") (result i32) (local $i i32) (local $limit i32)
    (struct.new $box (i32.const 7))
    (i32.const 0)
    (loop $round (param i32) (result i32)
      (local.set $limit (i32.add (i32.const 100)))
      (if (i32.lt_u (local.get $limit) (i32.const 500))
        (then (try_table (catch $stop $round)
          (loop $inner
            (drop (struct.new $box (i32.const 0)))
            (call $stop_at (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $limit))
            (br $inner)))))
      (local.get $i))
    (local.set $i)
    (i32.add (struct.get $box 0) (local.get $i)))

  (func (export "legacy_handlers") (result i32) (local $i i32)
    (i32.const 1000)
    try (result i32)
      try
        try
          (loop $again
            (call $stop_at (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 300))
            (br $again))
        delegate 1
      catch_all
        unreachable
      end
      (i32.const -1)
    catch $stop
    end
    (i32.add))

  (func (export "second_arm") (param $n i32) (result i64) (local $i i32) (local $sum i64)
    (loop $outer (result i64)
      (i64.const 5)
      (if (param i64) (result i64) (i32.and (local.get $n) (i32.const 1))
        (then (i64.add (i64.const 1)))
        (else
          (local.set $i (i32.const 100))
          (loop $inner (param i64) (result i64)
            (i64.add (i64.const 2))
            (br_if $inner (local.tee $i (i32.sub (local.get $i) (i32.const 1)))))))
      (local.tee $sum (i64.add (local.get $sum)))
      (br_if $outer (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))

(assert_return (invoke "handler_in_outer_loop") (i32.const 407))
(assert_return (invoke "legacy_handlers") (i32.const 1300))
(assert_return (invoke "second_arm" (i32.const 4)) (i64.const 422))

;; Locals that are not live together share a place. The unused ones are here so that every tier analyses the function.
(module
  (type $box (struct (field i32)))
  (tag $tag)
  (global $sink (mut i32) (i32.const 0))
  (func $throw_if (param i32) (if (local.get 0) (then (throw $tag))))

  ;; A local that one path leaves unwritten is zero there, whatever has had its place.
  (func (export "one_arm_writes") (param i32) (result i32)
    (local $old i32) (local $new i32)
    (local i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64)
    (local.set $old (i32.const 99))
    (global.set $sink (local.get $old))
    (if (local.get 0) (then (local.set $new (i32.const 5))))
    (local.get $new))

  ;; A value that the next iteration reads outlives its last mention.
  (func (export "back_edge") (param i32) (result i32)
    (local $carried i32) (local $late i32) (local $sum i32)
    (local i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64)
    (local.set $carried (i32.const 3))
    (loop $again
      (local.set $sum (i32.add (local.get $sum) (local.get $carried)))
      (local.set $late (i32.sub (local.get 0) (i32.const 1)))
      (br_if $again (local.tee 0 (local.get $late))))
    (local.get $sum))

  ;; A first value is given once, not in each iteration.
  (func (export "written_in_one_iteration") (param i32) (result i32)
    (local $kept i32) (local $sum i32)
    (local i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64)
    (loop $again
      (if (i32.eq (local.get 0) (i32.const 3)) (then (local.set $kept (i32.const 10))))
      (local.set $sum (i32.add (local.get $sum) (local.get $kept)))
      (br_if $again (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))
    (local.get $sum))

  ;; An exception passes over the write, in both encodings.
  (func (export "try_table") (param i32) (result i32)
    (local $old i32) (local $new i32)
    (local i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64)
    (global.set $sink (local.tee $old (i32.const 99)))
    (block $caught
      (try_table (catch $tag $caught) (call $throw_if (local.get 0)) (local.set $new (i32.const 5))))
    (local.get $new))

  (func (export "delegate") (param i32) (result i32)
    (local $seen i32) (local $other i32)
    (local i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64)
    (local.set $seen (i32.const 4))
    try $outer
      try
        (global.set $sink (local.tee $other (i32.const 99)))
        try (call $throw_if (local.get 0)) delegate $outer
      catch_all
        unreachable
      end
      (local.set $seen (i32.const 5))
    catch $tag
    end
    (local.get $seen))

  ;; A read that waits on the stack keeps its value when another local takes the place.
  (func (export "waiting_read") (param i32) (result i32)
    (local $first i32) (local $second i32)
    (local i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64)
    (local.set $first (local.get 0))
    (local.get $first)
    (local.set $second (i32.add (local.get $second) (i32.const 1)))
    (i32.sub (local.get $second)))

  ;; All of a vector is cleared.
  (func (export "vector") (param i32) (result i32)
    (local $old v128) (local $new v128)
    (local i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64)
    (global.set $sink (v128.any_true (local.tee $old (v128.const i64x2 -1 -1))))
    (if (local.get 0) (then (local.set $new (v128.const i64x2 0 1))))
    (v128.any_true (local.get $new)))

  ;; References that share a place are found by the collector, and start as null.
  (func (export "references") (param i32) (result i32)
    (local $first (ref $box)) (local $second (ref null $box)) (local $sum i32)
    (local i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64
      i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64 i64)
    (local.set $first (struct.new $box (i32.const 1)))
    (drop (struct.new $box (i32.const 0)))
    (local.set $sum (struct.get $box 0 (local.get $first)))
    (if (local.get 0) (then (local.set $second (struct.new $box (i32.const 20)))))
    (drop (struct.new $box (i32.const 0)))
    (block $null
      (return (i32.add (local.get $sum) (struct.get $box 0 (br_on_null $null (local.get $second))))))
    (local.get $sum))
)

(assert_return (invoke "one_arm_writes" (i32.const 1)) (i32.const 5))
(assert_return (invoke "one_arm_writes" (i32.const 0)) (i32.const 0))
(assert_return (invoke "back_edge" (i32.const 1)) (i32.const 3))
(assert_return (invoke "back_edge" (i32.const 5000)) (i32.const 15000))
(assert_return (invoke "written_in_one_iteration" (i32.const 5000)) (i32.const 30))
(assert_return (invoke "written_in_one_iteration" (i32.const 2)) (i32.const 0))
(assert_return (invoke "try_table" (i32.const 0)) (i32.const 5))
(assert_return (invoke "try_table" (i32.const 1)) (i32.const 0))
(assert_return (invoke "delegate" (i32.const 0)) (i32.const 5))
(assert_return (invoke "delegate" (i32.const 1)) (i32.const 4))
(assert_return (invoke "waiting_read" (i32.const 10)) (i32.const 9))
(assert_return (invoke "vector" (i32.const 1)) (i32.const 1))
(assert_return (invoke "vector" (i32.const 0)) (i32.const 0))
(assert_return (invoke "references" (i32.const 1)) (i32.const 21))
(assert_return (invoke "references" (i32.const 0)) (i32.const 1))

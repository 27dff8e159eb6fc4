;; Rule: making, filling and copying a range of an array writes exactly that range, whether it is short or long and
;; however it overlaps its source. Each of the first exports gives the first length for which that fails, or -1.
(module
  (type $shorts (array (mut i16)))
  (type $vectors (array (mut v128)))
  (type $box (struct (field i32)))
  (type $boxes (array (mut (ref null $box))))

  ;; 160 elements, each its own index.
  (func $counting (result (ref $shorts)) (local $array (ref $shorts)) (local $at i32)
    (local.set $array (array.new_default $shorts (i32.const 160)))
    (loop $again
      (array.set $shorts (local.get $array) (local.get $at) (local.get $at))
      (br_if $again (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 160))))
    (local.get $array))

  ;; Whether the array counts, except for $len elements at $to, which start at $first and grow by $step.
  (func $holds (param $array (ref $shorts)) (param $to i32) (param $len i32) (param $first i32) (param $step i32)
    (result i32)
    (local $at i32) (local $place i32)
    (loop $again
      (local.set $place (i32.sub (local.get $at) (local.get $to)))
      (if (i32.ne
            (array.get_u $shorts (local.get $array) (local.get $at))
            (select
              (i32.add (local.get $first) (i32.mul (local.get $place) (local.get $step)))
              (local.get $at)
              (i32.lt_u (local.get $place) (local.get $len))))
        (then (return (i32.const 0))))
      (br_if $again (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 160))))
    (i32.const 1))

  (func (export "copy every length") (param $to i32) (param $from i32) (param $in_place i32) (result i32)
    (local $len i32) (local $array (ref $shorts))
    (loop $again
      (local.set $array (call $counting))
      (array.copy $shorts $shorts
        (local.get $array) (local.get $to)
        (select (result (ref $shorts)) (local.get $array) (call $counting) (local.get $in_place)) (local.get $from)
        (local.get $len))
      (if (i32.eqz (call $holds (local.get $array) (local.get $to) (local.get $len) (local.get $from) (i32.const 1)))
        (then (return (local.get $len))))
      (br_if $again (i32.lt_u (local.tee $len (i32.add (local.get $len) (i32.const 1))) (i32.const 70))))
    (i32.const -1))

  (func (export "fill every length") (result i32) (local $len i32) (local $array (ref $shorts))
    (loop $again
      (local.set $array (call $counting))
      (array.fill $shorts (local.get $array) (i32.const 3) (i32.const 0x7_1234) (local.get $len))
      (if (i32.eqz (call $holds (local.get $array) (i32.const 3) (local.get $len) (i32.const 0x1234) (i32.const 0)))
        (then (return (local.get $len))))
      (br_if $again (i32.lt_u (local.tee $len (i32.add (local.get $len) (i32.const 1))) (i32.const 70))))
    (i32.const -1))

  ;; Each array is read after the next has been made, which would overwrite one that had too little room.
  (func (export "make every length") (result i32)
    (local $len i32) (local $shorts (ref $shorts)) (local $vectors (ref $vectors)) (local $boxes (ref $boxes))
    (local $last i32)
    (loop $again
      (local.set $last (local.get $len))
      (local.set $len (i32.add (local.get $len) (i32.const 1)))
      (local.set $shorts (array.new $shorts (i32.const 1) (local.get $len)))
      (local.set $vectors (array.new $vectors (v128.const i32x4 0 0 0 20) (local.get $len)))
      (local.set $boxes (array.new $boxes (struct.new $box (i32.const 300)) (local.get $len)))
      (if (i32.ne
            (i32.add
              (i32.add
                (array.len (array.new_default $shorts (local.get $last)))
                (array.get_u $shorts (local.get $shorts) (local.get $last)))
              (i32.add
                (i32x4.extract_lane 3 (array.get $vectors (local.get $vectors) (local.get $last)))
                (struct.get $box 0 (array.get $boxes (local.get $boxes) (local.get $last)))))
            (i32.add (local.get $last) (i32.const 321)))
        (then (return (local.get $len))))
      (br_if $again (i32.lt_u (local.get $len) (i32.const 70))))
    (i32.const -1))

  (func $or_null (param $is_null i32) (result (ref null $shorts))
    (select (result (ref null $shorts)) (ref.null none) (call $counting) (local.get $is_null)))
  (func (export "copy") (param $to i32) (param $from i32) (param $len i32) (param $source_is_null i32)
    (array.copy $shorts $shorts
      (call $counting) (local.get $to) (call $or_null (local.get $source_is_null)) (local.get $from) (local.get $len)))
  (func (export "fill") (param $to i32) (param $len i32) (param $is_null i32)
    (array.fill $shorts (call $or_null (local.get $is_null)) (local.get $to) (i32.const 0) (local.get $len))))

(assert_return (invoke "copy every length" (i32.const 5) (i32.const 6) (i32.const 1)) (i32.const -1))
(assert_return (invoke "copy every length" (i32.const 6) (i32.const 5) (i32.const 1)) (i32.const -1))
(assert_return (invoke "copy every length" (i32.const 30) (i32.const 5) (i32.const 1)) (i32.const -1))
(assert_return (invoke "copy every length" (i32.const 6) (i32.const 80) (i32.const 0)) (i32.const -1))
(assert_return (invoke "fill every length") (i32.const -1))
(assert_return (invoke "make every length") (i32.const -1))

(assert_return (invoke "copy" (i32.const 150) (i32.const 150) (i32.const 10) (i32.const 0)))
(assert_return (invoke "copy" (i32.const 160) (i32.const 160) (i32.const 0) (i32.const 0)))
(assert_trap (invoke "copy" (i32.const 151) (i32.const 0) (i32.const 10) (i32.const 0)) "out of bounds array access")
(assert_trap (invoke "copy" (i32.const 0) (i32.const 151) (i32.const 10) (i32.const 0)) "out of bounds array access")
(assert_trap (invoke "copy" (i32.const -1) (i32.const 0) (i32.const 2) (i32.const 0)) "out of bounds array access")
(assert_trap (invoke "copy" (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 1)) "null array reference")
;; A null source comes before a target that is out of bounds.
(assert_trap (invoke "copy" (i32.const 200) (i32.const 0) (i32.const 1) (i32.const 1)) "null array reference")
(assert_return (invoke "fill" (i32.const 159) (i32.const 1) (i32.const 0)))
(assert_trap (invoke "fill" (i32.const 159) (i32.const 2) (i32.const 0)) "out of bounds array access")
(assert_trap (invoke "fill" (i32.const -1) (i32.const 1) (i32.const 0)) "out of bounds array access")
(assert_trap (invoke "fill" (i32.const 0) (i32.const 0) (i32.const 1)) "null array reference")

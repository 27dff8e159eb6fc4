;; A short array is filled and copied several elements at a time, which must show neither in its elements nor in the
;; object that follows it. `new_*` makes two arrays of each length up to 50, and counts the elements that hold `expected`.
(module
  (type $i8 (array (mut i8)))
  (func (export "new_i8") (param $x i32) (param $expected i32) (result i32)
    (local $len i32) (local $at i32) (local $right i32) (local $first (ref $i8)) (local $second (ref $i8))
    (loop $lengths
      (local.set $first (array.new $i8 local.get $x (local.get $len)))
      (local.set $second (array.new $i8 local.get $x (local.get $len)))
      (local.set $at (array.len (local.get $second)))
      (loop $elements
        (if (local.get $at) (then
          (local.set $at (i32.sub (local.get $at) (i32.const 1)))
          local.get $first local.get $at array.get_u $i8 local.get $expected i32.eq
          local.get $second local.get $at array.get_u $i8 local.get $expected i32.eq
          (local.set $right (i32.add (i32.and) (local.get $right)))
          (br $elements))))
      (br_if $lengths (i32.le_u (local.tee $len (i32.add (local.get $len) (i32.const 1))) (i32.const 50))))
    (local.get $right))
  (type $i16 (array (mut i16)))
  (func (export "new_i16") (param $x i32) (param $expected i32) (result i32)
    (local $len i32) (local $at i32) (local $right i32) (local $first (ref $i16)) (local $second (ref $i16))
    (loop $lengths
      (local.set $first (array.new $i16 local.get $x (local.get $len)))
      (local.set $second (array.new $i16 local.get $x (local.get $len)))
      (local.set $at (array.len (local.get $second)))
      (loop $elements
        (if (local.get $at) (then
          (local.set $at (i32.sub (local.get $at) (i32.const 1)))
          local.get $first local.get $at array.get_u $i16 local.get $expected i32.eq
          local.get $second local.get $at array.get_u $i16 local.get $expected i32.eq
          (local.set $right (i32.add (i32.and) (local.get $right)))
          (br $elements))))
      (br_if $lengths (i32.le_u (local.tee $len (i32.add (local.get $len) (i32.const 1))) (i32.const 50))))
    (local.get $right))
  (type $i32 (array (mut i32)))
  (func (export "new_i32") (param $x i32) (param $expected i32) (result i32)
    (local $len i32) (local $at i32) (local $right i32) (local $first (ref $i32)) (local $second (ref $i32))
    (loop $lengths
      (local.set $first (array.new $i32 local.get $x (local.get $len)))
      (local.set $second (array.new $i32 local.get $x (local.get $len)))
      (local.set $at (array.len (local.get $second)))
      (loop $elements
        (if (local.get $at) (then
          (local.set $at (i32.sub (local.get $at) (i32.const 1)))
          local.get $first local.get $at array.get $i32 local.get $expected i32.eq
          local.get $second local.get $at array.get $i32 local.get $expected i32.eq
          (local.set $right (i32.add (i32.and) (local.get $right)))
          (br $elements))))
      (br_if $lengths (i32.le_u (local.tee $len (i32.add (local.get $len) (i32.const 1))) (i32.const 50))))
    (local.get $right))
  (type $f32 (array (mut f32)))
  (func (export "new_f32") (param $x i32) (param $expected i32) (result i32)
    (local $len i32) (local $at i32) (local $right i32) (local $first (ref $f32)) (local $second (ref $f32))
    (loop $lengths
      (local.set $first (array.new $f32 (f32.reinterpret_i32 (local.get $x)) (local.get $len)))
      (local.set $second (array.new $f32 (f32.reinterpret_i32 (local.get $x)) (local.get $len)))
      (local.set $at (array.len (local.get $second)))
      (loop $elements
        (if (local.get $at) (then
          (local.set $at (i32.sub (local.get $at) (i32.const 1)))
          local.get $first local.get $at array.get $f32 i32.reinterpret_f32 local.get $expected i32.eq
          local.get $second local.get $at array.get $f32 i32.reinterpret_f32 local.get $expected i32.eq
          (local.set $right (i32.add (i32.and) (local.get $right)))
          (br $elements))))
      (br_if $lengths (i32.le_u (local.tee $len (i32.add (local.get $len) (i32.const 1))) (i32.const 50))))
    (local.get $right))
  (type $i31 (array (mut i31ref)))
  (func (export "new_i31") (param $x i32) (param $expected i32) (result i32)
    (local $len i32) (local $at i32) (local $right i32) (local $first (ref $i31)) (local $second (ref $i31))
    (loop $lengths
      (local.set $first (array.new $i31 (ref.i31 (local.get $x)) (local.get $len)))
      (local.set $second (array.new $i31 (ref.i31 (local.get $x)) (local.get $len)))
      (local.set $at (array.len (local.get $second)))
      (loop $elements
        (if (local.get $at) (then
          (local.set $at (i32.sub (local.get $at) (i32.const 1)))
          local.get $first local.get $at array.get $i31 i31.get_u local.get $expected i32.eq
          local.get $second local.get $at array.get $i31 i31.get_u local.get $expected i32.eq
          (local.set $right (i32.add (i32.and) (local.get $right)))
          (br $elements))))
      (br_if $lengths (i32.le_u (local.tee $len (i32.add (local.get $len) (i32.const 1))) (i32.const 50))))
    (local.get $right))
  ;; Copies within the digits 1 to 8, and gives them as one number.
  (func (export "copy") (param $to i32) (param $from i32) (param $len i32) (result i32)
    (local $digits (ref $i32)) (local $at i32) (local $number i32)
    (local.set $digits (array.new_fixed $i32 8
      (i32.const 1) (i32.const 2) (i32.const 3) (i32.const 4) (i32.const 5) (i32.const 6) (i32.const 7) (i32.const 8)))
    (array.copy $i32 $i32 (local.get $digits) (local.get $to) (local.get $digits) (local.get $from) (local.get $len))
    (loop $next
      (local.set $number
        (i32.add (i32.mul (local.get $number) (i32.const 10)) (array.get $i32 (local.get $digits) (local.get $at))))
      (br_if $next (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 8))))
    (local.get $number)))
(assert_return (invoke "new_i8" (i32.const 0xa1b2c3d4) (i32.const 0xd4)) (i32.const 1275))
(assert_return (invoke "new_i16" (i32.const 0xa1b2c3d4) (i32.const 0xc3d4)) (i32.const 1275))
(assert_return (invoke "new_i32" (i32.const 0xa1b2c3d4) (i32.const 0xa1b2c3d4)) (i32.const 1275))
(assert_return (invoke "new_f32" (i32.const 0xa1b2c3d4) (i32.const 0xa1b2c3d4)) (i32.const 1275))
(assert_return (invoke "new_i31" (i32.const 0xa1b2c3d4) (i32.const 0x21b2c3d4)) (i32.const 1275))
(assert_return (invoke "copy" (i32.const 0) (i32.const 1) (i32.const 0)) (i32.const 12345678))
(assert_return (invoke "copy" (i32.const 0) (i32.const 1) (i32.const 1)) (i32.const 22345678))
(assert_return (invoke "copy" (i32.const 0) (i32.const 1) (i32.const 2)) (i32.const 23345678))
(assert_return (invoke "copy" (i32.const 0) (i32.const 1) (i32.const 3)) (i32.const 23445678))
(assert_return (invoke "copy" (i32.const 0) (i32.const 1) (i32.const 7)) (i32.const 23456788))
(assert_return (invoke "copy" (i32.const 1) (i32.const 2) (i32.const 6)) (i32.const 13456788))
(assert_return (invoke "copy" (i32.const 0) (i32.const 3) (i32.const 5)) (i32.const 45678678))
(assert_return (invoke "copy" (i32.const 7) (i32.const 0) (i32.const 1)) (i32.const 12345671))
(assert_return (invoke "copy" (i32.const 5) (i32.const 0) (i32.const 3)) (i32.const 12345123))
(assert_return (invoke "copy" (i32.const 4) (i32.const 0) (i32.const 4)) (i32.const 12341234))
(assert_return (invoke "copy" (i32.const 1) (i32.const 0) (i32.const 5)) (i32.const 11234578))

;; Keeps two million objects alive while it replaces them in a scattered order.
;; `run N` makes N replacements and gives the sum of the values that are left.
(module
  (type $cell (struct (field $value i64) (field $age i32)))
  (type $cells (array (mut (ref null $cell))))
  (func (export "run") (param $rounds i32) (result i64)
    (local $cells (ref $cells)) (local $index i32) (local $sum i64)
    (local.set $cells (array.new_default $cells (i32.const 0x200000)))
    (loop $fill
      (array.set $cells (local.get $cells) (local.get $index) (struct.new $cell (i64.const 1) (i32.const 0)))
      (br_if $fill (i32.lt_u (local.tee $index (i32.add (local.get $index) (i32.const 1))) (i32.const 0x200000))))
    (loop $replace
      (local.set $index (i32.and (i32.add (local.get $index) (i32.const 1031)) (i32.const 0x1fffff)))
      (array.set $cells (local.get $cells) (local.get $index)
        (struct.new $cell
          (i64.add (struct.get $cell $value (array.get $cells (local.get $cells) (local.get $index))) (i64.const 1))
          (local.get $rounds)))
      (br_if $replace (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
    (local.set $index (i32.const 0))
    (loop $add
      (local.set $sum
        (i64.add (local.get $sum) (struct.get $cell $value (array.get $cells (local.get $cells) (local.get $index)))))
      (br_if $add (i32.lt_u (local.tee $index (i32.add (local.get $index) (i32.const 1))) (i32.const 0x200000))))
    (local.get $sum)))

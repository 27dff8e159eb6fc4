;; The rare way of each branch goes out of line: in the first function by its count, in the second by its hint.
(module
  (memory 1)
  (func $counted (param $x i32) (result i32)
    (if (i32.eqz (i32.and (local.get $x) (i32.const 63)))
      (then (i32.store (i32.const 8) (local.get $x))))
    (i32.mul (local.get $x) (i32.const 7)))
  (func $hinted (param $x i32) (result i32)
    (local.get $x)
    (@metadata.code.branch_hint "\00")
    if (i32.store (i32.const 8) (local.get $x)) end
    (i32.mul (local.get $x) (i32.const 7)))
  (func (export "train") (local $i i32)
    (loop $again
      (drop (call $counted (local.get $i)))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 100_000))))))

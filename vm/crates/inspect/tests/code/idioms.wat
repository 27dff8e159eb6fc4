;; What the optimizer's own mid-end rewrites.
(module
  (memory 1)
  (func $divide (param $small i32) (param $large i64) (result i32 i64)
    (i32.rem_s (local.get $small) (i32.const 10))
    (i64.div_u (local.get $large) (i64.const 7)))
  (func $big_endian (param $word i32) (result i32)
    (i32.or
      (i32.rotr (i32.and (local.get $word) (i32.const 0x00ff00ff)) (i32.const 8))
      (i32.and (i32.rotl (local.get $word) (i32.const 8)) (i32.const 0x00ff00ff))))
  ;; The first store survives the second, and the load takes the value of whichever path has run.
  (func $frame (param $frame i32) (param $flag i32) (result i32)
    (i32.store offset=4 (local.get $frame) (local.get $flag))
    (if (local.get $flag)
      (then (i32.store offset=8 (local.get $frame) (i32.const 1)))
      (else (i32.store offset=8 (local.get $frame) (i32.const 2))))
    (i32.add (i32.load offset=4 (local.get $frame)) (i32.load offset=8 (local.get $frame))))
  ;; The product is computed once, and the sum cannot wrap around, so it becomes part of the address.
  (func $scale (param $n i32) (param $a i32) (param $b i32)
    (loop $next
      (i32.store (i32.add (i32.shl (i32.and (local.get $n) (i32.const 255)) (i32.const 2)) (i32.const 64))
        (i32.mul (local.get $a) (local.get $b)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
  ;; Two targets need no table.
  (func $is_space (param $char i32) (result i32)
    (block $other (block $space
      (br_table $space $space $other $other $space $other (i32.sub (local.get $char) (i32.const 9))))
      (return (i32.const 1)))
    (i32.const 0)))

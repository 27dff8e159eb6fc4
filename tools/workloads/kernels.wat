;; The hot part of a small program: a sieve, a sort, a hash and a matrix product over one memory.
;; `$work N` runs N rounds and gives a checksum. The benchmark adds cold functions and the `run` export in place of
;; the last line's marker.
(module
  (memory 1)
  (func $sieve (result i32) (local $n i32) (local $multiple i32) (local $primes i32)
    (memory.fill (i32.const 0) (i32.const 0) (i32.const 2048))
    (local.set $n (i32.const 2))
    (loop $next
      (if (i32.eqz (i32.load8_u (local.get $n))) (then
        (local.set $primes (i32.add (local.get $primes) (i32.const 1)))
        (local.set $multiple (local.get $n))
        (loop $mark
          (i32.store8 (local.get $multiple) (i32.const 1))
          (br_if $mark
            (i32.lt_u (local.tee $multiple (i32.add (local.get $multiple) (local.get $n))) (i32.const 2048))))))
      (br_if $next (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 2048))))
    (local.get $primes))

  (func $mix (param $x i32) (result i32)
    (i32.mul (i32.xor (local.get $x) (i32.shr_u (local.get $x) (i32.const 15))) (i32.const 0x2c1b3c6d)))
  (func $word (param $index i32) (result i32) (i32.load offset=4096 (i32.shl (local.get $index) (i32.const 2))))
  (func $set_word (param $index i32) (param $value i32)
    (i32.store offset=4096 (i32.shl (local.get $index) (i32.const 2)) (local.get $value)))

  (func $sort (param $seed i32) (local $count i32) (local $hole i32)
    (loop $insert
      (local.set $seed (call $mix (i32.add (local.get $seed) (i32.const 1))))
      (local.set $hole (local.get $count))
      (block $found (loop $shift
        (br_if $found (i32.eqz (local.get $hole)))
        (br_if $found (i32.le_u (call $word (i32.sub (local.get $hole) (i32.const 1))) (local.get $seed)))
        (call $set_word (local.get $hole) (call $word (i32.sub (local.get $hole) (i32.const 1))))
        (local.set $hole (i32.sub (local.get $hole) (i32.const 1)))
        (br $shift)))
      (call $set_word (local.get $hole) (local.get $seed))
      (br_if $insert (i32.lt_u (local.tee $count (i32.add (local.get $count) (i32.const 1))) (i32.const 144)))))

  (func $hash (param $sum i32) (result i32) (local $index i32)
    (loop $next
      (local.set $sum (call $mix (i32.add (local.get $sum) (call $word (local.get $index)))))
      (br_if $next (i32.lt_u (local.tee $index (i32.add (local.get $index) (i32.const 1))) (i32.const 144))))
    (local.get $sum))

  (func $element (param $row i32) (param $column i32) (result f64)
    (f64.convert_i32_u (i32.and (i32.const 255)
      (call $word (i32.add (i32.mul (local.get $row) (i32.const 12)) (local.get $column))))))
  (func $square (result i32) (local $row i32) (local $column i32) (local $k i32) (local $sum f64)
    (loop $rows
      (local.set $column (i32.const 0))
      (loop $columns
        (local.set $k (i32.const 0))
        (loop $terms
          (local.set $sum (f64.add (local.get $sum) (f64.mul
            (call $element (local.get $row) (local.get $k))
            (call $element (local.get $k) (local.get $column)))))
          (br_if $terms (i32.lt_u (local.tee $k (i32.add (local.get $k) (i32.const 1))) (i32.const 12))))
        (br_if $columns (i32.lt_u (local.tee $column (i32.add (local.get $column) (i32.const 1))) (i32.const 12))))
      (br_if $rows (i32.lt_u (local.tee $row (i32.add (local.get $row) (i32.const 1))) (i32.const 12))))
    (i32.trunc_f64_u (local.get $sum)))

  (func $work (param $rounds i32) (result i32) (local $sum i32)
    (block $done (loop $again
      (br_if $done (i32.eqz (local.get $rounds)))
      (call $sort (i32.add (local.get $sum) (call $sieve)))
      (local.set $sum (i32.xor (call $hash (local.get $sum)) (call $square)))
      (local.set $rounds (i32.sub (local.get $rounds) (i32.const 1)))
      (br $again)))
    (local.get $sum))
  (;COLD;))

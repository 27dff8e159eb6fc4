;; The collector scans a long array in slices, and misses no element at a slice's edge.
(module
  (type $box (struct (field i32)))
  (type $boxes (array (mut (ref null $box))))
  (type $bytes (array i8))
  (func (export "run") (result i32) (local $boxes (ref $boxes)) (local $rounds i32)
    (local.set $boxes (array.new $boxes (struct.new $box (i32.const 1)) (i32.const 600000)))
    (array.set $boxes (local.get $boxes) (i32.const 262143) (struct.new $box (i32.const 20)))
    (array.set $boxes (local.get $boxes) (i32.const 262144) (struct.new $box (i32.const 300)))
    (array.set $boxes (local.get $boxes) (i32.const 599999) (struct.new $box (i32.const 4000)))
    (loop $litter
      (drop (array.new_default $bytes (i32.const 3000000)))
      (br_if $litter (i32.ne (local.tee $rounds (i32.add (local.get $rounds) (i32.const 1))) (i32.const 8))))
    (i32.add
      (i32.add
        (struct.get $box 0 (array.get $boxes (local.get $boxes) (i32.const 524288)))
        (struct.get $box 0 (array.get $boxes (local.get $boxes) (i32.const 262143))))
      (i32.add
        (struct.get $box 0 (array.get $boxes (local.get $boxes) (i32.const 262144)))
        (struct.get $box 0 (array.get $boxes (local.get $boxes) (i32.const 599999)))))))
(assert_return (invoke "run") (i32.const 4321))

;; A table has a greatest size even if its type gives none.
(module
  (table $t 0 funcref)
  (func (export "grow") (param i32) (result i32) (table.grow $t (ref.null func) (local.get 0))))
(assert_return (invoke "grow" (i32.const 10000001)) (i32.const -1))
(assert_return (invoke "grow" (i32.const 1)) (i32.const 0))

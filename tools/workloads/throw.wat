;; Throws through four frames, over and over.
;; `run N` throws N times and gives the sum of the payloads.
(module
  (tag $oops (param i32))
  (func $descend (param $depth i32) (result i32)
    (if (i32.eqz (local.get $depth)) (then (throw $oops (i32.const 3))))
    (i32.add (call $descend (i32.sub (local.get $depth) (i32.const 1))) (i32.const 1)))
  (func (export "run") (param $rounds i32) (result i32) (local $sum i32)
    (loop $again
      (local.set $sum (i32.add (local.get $sum)
        (block $caught (result i32) (try_table (result i32) (catch $oops $caught) (call $descend (i32.const 3))))))
      (br_if $again (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
    (local.get $sum)))

;; Fills and copies of 8 to 135 bytes, whose lengths only the run shows. Gives the number of copies that arrived.
(module
  (memory 1)
  (func (export "run") (param $rounds i32) (result i32) (local $len i32) (local $to i32) (local $arrived i32)
    (loop $again
      (local.set $len (i32.add (i32.const 8) (i32.and (local.get $rounds) (i32.const 127))))
      (local.set $to (i32.and (i32.mul (local.get $rounds) (i32.const 200)) (i32.const 0x3fff)))
      (memory.fill (i32.const 0x8000) (local.get $rounds) (local.get $len))
      (memory.copy (local.get $to) (i32.const 0x8000) (local.get $len))
      (local.set $arrived
        (i32.add (local.get $arrived)
          (i32.eq (i32.load8_u offset=7 (local.get $to)) (i32.and (local.get $rounds) (i32.const 0xff)))))
      (br_if $again (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
    (local.get $arrived)))

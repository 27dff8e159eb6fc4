;; Makes arrays of 4 to 19 elements and copies each into a longer one, as a growing list does. Gives the number of
;; copies that arrived.
(module
  (type $ints (array (mut i32)))
  (func (export "run") (param $rounds i32) (result i32)
    (local $len i32) (local $longer (ref $ints)) (local $arrived i32)
    (loop $again
      (local.set $len (i32.add (i32.const 4) (i32.and (local.get $rounds) (i32.const 15))))
      (local.set $longer (array.new_default $ints (i32.shl (local.get $len) (i32.const 1))))
      (array.copy $ints $ints
        (local.get $longer) (i32.const 0)
        (array.new $ints (local.get $rounds) (local.get $len)) (i32.const 0)
        (local.get $len))
      (local.set $arrived
        (i32.add (local.get $arrived) (i32.eq (array.get $ints (local.get $longer) (i32.const 3)) (local.get $rounds))))
      (br_if $again (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
    (local.get $arrived)))

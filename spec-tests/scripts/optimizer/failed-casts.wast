;; Code behind a cast that always fails reads an object as another type. Nothing learned there holds elsewhere.

;; A number is not taken for a reference, which the collector would follow.
(module
  (type $A (struct (field i32))) (type $B (struct (field anyref))) (type $G (array (mut i8)))
  (global $g (mut anyref) (ref.null any))
  (func (export "f") (param $x i32) (result i32) (local $o anyref) (local $i i32)
   (local.set $o (struct.new $A (local.get $x)))
   (if (ref.test (ref $B) (local.get $o))
     (then (global.set $g (struct.get $B 0 (ref.cast (ref $B) (local.get $o))))))
   (loop $l (global.set $g (array.new_default $G (i32.const 100000)))
     (br_if $l (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 100))))
   (local.get $x)))
(assert_return (invoke "f" (i32.const 65536)) (i32.const 65536))

;; A field is not taken for the constant that has the same index in the other type.
(module
  (type $F (func (result i32))) (type $V (struct (field i32)))
  (type $A (struct (field (ref $V)) (field (ref $V))))
  (type $B (struct (field i8) (field i8) (field (ref $V))))
  (type $C (struct (field (ref $V)) (field (ref $V)) (field (ref $V))))
  (global $v (ref $V) (struct.new $V (i32.const 1)))
  (global $w (ref $V) (struct.new $V (i32.const 2)))
  (global $c (ref $C) (struct.new $C (global.get $v) (global.get $v) (global.get $w)))
  (func (export "f") (result i32) (local $p (ref $V))
   (local.set $p (struct.get $C 1 (global.get $c)))
   (if (ref.test (ref $B) (global.get $c)) (then (drop (struct.get $B 2 (ref.cast (ref $B) (global.get $c))))))
   (struct.get $V 0 (local.get $p))))
(assert_return (invoke "f") (i32.const 1))

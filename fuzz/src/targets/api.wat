;; The guest of the API target. Every function has the same type, so that any can stand in for another.
(module
  (type $unary (func (param i32) (result i32)))
  (type $cell (struct (field (mut i32)) (field (mut externref))))
  (import "host" "callback" (func $callback (type $unary)))
  (import "host" "memory" (memory 1))
  (import "host" "table" (table $table 4 funcref))
  (import "host" "held" (global $held (mut externref)))
  (tag $tag (param i32))

  (func (export "load") (type $unary) (i32.load (local.get 0)))
  (func (export "store") (type $unary) (i32.store (local.get 0) (local.get 0)) (memory.size))
  (func (export "grow") (type $unary) (memory.grow (i32.and (local.get 0) (i32.const 1))))
  (func (export "throw") (type $unary) (throw $tag (local.get 0)))
  (func (export "indirect") (type $unary)
    (call_indirect $table (type $unary) (i32.shr_u (local.get 0) (i32.const 3)) (i32.and (local.get 0) (i32.const 7))))
  (func (export "tail") (type $unary) (return_call $callback (local.get 0)))

  ;; Holds objects and the memory's size across a callback, which may move the ones and change the other.
  (func (export "hold") (type $unary) (local $cell (ref $cell))
    (local.set $cell (struct.new $cell (i32.load (i32.const 0)) (global.get $held)))
    (i32.add (call $callback (local.get 0)) (struct.get $cell 0 (local.get $cell)))
    (global.set $held (struct.get $cell 1 (local.get $cell)))
    (i32.add (i32.load (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 4)))))

  (func (export "catch") (type $unary)
    (block $caught (result i32) (try_table (result i32) (catch $tag $caught) (call $callback (local.get 0)))))

  (func (export "repeat") (type $unary) (local $round i32)
    (loop $again
      (local.set 0 (i32.add (local.get 0) (call $callback (local.get $round))))
      (br_if $again (i32.lt_u (local.tee $round (i32.add (local.get $round) (i32.const 1))) (i32.const 6))))
    (local.get 0)))

;; `run` holds a value of every kind in each of its frames, with handlers of both encodings in force, while it calls the
;; host. It gives a hash of all of them.
(module
  (import "host" "pause" (func $pause (param i32) (result i32)))
  (type $step (func (param i32) (result i64)))
  (type $node (struct (field $next (ref null $node)) (field $value (mut i64)) (field $small (mut i8))))
  (type $bytes (array (mut i8)))
  (type $things (array (mut anyref)))
  (tag $oops (param i64 (ref $node)))
  (memory (export "memory") 1)
  (table $steps 2 funcref)
  (elem (i32.const 0) $twice)
  (elem declare func $by_tail_call)
  (data $text "snapshot")
  (global $origin (ref $node) (struct.new $node (ref.null none) (i64.const 7) (i32.const 1)))
  (global $things (mut (ref null $things)) (ref.null none))

  (func $twice (type $step) (i64.extend_i32_u (i32.shl (call $pause (local.get 0)) (i32.const 1))))
  (func $pause_last (param i32) (result i32) (return_call $pause (local.get 0)))
  (func $by_tail_call (type $step) (i64.extend_i32_u (call $pause_last (local.get 0))))

  (func $fail (param $n i32) (param $list (ref $node))
    (throw $oops (call $twice (local.get $n)) (local.get $list)))

  (func $rethrow (param $n i32) (param $list (ref $node))
    try
      (call $fail (local.get $n) (local.get $list))
    catch $oops
      (struct.set $node $value (call $twice (i32.const 3)))
      drop
      rethrow 0
    end)

  (func (export "run") (param $rounds i32) (result i64 f64)
    (local $hash i64) (local $sum f64) (local $lanes v128) (local $list (ref $node)) (local $step (ref $step))
    (local.set $list (global.get $origin))
    (local.set $step (ref.func $by_tail_call))
    (table.set $steps (i32.const 1) (local.get $step))
    (global.set $things (array.new_fixed $things 3
      (ref.i31 (i32.const -5)) (array.new_data $bytes $text (i32.const 0) (i32.const 8)) (global.get $origin)))
    (data.drop $text)
    (drop (memory.grow (i32.const 1)))
    (f64.const 0.5)
    (loop $again (param f64) (result f64)
      (local.set $sum (f64.add (local.get $sum)))
      (local.set $list (struct.new $node (local.get $list) (i64.const 1) (local.get $rounds)))
      (local.set $lanes (i64x2.add (local.get $lanes)
        (i64x2.splat (call_indirect $steps (type $step) (local.get $rounds) (i32.and (local.get $rounds) (i32.const 1))))))
      (i64.store (i32.const 70000) (i64.add (i64.load (i32.const 70000)) (call_ref $step (i32.const 9) (local.get $step))))
      (i64.mul (local.get $hash) (i64.const 31))
      (block $caught (result i64 (ref $node))
        (try_table (catch $oops $caught) (call $rethrow (local.get $rounds) (local.get $list)))
        unreachable)
      (local.set $hash (i64.add (i64.add (struct.get $node $value))))
      (f64.convert_i32_u (local.get $rounds))
      (br_if $again (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
    drop
    (loop $walk
      (local.set $hash (i64.add (i64.mul (local.get $hash) (i64.const 3))
        (i64.extend_i32_u (struct.get_u $node $small (local.get $list)))))
      (block $end
        (local.set $list (br_on_null $end (struct.get $node $next (local.get $list))))
        (br $walk)))
    (i64.add (local.get $hash) (i64x2.extract_lane 1 (local.get $lanes)))
    (i64.add (i64.load (i32.const 70000)))
    (i64.add (i64.extend_i32_s (i31.get_s (ref.cast i31ref (array.get $things (global.get $things) (i32.const 0))))))
    (i64.add (i64.extend_i32_u (array.get_u $bytes
      (ref.cast (ref $bytes) (array.get $things (global.get $things) (i32.const 1))) (i32.const 7))))
    (i64.add (i64.extend_i32_u (ref.eq (local.get $list)
      (ref.cast eqref (array.get $things (global.get $things) (i32.const 2))))))
    (local.get $sum)))

;; An immutable field that is read before a loop is never read where the loop itself would not read it.

(module
  (type $leaf (struct (field i32)))
  (type $base (sub (struct)))
  (type $node (sub $base (struct (field (ref $leaf)))))
  (type $root (struct (field (ref $node))))

  (func $new (param i32) (result (ref $root))
    (struct.new $root (struct.new $node (struct.new $leaf (local.get 0)))))

  ;; Reads from the iteration at which $n falls to $from, and allocates in each so that the objects move.
  (func $sum (param $root (ref null $root)) (param $n i32) (param $from i32) (result i32) (local $sum i32)
    (loop $again
      (drop (call $new (i32.const 0)))
      (if (i32.le_u (local.get $n) (local.get $from))
        (then (local.set $sum (i32.add (local.get $sum)
          (struct.get $leaf 0 (struct.get $node 0 (struct.get $root 0 (local.get $root))))))))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))
  (func (export "object") (result i32) (call $sum (call $new (i32.const 3)) (i32.const 200) (i32.const 100)))
  (func (export "null") (param i32) (result i32) (call $sum (ref.null $root) (i32.const 200) (local.get 0)))

  ;; Only the cast inside the loop shows that the field exists.
  (func $cast (param $object (ref $base)) (param $n i32) (result i32) (local $sum i32)
    (loop $again
      (if (ref.test (ref $node) (local.get $object))
        (then (local.set $sum (i32.add (local.get $sum)
          (struct.get $leaf 0 (struct.get $node 0 (ref.cast (ref $node) (local.get $object))))))))
      (drop (call $new (i32.const 0)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))
  (func (export "base") (result i32) (call $cast (struct.new $base) (i32.const 200)))
  (func (export "node") (result i32) (call $cast (struct.get $root 0 (call $new (i32.const 2))) (i32.const 200)))

  ;; The local changes, so its field does too.
  (func (export "reassigned") (param $n i32) (result i32) (local $root (ref null $root)) (local $sum i32)
    (local.set $root (call $new (i32.const 0)))
    (loop $again
      (local.set $sum (i32.add (local.get $sum)
        (struct.get $leaf 0 (struct.get $node 0 (struct.get $root 0 (local.get $root))))))
      (local.set $root (call $new (local.get $n)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum)))

(assert_return (invoke "object") (i32.const 300))
(assert_return (invoke "null" (i32.const 0)) (i32.const 0))
(assert_trap (invoke "null" (i32.const 1)) "null structure reference")
(assert_return (invoke "base") (i32.const 0))
(assert_return (invoke "node") (i32.const 400))
(assert_return (invoke "reassigned" (i32.const 100)) (i32.const 5049))

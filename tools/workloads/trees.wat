;; Builds and drops binary trees, so almost every object dies young.
;; `run N` makes N trees of 32,767 nodes, half a megabyte each, and gives the number of nodes that it has counted.
(module
  (type $node (struct (field $left (ref null $node)) (field $right (ref null $node))))
  (func $build (param $depth i32) (result (ref $node))
    (if (result (ref $node)) (i32.eqz (local.get $depth))
      (then (struct.new_default $node))
      (else (struct.new $node
        (call $build (i32.sub (local.get $depth) (i32.const 1)))
        (call $build (i32.sub (local.get $depth) (i32.const 1)))))))
  (func $count (param $tree (ref null $node)) (result i32)
    (if (result i32) (ref.is_null (local.get $tree))
      (then (i32.const 0))
      (else (i32.add (i32.const 1) (i32.add
        (call $count (struct.get $node $left (local.get $tree)))
        (call $count (struct.get $node $right (local.get $tree))))))))
  (func (export "run") (param $rounds i32) (result i32) (local $nodes i32)
    (loop $again
      (local.set $nodes (i32.add (local.get $nodes) (call $count (call $build (i32.const 14)))))
      (br_if $again (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
    (local.get $nodes)))

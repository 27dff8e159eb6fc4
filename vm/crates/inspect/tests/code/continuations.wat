(module
  (type $task (func (param i32) (result i32)))
  (type $paused (cont $task))
  (tag $yield (param i32) (result i32))
  (func (export "twice") (param i32) (result i32) (i32.add (local.get 0) (suspend $yield (local.get 0))))
  (func (export "step") (param i32 (ref $paused)) (result i32)
    (block $yielded (result i32 (ref $paused))
      (return (resume $paused (on $yield $yielded) (local.get 0) (local.get 1))))
    (drop)))

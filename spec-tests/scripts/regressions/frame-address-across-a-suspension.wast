;; A reference is read from its slot in the frame after that frame has moved. The fence sends the function to Cranelift.
(module
  (type $code (func (param i32) (result i32)))
  (type $whole (cont $code))
  (type $rest_code (func (result i32)))
  (type $rest (cont $rest_code))
  (tag $pause)
  (global $i31 (mut anyref) (ref.i31 (i32.const 21)))
  (table $nulls 1 anyref)
  (elem declare func $sum)

  (func $sum (type $code) (local $held anyref) (local $chosen anyref) (local $sum i32) (local $left i32)
    atomic.fence
    (local.set $held (global.get $i31))
    (local.set $left (i32.const 100))
    (loop $again
      (suspend $pause)
      (local.set $chosen
        (select (result anyref)
          (local.get $held) (table.get $nulls (i32.const 0)) (i32.lt_s (i32.const 0) (local.get 0))))
      (suspend $pause)
      (local.set $sum (i32.add (local.get $sum) (i31.get_u (ref.cast (ref i31) (local.get $chosen)))))
      (br_if $again (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
    (local.get $sum))

  ;; Resumes the rest one frame deeper each time.
  (func $deeper (param $rest (ref $rest)) (result i32)
    (call $deeper
      (block $paused (result (ref $rest))
        (return (resume $rest (on $pause $paused) (local.get $rest))))))

  (func (export "run") (param i32) (result i32)
    (call $deeper (cont.bind $whole $rest (local.get 0) (cont.new $whole (ref.func $sum))))))

(assert_return (invoke "run" (i32.const 1)) (i32.const 2100))

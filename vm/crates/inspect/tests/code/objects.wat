;; Allocation, casts to a final and to an open type, and an element of an array.
(module
  (type $shape (sub (struct (field i32))))
  (type $square (sub final $shape (struct (field i32))))
  (type $numbers (array (mut i32)))
  (func $make (param i32) (result (ref $shape)) (struct.new $square (local.get 0)))
  (func $side (param (ref $shape)) (result i32) (struct.get $square 0 (ref.cast (ref $square) (local.get 0))))
  (func $is_shape (param anyref) (result i32) (ref.test (ref $shape) (local.get 0)))
  (func $element (param (ref null $numbers) i32) (result i32) (array.get $numbers (local.get 0) (local.get 1))))

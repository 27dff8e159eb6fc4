;; A card is marked before a reference is stored, unless that is a constant.
(module
  (type $link (struct (field (mut anyref))))
  (type $links (array (mut anyref)))
  (func $field (param (ref $link) anyref) (struct.set $link 0 (local.get 0) (local.get 1)))
  (func $null (param (ref $link)) (struct.set $link 0 (local.get 0) (ref.null any)))
  (func $element (param (ref $links) i32 anyref) (array.set $links (local.get 0) (local.get 1) (local.get 2))))

;; An HTTP service, for `componentize`. The first letter of the path says what it does.
(import "wasi:cli/stdout@0.3.0" "write-via-stream" (func $stdout (param i32) (result i32)))
(import "wasi:http/client@0.3.0" "send" (func $send (param i32 i32)))
(import "wasi:http/types@0.3.0" "[constructor]fields" (func $fields (result i32)))
(import "wasi:http/types@0.3.0" "[method]request.get-path-with-query" (func $path (param i32 i32)))
(import "wasi:http/types@0.3.0" "[method]request.set-authority" (func $set-authority (param i32 i32 i32 i32) (result i32)))
(import "wasi:http/types@0.3.0" "[method]request.set-path-with-query" (func $set-path (param i32 i32 i32 i32) (result i32)))
(import "wasi:http/types@0.3.0" "[static]request.consume-body" (func $consume (param i32 i32 i32)))
(import "wasi:http/types@0.3.0" "[static]response.new" (func $response (param i32 i32 i32 i32 i32)))
(import "wasi:http/types@0.3.0" "[stream-new-0][static]response.new" (func $new-stream (result i64)))
(import "wasi:http/types@0.3.0" "[stream-read-0][static]response.new" (func $read (param i32 i32 i32) (result i32)))
(import "wasi:http/types@0.3.0" "[stream-write-0][static]response.new" (func $write (param i32 i32 i32) (result i32)))
(import "wasi:http/types@0.3.0" "[stream-drop-writable-0][static]response.new" (func $close (param i32)))
(import "wasi:http/types@0.3.0" "[future-new-1][static]response.new" (func $new-trailers (result i64)))
(import "wasi:http/types@0.3.0" "[future-write-1][static]response.new" (func $write-trailers (param i32 i32) (result i32)))
(import "wasi:http/types@0.3.0" "[future-new-2][static]response.new" (func $new-verdict (result i64)))
(import "[export]wasi:http/handler@0.3.0" "[task-return]handle" (func $return (param i32 i32 i32 i64 i32 i32 i32 i32)))

(data (i32.const 100) "/hello")
(data (i32.const 110) "0")
(data (i32.const 140) "failed")
(data (i32.const 150) "busy\n")

(func $writable (param $ends i64) (result i32) (i32.wrap_i64 (i64.shr_u (local.get $ends) (i64.const 32))))

(func $answer (param $is-error i32) (param $value i32)
  (call $return (local.get $is-error) (local.get $value)
    (i32.const 0) (i64.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0)))

(func $respond (param $contents i32) (param $trailers i32)
  (call $response (call $fields) (i32.const 1) (local.get $contents) (local.get $trailers) (i32.const 0))
  (call $answer (i32.const 0) (i32.load (i32.const 0))))

;; Sends the headers, the trailers and some text, and leaves the body's stream open.
(func $begin (param $text i32) (param $length i32) (result i32) (local $contents i64) (local $trailers i64)
  (call $respond
    (i32.wrap_i64 (local.tee $contents (call $new-stream))) (i32.wrap_i64 (local.tee $trailers (call $new-trailers))))
  (drop (call $write-trailers (call $writable (local.get $trailers)) (i32.const 200)))
  (drop (call $write (call $writable (local.get $contents)) (local.get $text) (local.get $length)))
  (call $writable (local.get $contents)))

(func $say (param $text i32) (param $length i32) (call $close (call $begin (local.get $text) (local.get $length))))

;; Leaves the request's stream at 0, and its trailers at 4.
(func $open (param $request i32) (call $consume (local.get $request) (i32.wrap_i64 (call $new-verdict)) (i32.const 0)))

(func $announce (local $ends i64)
  (drop (call $stdout (i32.wrap_i64 (local.tee $ends (call $new-stream)))))
  (drop (call $write (call $writable (local.get $ends)) (i32.const 150) (i32.const 5))))

(func $spin (call $announce) (loop (br 0)))

(func $count
  (i32.store8 (i32.const 110) (i32.add (i32.load8_u (i32.const 110)) (i32.const 1)))
  (call $say (i32.const 110) (i32.const 1)))

(func $handle (export "[async-lift-stackful]wasi:http/handler@0.3.0#handle") (param $request i32)
  (local $path i32) (local $letter i32) (local $contents i32)
  (call $path (local.get $request) (i32.const 0))
  (local.set $letter (i32.load8_u offset=1 (local.tee $path (i32.load (i32.const 4)))))
  ;; /count
  (if (i32.eq (local.get $letter) (i32.const 0x63)) (then (return (call $count))))
  ;; /echo
  (if (i32.eq (local.get $letter) (i32.const 0x65)) (then
    (call $open (local.get $request))
    (return (call $respond (i32.load (i32.const 0)) (i32.load (i32.const 4))))))
  ;; /loop
  (if (i32.eq (local.get $letter) (i32.const 0x6c)) (then (call $spin)))
  ;; /midway
  (if (i32.eq (local.get $letter) (i32.const 0x6d)) (then (drop (call $begin (i32.const 101) (i32.const 5))) (call $spin)))
  ;; /nothing
  (if (i32.eq (local.get $letter) (i32.const 0x6e)) (then (return (call $answer (i32.const 1) (i32.const 0)))))
  ;; /relay?HOST passes the request on, and its response back.
  (if (i32.eq (local.get $letter) (i32.const 0x72)) (then
    (drop (call $set-authority (local.get $request)
      (i32.const 1) (i32.add (local.get $path) (i32.const 7)) (i32.sub (i32.load (i32.const 8)) (i32.const 7))))
    (drop (call $set-path (local.get $request) (i32.const 1) (i32.const 100) (i32.const 6)))
    (call $send (local.get $request) (i32.const 0))
    (if (i32.load8_u (i32.const 0)) (then (return (call $say (i32.const 140) (i32.const 6)))))
    (return (call $answer (i32.const 0) (i32.load (i32.const 8))))))
  ;; /trap
  (if (i32.eq (local.get $letter) (i32.const 0x74)) (then (unreachable)))
  ;; /wait counts once the request's body has ended.
  (if (i32.eq (local.get $letter) (i32.const 0x77)) (then
    (call $open (local.get $request))
    (local.set $contents (i32.load (i32.const 0)))
    (call $announce)
    (loop (br_if 0 (i32.eqz (i32.and (call $read (local.get $contents) (i32.const 1000) (i32.const 1000)) (i32.const 15)))))
    (return (call $count))))
  (call $say (i32.const 101) (i32.const 5)))

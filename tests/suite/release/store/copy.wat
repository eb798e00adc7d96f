;; Copies `in.txt` to `plugin.txt`. Its bytes are in the fixtures' keys, so it never changes.
(module
  (import "wasi_snapshot_preview1" "path_open" (func (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_read" (func (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  ;; At 0 is a buffer's address and length, at 8 a descriptor, and at 12 a count.
  (data (i32.const 0) "\40\00\00\00\40\00\00\00")
  (data (i32.const 16) "in.txt")
  (data (i32.const 32) "plugin.txt")
  (func (export "_start")
    ;; Open to read, and read.
    (drop (call 0 (i32.const 3) (i32.const 1) (i32.const 16) (i32.const 6)
      (i32.const 0) (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 8)))
    (drop (call 1 (i32.load (i32.const 8)) (i32.const 0) (i32.const 1) (i32.const 12)))
    (i32.store (i32.const 4) (i32.load (i32.const 12)))
    ;; Create or truncate, and write.
    (drop (call 0 (i32.const 3) (i32.const 1) (i32.const 32) (i32.const 10)
      (i32.const 9) (i64.const 64) (i64.const 0) (i32.const 0) (i32.const 8)))
    (drop (call 2 (i32.load (i32.const 8)) (i32.const 0) (i32.const 1) (i32.const 12)))))

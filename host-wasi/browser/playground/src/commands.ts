// The compiler's command lines. The page and the site's build both use these, so their steps have the same keys.

/** The folder that a command writes to, and the files that it leaves there. */
export const OUT = "out";
export const MADE = `${OUT}/made`;
export const DEPENDENCIES = `${OUT}/read`;

export function compileCommand(source: string): string[] {
  return [
    ...["clang", "-O2", "-Wall", "-I.", "-MD", "-MF", DEPENDENCIES, "-MT", "object"],
    // A `main` that is static leaves nothing in the object, so only the compiler can say what is wrong with it.
    "-Werror=main",
    // These flags remove two inputs that a dependency file cannot name: files read by `.incbin`, and the clock.
    ...["-fno-gnu-inline-asm", "-Xclang", "-source-date-epoch", "-Xclang", "0"],
    ...["-c", source, "-o", MADE],
  ];
}

/** Makes LLVM IR with debug information, before the optimizer has merged or moved any code. */
export function symbolsCommand(source: string): string[] {
  return [...compileCommand(source), "-S", "-emit-llvm", "-g", "-w", "-Xclang", "-disable-llvm-passes"];
}

/** What clang would give the linker. Under WASI it cannot start one. */
export function linkCommand(objects: readonly string[]): string[] {
  return [
    ...["wasm-ld", "-m", "wasm32", "--stack-first", "-z", "stack-size=1048576", "--strip-debug"],
    // Report every error, and name each symbol as the compiler does.
    ...["--error-limit=0", "--no-demangle"],
    // The C library makes do without a `main`, so ask the linker who defines one. It has one of these two names.
    ...["--trace-symbol=__main_void", "--trace-symbol=__main_argc_argv"],
    ...["-L/usr/lib/wasm32-wasip1", "/usr/lib/wasm32-wasip1/crt1-command.o", ...objects],
    ...["-lc", "/usr/lib/wasm32-unknown-wasip1/libclang_rt.builtins.a", "-o", MADE],
  ];
}

/** The sources among a project's files, in the order in which they are compiled and linked. */
export function sourcesIn(names: readonly string[]): string[] {
  return names.filter((name) => name.endsWith(".c")).sort();
}

export function objectOf(source: string): string {
  return source.replace(/c$/, "o");
}

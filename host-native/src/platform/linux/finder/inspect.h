/* Tells what kind of program a file is. The preloaded library and the command both compile this. */

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* With this in the upper half of its first argument, which the kernel ignores, a call is not shown to the tracer.
 * `unseen.rs` has the same number. */
#define UNSEEN_HERE ((long)0x0cac4e00 << 32 | (unsigned)AT_FDCWD)

#ifdef __GLIBC__
#define OUR_LOADER "/ld-linux"
#else
#define OUR_LOADER "/ld-musl"
#endif

#ifdef __x86_64__
#define OUR_MACHINE EM_X86_64
#else
#define OUR_MACHINE EM_AARCH64
#endif

/* The kernel follows this many `#!` lines. */
#define MOST_INTERPRETERS 4
#define MOST_SEGMENTS 24
#define MOST_DYNAMIC_ENTRIES 128

enum kind {
    /* It cannot be read, or the kernel would refuse to run it. */
    NOT_A_PROGRAM,
    /* The library cannot be loaded into it, or would change what it does. */
    CLOSED,
    OPEN,
};

/* A sanitizer's runtime refuses to start behind another library. */
static int is_sanitizer(const char *library) {
    static const char *const starts[] = {"libasan.", "libhwasan.", "liblsan.", "libtsan.", "libclang_rt."};
    for (size_t at = 0; at < sizeof starts / sizeof *starts; at++)
        if (strncmp(library, starts[at], strlen(starts[at])) == 0) return 1;
    return 0;
}

static int needs_sanitizer(int file, const Elf64_Phdr *segments, int count, const Elf64_Phdr *dynamic) {
    Elf64_Dyn entries[MOST_DYNAMIC_ENTRIES];
    size_t size = dynamic->p_filesz < sizeof entries ? dynamic->p_filesz : sizeof entries;
    ssize_t length = pread(file, entries, size, dynamic->p_offset);
    size_t filled = length < 0 ? 0 : length / sizeof *entries;
    off_t names = -1;
    for (size_t at = 0; at < filled; at++) {
        for (int segment = 0; entries[at].d_tag == DT_STRTAB && segment < count; segment++) {
            Elf64_Addr inside = entries[at].d_un.d_ptr - segments[segment].p_vaddr;
            if (segments[segment].p_type == PT_LOAD && inside < segments[segment].p_filesz)
                names = segments[segment].p_offset + inside;
        }
    }
    for (size_t at = 0; at < filled; at++) {
        char name[16] = "";
        if (entries[at].d_tag != DT_NEEDED) continue;
        if (pread(file, name, sizeof name - 1, names + entries[at].d_un.d_val) < 0 || is_sanitizer(name)) return 1;
    }
    return 0;
}

static enum kind kind_of_binary(int file, const Elf64_Ehdr *header) {
    Elf64_Phdr segments[MOST_SEGMENTS];
    int count = header->e_phnum, has_our_loader = 0;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != OUR_MACHINE || count > MOST_SEGMENTS) return CLOSED;
    ssize_t size = count * sizeof *segments;
    if (pread(file, segments, size, header->e_phoff) != size) return NOT_A_PROGRAM;
    for (int at = 0; at < count; at++) {
        char loader[256] = "";
        if (segments[at].p_type == PT_INTERP && pread(file, loader, sizeof loader - 1, segments[at].p_offset) > 0)
            has_our_loader = strstr(loader, OUR_LOADER) != NULL;
        if (segments[at].p_type == PT_DYNAMIC && needs_sanitizer(file, segments, count, &segments[at])) return CLOSED;
    }
    return has_our_loader ? OPEN : CLOSED;
}

/* For a script, its interpreter decides. */
static enum kind kind_of(const char *path, int depth) {
    union {
        Elf64_Ehdr header;
        char text[256];
    } start = {0};
    struct stat status;
    enum kind kind = NOT_A_PROGRAM;
    int file = syscall(SYS_openat, UNSEEN_HERE, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0) return kind;
    if (syscall(SYS_fstat, file, &status) == 0 && S_ISREG(status.st_mode) && pread(file, &start, sizeof start - 1, 0) > 2) {
        if (memcmp(start.text, ELFMAG, SELFMAG) == 0) {
            kind = status.st_mode & (S_ISUID | S_ISGID) ? CLOSED : kind_of_binary(file, &start.header);
        } else if (memcmp(start.text, "#!", 2) == 0 && depth < MOST_INTERPRETERS) {
            char *interpreter = start.text + 2 + strspn(start.text + 2, " \t");
            interpreter[strcspn(interpreter, " \t\n")] = 0;
            kind = kind_of(interpreter, depth + 1);
        }
    }
    close(file);
    return kind;
}

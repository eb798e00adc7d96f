/* Tells what kind of program a file is. */

#pragma once

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "kernel.h"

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
    /* It is closed too, and would run with another user, another group or capabilities. */
    PRIVILEGED,
    OPEN,
};

/* Room for what is read of a program, which is too much for a small stack. */
struct inspection {
    union {
        Elf64_Ehdr header;
        char text[256];
    } start;
    struct stat status;
    char name[256];
    Elf64_Phdr segments[MOST_SEGMENTS];
    Elf64_Dyn entries[MOST_DYNAMIC_ENTRIES];
};

/* Reads the start of a string. It returns the string's first `size - 1` bytes, or an empty one. */
static char *read_text(int file, char *text, size_t size, off_t offset) {
    long length = KERNEL(SYS_pread64, file, text, size - 1, offset);
    text[length < 0 ? 0 : length] = 0;
    return text;
}

/* A sanitizer's runtime refuses to start behind another library. */
static int is_sanitizer(const char *library) {
    static const char *const starts[] = {"libasan.", "libhwasan.", "liblsan.", "libtsan.", "libclang_rt."};
    for (size_t at = 0; at < sizeof starts / sizeof *starts; at++)
        if (strncmp(library, starts[at], strlen(starts[at])) == 0) return 1;
    return 0;
}

static int needs_sanitizer(int file, struct inspection *it, const Elf64_Phdr *dynamic) {
    size_t size = dynamic->p_filesz < sizeof it->entries ? dynamic->p_filesz : sizeof it->entries;
    long length = KERNEL(SYS_pread64, file, it->entries, size, dynamic->p_offset);
    const Elf64_Dyn *end = it->entries + (length < 0 ? 0 : length / sizeof *it->entries);
    off_t names = -1;
    for (const Elf64_Dyn *entry = it->entries; entry < end; entry++) {
        for (int at = 0; entry->d_tag == DT_STRTAB && at < it->start.header.e_phnum; at++) {
            Elf64_Addr inside = entry->d_un.d_ptr - it->segments[at].p_vaddr;
            if (it->segments[at].p_type == PT_LOAD && inside < it->segments[at].p_filesz) names = it->segments[at].p_offset + inside;
        }
    }
    for (const Elf64_Dyn *entry = it->entries; entry < end; entry++)
        if (entry->d_tag == DT_NEEDED && is_sanitizer(read_text(file, it->name, 16, names + entry->d_un.d_val))) return 1;
    return 0;
}

static enum kind kind_of_binary(int file, struct inspection *it) {
    const Elf64_Ehdr *header = &it->start.header;
    int count = header->e_phnum, has_our_loader = 0;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != OUR_MACHINE || count > MOST_SEGMENTS) return CLOSED;
    long size = count * sizeof *it->segments;
    if (KERNEL(SYS_pread64, file, it->segments, size, header->e_phoff) != size) return NOT_A_PROGRAM;
    for (const Elf64_Phdr *segment = it->segments; segment < it->segments + count; segment++) {
        if (segment->p_type == PT_INTERP)
            has_our_loader = strstr(read_text(file, it->name, sizeof it->name, segment->p_offset), OUR_LOADER) != NULL;
        if (segment->p_type == PT_DYNAMIC && needs_sanitizer(file, it, segment)) return CLOSED;
    }
    return has_our_loader ? OPEN : CLOSED;
}

/* `file` may be open only as a path. */
static int gains_privileges(int file, const struct stat *status) {
    mode_t mode = status->st_mode, as_group = S_ISGID | S_IXGRP;
    return (mode & S_ISUID && status->st_uid != KERNEL(SYS_geteuid)) ||
           ((mode & as_group) == as_group && status->st_gid != KERNEL(SYS_getegid)) ||
           (KERNEL(SYS_fgetxattr, file, "security.capability") > 0 && KERNEL(SYS_geteuid) != 0);
}

/* For a script, its interpreter decides. */
static enum kind kind_of(const char *path, struct inspection *it) {
    for (int depth = 0; depth <= MOST_INTERPRETERS; depth++) {
        int file = open_unseen(path, O_RDONLY);
        /* Some systems let users run `sudo` and not read it. */
        int is_unreadable = file == -EACCES;
        if (is_unreadable) file = open_unseen(path, O_PATH);
        if (file < 0) break;
        char *text = memset(it->start.text, 0, sizeof it->start.text);
        int is_file = KERNEL(SYS_fstat, file, &it->status) == 0 && S_ISREG(it->status.st_mode);
        if (is_file) read_text(file, text, sizeof it->start.text, 0);
        enum kind kind = NOT_A_PROGRAM;
        int is_binary = memcmp(text, ELFMAG, SELFMAG) == 0;
        if ((is_binary || (is_file && is_unreadable)) && gains_privileges(file, &it->status)) kind = PRIVILEGED;
        else if (is_binary) kind = it->status.st_mode & (S_ISUID | S_ISGID) ? CLOSED : kind_of_binary(file, it);
        KERNEL(SYS_close, file);
        if (memcmp(text, "#!", 2) != 0) return kind;
        char *interpreter = text + 2 + strspn(text + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = 0;
        path = interpreter;
    }
    return NOT_A_PROGRAM;
}

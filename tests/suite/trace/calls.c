/* calls 'VERB PATH [PATH or MODE]'...: makes each call, whether or not the last one failed, and prints what it learned. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The last bytes read. Writes repeat them, so that what a program makes depends on what it saw. */
static char held[64] = "x";

static int show_status(int failed, const struct stat *file) {
  if (!failed) printf("%o %ld ", file->st_mode, S_ISREG(file->st_mode) ? (long)file->st_size : 0L);
  return failed;
}

static int show_bytes(const char *path) {
  int file = open(path, O_RDONLY);
  if (file < 0) return -1;
  char bytes[sizeof held] = "";
  ssize_t length = read(file, bytes, sizeof bytes - 1);
  if (length >= 0) printf("'%s' ", strcpy(held, bytes));
  close(file);
  return length < 0 ? -1 : 0;
}

static int show_link(const char *path) {
  char target[64] = "";
  if (readlink(path, target, sizeof target - 1) < 0) return -1;
  printf("%s ", target);
  return 0;
}

static int put(const char *path, int flags, const char *text) {
  int file = open(path, O_WRONLY | flags, 0666);
  if (file < 0) return -1;
  dprintf(file, "%s", *text ? text : held);
  return close(file);
}

/* Hidden names are left out, except any that the cache has left behind. */
static int is_name(const struct dirent *entry) { return entry->d_name[0] != '.' || strstr(entry->d_name, "autocache"); }

static int each_name(const char *path, void (*visit)(const char *)) {
  struct dirent **entries;
  int count = scandir(path, &entries, is_name, alphasort);
  for (int i = 0; i < count; i++) {
    char child[512];
    snprintf(child, sizeof child, "%s/%s", path, entries[i]->d_name);
    visit(child);
  }
  return count < 0 ? -1 : 0;
}

static void show_name(const char *path) { printf("%s ", path); }

/* Prints all there is to know of a tree, and removes it. */
static void take_away(const char *path) {
  struct stat file;
  show_name(path);
  show_status(lstat(path, &file), &file);
  if (S_ISLNK(file.st_mode)) {
    show_link(path);
  } else {
    chmod(path, 0700);
    S_ISDIR(file.st_mode) ? each_name(path, take_away) : show_bytes(path);
    chmod(path, file.st_mode);
  }
  remove(path);
}

static int call(const char *verb, const char *path, const char *other) {
  struct stat file;
  long number = strtol(other, NULL, 8);
#define ON(name, result) if (!strcmp(verb, name)) return result
  ON("read", show_bytes(path));
  ON("stat", show_status(stat(path, &file), &file));
  ON("lstat", show_status(lstat(path, &file), &file));
  ON("access", access(path, number));
  ON("readlink", show_link(path));
  ON("list", each_name(path, show_name));
  ON("write", put(path, O_CREAT | O_TRUNC, other));
  ON("replace", put(path, O_TRUNC, other));
  ON("create", put(path, O_CREAT | O_EXCL, other));
  ON("append", put(path, O_CREAT | O_APPEND, other));
  ON("edit", put(path, 0, other));
  ON("truncate", truncate(path, number));
  ON("mkdir", mkdir(path, 0777));
  ON("rmdir", rmdir(path));
  ON("unlink", unlink(path));
  ON("rename", rename(path, other));
  ON("move", renameat2(AT_FDCWD, path, AT_FDCWD, other, RENAME_NOREPLACE));
  ON("link", link(path, other));
  ON("symlink", symlink(other, path));
  ON("chmod", chmod(path, number));
  ON("touch", utimensat(AT_FDCWD, path, NULL, 0));
  ON("chdir", chdir(path));
  ON("umask", (umask(strtol(path, NULL, 8)), 0));
  ON("pause", usleep(12000));
  ON("discard", (lstat(path, &file) || (take_away(path), 0)));
  ON("clear", (each_name(".", take_away), strcpy(held, "x"), 0));
  abort();
}

int main(int count, char **arguments) {
  for (int i = 1; i < count; i++) {
    char verb[16] = "", path[64] = "", other[64] = "";
    sscanf(arguments[i], "%15s %63s %63s", verb, path, other);
    printf("%s: ", arguments[i]);
    puts(call(verb, path, other) ? strerror(errno) : "ok");
  }
}

# Builds build/lua from Lua's library and main.c.
#
#   make                          a plain build with $(CC)
#   make AUTOCACHE=autocache      each compile and the link go through the cache

CFLAGS = -O2 -Wall
CPPFLAGS = -DLUA_USE_POSIX
LDLIBS = -lm

# make hands its command-line variables to every recipe's environment, and the
# environment is part of a step's key. Where the cache's program lives must not
# be, and the others reach the key as arguments.
unexport AUTOCACHE MAKEOVERRIDES CC CFLAGS CPPFLAGS LDFLAGS LDLIBS

# A rule's prerequisites are the step's inputs and its target is the output.
ifneq ($(AUTOCACHE),)
STEP = "$(AUTOCACHE)" run --relocatable $(addprefix --in ,$^) --out $@ --
endif

HEADERS := $(sort $(wildcard src/*.h))
OBJECTS := $(patsubst src/%.c,build/%.o,$(sort $(wildcard src/*.c)))

build/lua: $(OBJECTS)
	$(STEP) $(CC) $(LDFLAGS) -o $@ $^ $(LDLIBS)

build/%.o: src/%.c $(HEADERS) | build
	$(STEP) $(CC) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

build:
	mkdir -p $@

clean:
	rm -rf build

.PHONY: clean
.DELETE_ON_ERROR:

# Builds reckit under $(BUILD). `configure` is optional: it only writes config.mk.
#
#   all, check, install, uninstall, clean, distclean    as usual; install honours DESTDIR
#   configure, dist, distcheck                          the script, and the tarball that ships it
#   deb, rescue                                         a Debian package; a folder that runs anywhere
#
# WERROR=1 makes warnings errors, SANITIZE=address,undefined adds sanitizers, V=1 shows commands.

VERSION = 1.0.0
BUILD ?= build

-include config.mk

CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
INSTALL ?= install
prefix ?= /usr/local
exec_prefix ?= $(prefix)
bindir ?= $(exec_prefix)/bin
datarootdir ?= $(prefix)/share
mandir ?= $(datarootdir)/man
bashcompdir ?= $(datarootdir)/bash-completion/completions
zshcompdir ?= $(datarootdir)/zsh/site-functions

quote = '$(subst ','\'',$(1))'
show = $(if $(V),,@echo '  $(1) $@';)

LIBRARIES = CC=$(call quote,$(CC)) CPPFLAGS=$(call quote,$(CPPFLAGS)) \
	PKG_CONFIG=$(call quote,$(PKG_CONFIG)) scripts/libraries
LIBRARY_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(LIBRARIES) cflags 2>/dev/null))
LIBRARY_LIBS := $(shell $(LIBRARIES) libs 2>/dev/null)

REC_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DREC_VERSION='"$(VERSION)"' -Ilib -Icmd \
	$(LIBRARY_CFLAGS)
REC_CFLAGS = -std=c11 -pthread -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes $(if $(WERROR),-Werror) \
	$(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
COMPILE = $(CC) $(REC_CPPFLAGS) $(CPPFLAGS) $(REC_CFLAGS) $(CFLAGS)
LINK = $(CC) $(REC_CFLAGS) $(CFLAGS) -Wl,--as-needed $(LDFLAGS)
LIBS = $(LIBRARY_LIBS) -lm $(LDLIBS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(sort $(1)))
programs = $(patsubst %.c,$(BUILD)/$(1)/%,$(notdir $(sort $(wildcard $(2)))))
LIB_OBJECTS := $(call objects,$(wildcard lib/*/*.c lib/*/*/*.c lib/*/*/*/*.c))
COMMAND_OBJECTS := $(call objects,$(wildcard cmd/*/*.c))
ARCHIVES = $(BUILD)/libcommands.a $(BUILD)/libreckit.a
TOOLS := $(call programs,bin,cmd/rec-*.c)
UNIT_TESTS := $(call programs,tests,tests/unit/test_*.c)
FUZZ_REPLAYS := $(call programs,tests,tests/fuzz/fuzz_*.c)
SHIMS := $(addsuffix .so,$(call programs,tests,tests/shims/*.c))

.PHONY: all test-programs check clean distclean print-cflags FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: $(TOOLS)

# Touched only when the flags change, so that every object is then rebuilt.
FLAGS = $(call quote,$(COMPILE) $(LINK) $(LIBS))
$(BUILD)/flags: FORCE
	@mkdir -p $(@D)
	@echo $(FLAGS) | cmp -s - $@ || { $(LIBRARIES) check && echo $(FLAGS) >$@; }

$(BUILD)/obj/%.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	$(call show,CC) $(COMPILE) -MMD -MP -c -o $@ $<

$(BUILD)/libreckit.a: $(LIB_OBJECTS)
$(BUILD)/libcommands.a: $(COMMAND_OBJECTS)
$(ARCHIVES):
	@rm -f $@
	$(call show,AR) $(AR) qcs $@ $^

$(BUILD)/bin/%: $(BUILD)/obj/cmd/%.o $(ARCHIVES)
	@mkdir -p $(@D)
	$(call show,LD) $(LINK) -o $@ $^ $(LIBS)

# Tests

$(BUILD)/tests/test_%: $(BUILD)/obj/tests/unit/test_%.o $(BUILD)/obj/tests/unit/main.o $(ARCHIVES)
	@mkdir -p $(@D)
	$(call show,LD) $(LINK) -o $@ $^ $(LIBS) $$($(PKG_CONFIG) --libs check)

$(BUILD)/tests/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(BUILD)/obj/tests/fuzz/replay.o $(ARCHIVES)
	@mkdir -p $(@D)
	$(call show,LD) $(LINK) -o $@ $^ $(LIBS)

# For scripts/fuzz, which chooses the compiler and the flags.
$(BUILD)/fuzzers/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(ARCHIVES)
	@mkdir -p $(@D)
	$(call show,LD) $(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBS)

# The judge of our JSON lexer.
$(BUILD)/tests/fuzz_json_document $(BUILD)/fuzzers/fuzz_json_document: private LIBS += -lyajl

$(BUILD)/tests/%.so: tests/shims/%.c $(wildcard tests/shims/*.h)
	@mkdir -p $(@D)
	$(call show,CC) $(CC) -D_GNU_SOURCE -std=c11 -Wall -Wextra $(if $(WERROR),-Werror) -O1 \
		-shared -fPIC -o $@ $< -ldl

test-programs: all $(UNIT_TESTS) $(FUZZ_REPLAYS) $(SHIMS)

check: test-programs
	RECKIT_BUILD=$(BUILD) scripts/pytest $(or $(TESTS),tests)

print-cflags:
	@echo $(REC_CPPFLAGS) $(CPPFLAGS) $(REC_CFLAGS)

clean:
	rm -rf $(BUILD)

distclean: clean
	rm -rf config.mk config.log config.status autom4te.cache

include scripts/packaging/rules.mk
-include $(wildcard $(addprefix $(BUILD)/obj/*/,*.d */*.d */*/*.d */*/*/*.d))

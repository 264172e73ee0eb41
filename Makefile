# Builds reckit under $(BUILD). `configure` is optional: it only writes config.mk.

VERSION = 1.0.0
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

-include config.mk

PACKAGES = libisal libzstd zlib json-c yajl libxxhash libcurl libxml-2.0 libcrypto libarchive \
	inih libjpeg libpng
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
PACKAGE_LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lcsv -lgif

REC_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DREC_VERSION='"$(VERSION)"' -Ilib -Icmd \
	$(PACKAGE_CFLAGS)
REC_CFLAGS = -std=c11 -pthread -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes $(if $(WERROR),-Werror) \
	$(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
COMPILE = $(CC) $(REC_CPPFLAGS) $(CPPFLAGS) $(REC_CFLAGS) $(CFLAGS)
LINK = $(CC) $(REC_CFLAGS) $(CFLAGS) -Wl,--as-needed $(LDFLAGS)
LIBS = $(PACKAGE_LIBS) -lm $(LDLIBS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
LIB_OBJECTS := $(call objects,$(wildcard lib/*/*.c lib/*/*/*.c))
COMMON_OBJECTS := $(call objects,$(wildcard cmd/common/*.c))
TOOLS := $(patsubst cmd/%.c,$(BUILD)/bin/%,$(wildcard cmd/rec-*.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
SHIMS := $(patsubst tests/shims/%.c,$(BUILD)/tests/%.so,$(wildcard tests/shims/*.c))
ARCHIVES = $(BUILD)/libcommon.a $(BUILD)/libreckit.a

.PHONY: all test-programs check clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: $(TOOLS)

# Touched only when the flags change, so that every object is then rebuilt.
$(BUILD)/flags: FORCE
	@mkdir -p $(@D)
	@echo '$(COMPILE) $(LINK) $(LIBS)' | cmp -s - $@ || echo '$(COMPILE) $(LINK) $(LIBS)' >$@

$(BUILD)/obj/%.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

$(BUILD)/libreckit.a: $(LIB_OBJECTS)
$(BUILD)/libcommon.a: $(COMMON_OBJECTS)
$(ARCHIVES):
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/bin/%: $(BUILD)/obj/cmd/%.o $(ARCHIVES)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/tests/test_%: $(BUILD)/obj/tests/unit/test_%.o $(BUILD)/obj/tests/unit/main.o $(ARCHIVES)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS) $(shell $(PKG_CONFIG) --libs check)

$(BUILD)/tests/%.so: tests/shims/%.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -std=c11 -Wall -Wextra $(if $(WERROR),-Werror) -O1 -shared -fPIC -o $@ $< -ldl

test-programs: all $(UNIT_TESTS) $(SHIMS)

check: test-programs
	RECKIT_BUILD=$(BUILD) scripts/pytest $(TESTS)

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d)

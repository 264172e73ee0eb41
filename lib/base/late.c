#include "base/late.h"

#include "base/alloc.h"

#include <dlfcn.h>
#include <libxml/xmlversion.h>
#include <unicode/uvernum.h>

static const char *const names[] = {
    [REC_LIBCURL] = "libcurl.so.4",
    [REC_LIBXML] = LIBXML_VERSION >= 21400 ? "libxml2.so.16" : "libxml2.so.2",
    [REC_LIBICU] = ("libicuuc.so." U_ICU_VERSION_SHORT),
};

rec_status rec_late_load(rec_late_library library, rec_error *err)
{
    if (dlopen(names[library], RTLD_LAZY))
        return REC_OK;
    rec_error_set(err, REC_UNSUPPORTED, "could not load a library: %s", dlerror());
    return rec_hint(err, "install the package that has %s", names[library]);
}

rec_late_function rec_late_find(rec_late_library library, const char *name,
                                _Atomic(rec_late_function) *found)
{
    if (!*found)
        *found = (rec_late_function)rec_allocated(
            dlsym(rec_allocated(dlopen(names[library], RTLD_LAZY)), name));
    return *found;
}

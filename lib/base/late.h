/*
 * libcurl, libxml2 and ICU bring some thirty libraries with them, and loading those takes longer
 * than checking 100 MB. So they are loaded when first needed, and called as
 * REC_CURL(curl_free)(text). scripts/packaging/late.c tells the packages that they are needed.
 */
#ifndef REC_BASE_LATE_H
#define REC_BASE_LATE_H

#include "base/error.h"

typedef enum {
    REC_LIBCURL,
    REC_LIBXML,
    REC_LIBICU
} rec_late_library;
typedef void (*rec_late_function)(void);

/* Gives a missing library a message; without this call it would end the process. */
REC_MUST rec_status rec_late_load(rec_late_library library, rec_error *err);
rec_late_function rec_late_find(rec_late_library library, const char *name,
                                _Atomic(rec_late_function) *found);

#define REC_LATE(library, function)                                                                \
    __extension__({                                                                                \
        static _Atomic(rec_late_function) found;                                                   \
        (__typeof__(&(function)))rec_late_find((library), #function, &found);                      \
    })
#define REC_CURL(function) REC_LATE(REC_LIBCURL, function)
#define REC_XML(function) REC_LATE(REC_LIBXML, function)
#define REC_ICU(function) REC_LATE(REC_LIBICU, function)

#endif

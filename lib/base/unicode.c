#include "base/unicode.h"

#include "base/alloc.h"
#include "base/late.h"

#include <stdlib.h>
#include <unicode/unorm2.h>
#include <unicode/ustring.h>

/* NFC makes a text at most three times as long, in UTF-8 or in UTF-16. */
#define MAX_GROWTH 3

static bool is_ascii(rec_view text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] >= 0x80)
            return false;
    return true;
}

rec_status rec_buf_add_nfc(rec_buf *buf, rec_view text, rec_error *err)
{
    if (is_ascii(text)) {
        rec_buf_add(buf, text.data, text.size);
        return REC_OK;
    }
    REC_TRY(rec_late_load(REC_LIBICU, err));
    int32_t room = MAX_GROWTH * (int32_t)text.size, length = 0, size = 0;
    UChar *given = rec_alloc(2 * (size_t)room, sizeof *given), *composed = given + room;
    UErrorCode code = U_ZERO_ERROR;
    const UNormalizer2 *nfc = REC_ICU(unorm2_getNFCInstance)(&code);
    REC_ICU(u_strFromUTF8)
    (given, room, &length, (const char *)text.data, (int32_t)text.size, &code);
    length = REC_ICU(unorm2_normalize)(nfc, given, length, composed, room, &code);
    char *to = (char *)rec_buf_reserve(buf, (size_t)room);
    REC_ICU(u_strToUTF8)(to, room, &size, composed, length, &code);
    free(given);
    if (U_FAILURE(code))
        return rec_fail(err, REC_UNSUPPORTED, "could not normalise text: ICU error %d", (int)code);
    buf->size += (size_t)size;
    return REC_OK;
}

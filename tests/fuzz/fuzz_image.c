/* An image that decodes must have a header that reads, and a failure must say why. */
#include "example/image.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rec_image header, whole;
    bool measured = rec_image_measure(rec_view_of(data, size), &header);
    /* Large images take the same paths, only slower. */
    if (measured && (uint64_t)header.height * header.width > 1000000)
        return 0;
    rec_error err = {0};
    if (rec_image_decode(rec_view_of(data, size), &whole, &err) != REC_OK)
        abort();
    if (whole.decodes ? !measured || whole.channels != header.channels : whole.problem[0] == '\0')
        abort();
    return 0;
}

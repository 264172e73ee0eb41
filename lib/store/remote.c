/* Which network back end serves which scheme. */
#include "base/alloc.h"
#include "store/gcs/gcs.h"
#include "store/http/web.h"
#include "store/s3/s3.h"

rec_backend_new_fn *rec_remote_backend_for(const char *url)
{
    static const struct {
        const char *prefix;
        rec_backend_new_fn *make;
    } schemes[] = {
        {"s3://", rec_s3_backend_new},
        {"gs://", rec_gcs_backend_new},
        {"http://", rec_web_backend_new},
        {"https://", rec_web_backend_new},
    };
    for (size_t i = 0; i < REC_COUNT(schemes); i++)
        if (rec_starts_with(url, schemes[i].prefix))
            return schemes[i].make;
    return NULL;
}

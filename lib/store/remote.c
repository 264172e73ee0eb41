#include "store/backend.h"

rec_backend_new_fn *rec_remote_backend_for(const char *url)
{
    (void)url;
    return NULL;
}

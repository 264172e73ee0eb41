#include "net/web.h"

#include "base/alloc.h"

void rec_web_judge_status(rec_call *call)
{
    long status = call->reply.status;
    if (status / 100 == 2) {
        if (call->expects && !json_object_object_get_ex(call->json, call->expects, NULL))
            rec_call_reject(call, "the reply is cut short or is not the service's");
        return;
    }
    rec_retry_decision_for_status(&call->decision, status);
    if (status == 429)
        call->decision.action = REC_RETRY_SLOWLY;
    else if (status == 408 || status == 500 || (status >= 502 && status <= 504))
        call->decision.action = REC_RETRY;
}

static rec_status prepare_plain(rec_call *call, rec_request *request, rec_error *err)
{
    (void)err;
    request->url = rec_strdup(call->target);
    return REC_OK;
}

static rec_status prepare_web(rec_call *call, rec_request *request, rec_error *err)
{
    request->follows_redirects = true;
    return prepare_plain(call, request, err);
}

static rec_status prepare_metadata(rec_call *call, rec_request *request, rec_error *err)
{
    request->bypasses_proxy = true;
    return prepare_plain(call, request, err);
}

static void judge_web(rec_call *call)
{
    rec_web_judge_status(call);
    if (call->decision.status == REC_DENIED)
        call->decision.hint = "if the URL is signed it may have expired; quote it, so that the "
                              "shell keeps its query";
}

static void judge_token(rec_call *call)
{
    rec_call_parse_json(call);
    rec_verdict_quote(&call->decision, rec_json_text(call->json, "error"),
                      rec_json_text(call->json, "error_description"), NULL);
    rec_web_judge_status(call);
}

const rec_service_ops rec_web_ops = {.prepare = prepare_web, .judge = judge_web};
const rec_service_ops rec_token_server_ops = {.prepare = prepare_plain, .judge = judge_token};
const rec_service_ops rec_metadata_server_ops = {.prepare = prepare_metadata, .judge = judge_token};

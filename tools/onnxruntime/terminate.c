#include "terminate.h"

#include <pthread.h>

/* The C API sets the flag but has no function that reads it. It lies behind two numbers and a string, and
 * options have more bytes than are searched. */
enum { SEARCHED_BYTES = 64 };

static int flag_offset = NONE;

static _Thread_local struct {
    const ep_session *session;
    ep_terminate_flag *flag;
} current;

static bool follows_the_setters(OrtRunOptions *options, int offset) {
    ep_terminate_flag *byte = (ep_terminate_flag *)options + offset;
    return ep_succeeds(ort->RunOptionsSetTerminate(options)) && *byte == 1 &&
           ep_succeeds(ort->RunOptionsUnsetTerminate(options)) && *byte == 0;
}

static void search(void) {
    OrtRunOptions *options = NULL;
    if (!ep_succeeds(ort->CreateRunOptions(&options)))
        return;
    for (int offset = 0; offset < SEARCHED_BYTES && flag_offset == NONE; offset++)
        if (follows_the_setters(options, offset))
            flag_offset = offset;
    ort->ReleaseRunOptions(options);
}

void ep_locate_terminate(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, search);
}

void ep_enter_run(const ep_session *session, const OrtRunOptions *options) {
    current.session = session;
    current.flag = options && flag_offset != NONE ? (ep_terminate_flag *)options + flag_offset : NULL;
}

void ep_leave_run(void) {
    current.flag = NULL;
}

ep_terminate_flag *ep_find_terminate(const ep_session *session) {
    static const unsigned char never = 0;
    return current.flag && current.session == session ? current.flag : &never;
}

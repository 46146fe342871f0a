#include "terminate.h"

#include <pthread.h>
#include <stdlib.h>

/* The C API sets the flag but has no function that reads it. It lies behind two numbers and a string, and
 * options have more bytes than are searched. */
enum { SEARCHED_BYTES = 64 };

static int flag_offset = NONE;

typedef struct announced {
    pthread_t thread;
    ep_terminate_flag *flag;
} announced;

struct ep_runs {
    pthread_mutex_t lock;
    announced *at;
    size_t count, room;
};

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

ep_runs *ep_new_runs(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, search);
    ep_runs *runs = calloc(1, sizeof *runs);
    if (runs)
        pthread_mutex_init(&runs->lock, NULL);
    return runs;
}

void ep_free_runs(ep_runs *runs) {
    if (!runs)
        return;
    pthread_mutex_destroy(&runs->lock);
    free(runs->at);
    free(runs);
}

/* It is `count` if this thread has no run. */
static size_t own_place(const ep_runs *runs) {
    size_t place = 0;
    while (place < runs->count && !pthread_equal(runs->at[place].thread, pthread_self()))
        place++;
    return place;
}

static bool add_place(ep_runs *runs) {
    if (runs->count == runs->room) {
        announced *larger = realloc(runs->at, (2 * runs->room + 1) * sizeof *larger);
        if (!larger)
            return false;
        runs->at = larger;
        runs->room = 2 * runs->room + 1;
    }
    runs->count++;
    return true;
}

/* A run that ended in an exception was never left, and the thread's next one takes its place. */
OrtStatus *ep_enter_run(ep_runs *runs, const OrtRunOptions *options) {
    static const unsigned char never = 0;
    ep_terminate_flag *flag =
        options && flag_offset != NONE ? (ep_terminate_flag *)options + flag_offset : &never;
    pthread_mutex_lock(&runs->lock);
    const size_t place = own_place(runs);
    const bool fits = place < runs->count || add_place(runs);
    if (fits)
        runs->at[place] = (announced){pthread_self(), flag};
    pthread_mutex_unlock(&runs->lock);
    return fits ? NULL : ep_no_memory();
}

void ep_leave_run(ep_runs *runs) {
    pthread_mutex_lock(&runs->lock);
    const size_t place = own_place(runs);
    if (place < runs->count)
        runs->at[place] = runs->at[--runs->count];
    pthread_mutex_unlock(&runs->lock);
}

ep_terminate_flag *ep_find_terminate(ep_runs *runs) {
    pthread_mutex_lock(&runs->lock);
    const size_t place = own_place(runs);
    ep_terminate_flag *flag = place < runs->count ? runs->at[place].flag : NULL;
    pthread_mutex_unlock(&runs->lock);
    return flag;
}

bool ep_are_all_terminated(ep_runs *runs) {
    pthread_mutex_lock(&runs->lock);
    bool all = runs->count > 0;
    for (size_t i = 0; all && i < runs->count; i++)
        all = *runs->at[i].flag;
    pthread_mutex_unlock(&runs->lock);
    return all;
}

/* RunOptions.terminate. ONNX Runtime looks at it only between its own nodes, and one of those may be a whole
 * model. So a group looks at it between its steps. */
#ifndef LANEWISE_ONNXRUNTIME_TERMINATE_H
#define LANEWISE_ONNXRUNTIME_TERMINATE_H

#include "ort.h"

/* Any thread may change it at any time. */
typedef const volatile unsigned char ep_terminate_flag;

/* A session's runs in progress. The result is NULL without memory. */
typedef struct ep_runs ep_runs;
ep_runs *ep_new_runs(void);
void ep_free_runs(ep_runs *runs);

/* ONNX Runtime announces a run, and its end, on the thread that asked for it. */
OrtStatus *ep_enter_run(ep_runs *runs, const OrtRunOptions *options);
void ep_leave_run(ep_runs *runs);

/* The flag of this thread's run. It is NULL in the parallel execution mode, where other threads run the
 * nodes. */
ep_terminate_flag *ep_find_terminate(ep_runs *runs);

/* What such a thread asks instead, since nothing tells it which run it serves. */
bool ep_are_all_terminated(ep_runs *runs);

#endif

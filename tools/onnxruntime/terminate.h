/* RunOptions.terminate. ONNX Runtime looks at it only between its own nodes, and one of those may be a whole
 * model. So a group looks at it between its steps. */
#ifndef LANEWISE_ONNXRUNTIME_TERMINATE_H
#define LANEWISE_ONNXRUNTIME_TERMINATE_H

#include "graph.h"

/* Any thread may change it at any time. */
typedef const volatile unsigned char ep_terminate_flag;

/* Call it before the first run. */
void ep_locate_terminate(void);

/* ONNX Runtime announces a run, and its end, on the thread that then runs the nodes. */
void ep_enter_run(const ep_session *session, const OrtRunOptions *options);
void ep_leave_run(void);

/* The flag of the session's run on this thread. Where none was announced, it is one that is never set. */
ep_terminate_flag *ep_find_terminate(const ep_session *session);

#endif

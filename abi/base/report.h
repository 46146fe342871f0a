/* Error messages, formatted without stdio so that firmware has them too. */
#ifndef LW_ABI_BASE_REPORT_H
#define LW_ABI_BASE_REPORT_H

#include <lanewise/base.h>

#include <stdarg.h>

/* Where a failure goes: the caller's error (or NULL), and the word that starts the message. */
typedef struct lw_report {
    lw_error *error;
    const char *subject;
} lw_report;

/* Like snprintf, for %s, %c, %g, and %d, %u and %x with no length, `ll` or `z`. Returns the length
 * written, which is below `capacity`. */
size_t lw_format(char *text, size_t capacity, const char *format, ...) __attribute__((format(printf, 3, 4)));

void lw_set_message(const lw_report *report, const char *format, ...)
    __attribute__((cold, format(printf, 2, 3)));

/* Sets "subject: message" and yields the status. A build without messages sets only the subject. */
#ifdef LW_WITHOUT_MESSAGES
void lw_set_subject(const lw_report *report) __attribute__((cold));
#define LW_FAIL(report, status, ...)                                                                         \
    ((void)sizeof lw_format(NULL, 0, __VA_ARGS__), lw_set_subject(report), (lw_status)(status))
#else
#define LW_FAIL(report, status, ...) (lw_set_message((report), __VA_ARGS__), (lw_status)(status))
#endif
#define LW_REFUSE(report, ...) LW_FAIL((report), LW_INVALID, __VA_ARGS__)

#define LW_TRY(expression)                                                                                   \
    do {                                                                                                     \
        const lw_status tried_ = (expression);                                                               \
        if (tried_ != LW_OK)                                                                                 \
            return tried_;                                                                                   \
    } while (0)

#endif

#include "abi/base/report.h"

#include <float.h>
#include <stdbool.h>

typedef struct sink {
    char *next;
    char *last; /* Kept for the terminator. */
} sink;

static void put_char(sink *out, char c) {
    if (out->next < out->last)
        *out->next++ = c;
}

static void put_text(sink *out, const char *text) {
    for (; *text && out->next < out->last; text++)
        *out->next++ = *text;
}

static void put_unsigned(sink *out, unsigned long long value, unsigned base) {
    char digits[20];
    int count = 0;
    do {
        digits[count++] = "0123456789abcdef"[value % base];
        value /= base;
    } while (value);
    while (count)
        put_char(out, digits[--count]);
}

static void put_signed(sink *out, long long value) {
    if (value < 0)
        put_char(out, '-');
    put_unsigned(out, value < 0 ? 0 - (unsigned long long)value : (unsigned long long)value, 10);
}

/* Seven significant digits of a positive, finite number. */
static void put_digits(sink *out, double value) {
    int exponent = 6;
    for (; value >= 9999999.5; exponent++)
        value /= 10;
    for (; value < 999999.95; exponent--)
        value *= 10;
    uint32_t digits = (uint32_t)(value + 0.5);
    const bool scientific = exponent < -4 || exponent > 6;
    int whole = scientific ? 1 : exponent + 1;
    if (whole <= 0) {
        put_text(out, "0.");
        for (int i = whole; i < 0; i++)
            put_char(out, '0');
    }
    for (uint32_t unit = 1000000; unit && (digits || whole > 0); unit /= 10) {
        put_char(out, (char)('0' + digits / unit));
        digits %= unit;
        if (--whole == 0 && digits)
            put_char(out, '.');
    }
    if (scientific) {
        put_char(out, 'e');
        put_signed(out, exponent);
    }
}

static void put_real(sink *out, double value) {
    if (value < 0) {
        put_char(out, '-');
        value = -value;
    }
    if (value == 0)
        put_char(out, '0');
    else if (value <= DBL_MAX)
        put_digits(out, value);
    else
        put_text(out, value > DBL_MAX ? "inf" : "nan");
}

static unsigned long long next_unsigned(char length, va_list *arguments) {
    if (length == 'l')
        return va_arg(*arguments, unsigned long long);
    if (length == 'z')
        return (unsigned long long)va_arg(*arguments, size_t);
    return va_arg(*arguments, unsigned);
}

static void put_formatted(sink *out, const char *format, va_list *arguments) {
    for (; *format; format++) {
        if (*format != '%') {
            put_char(out, *format);
            continue;
        }
        char length = 0;
        for (format++; *format == 'l' || *format == 'z'; format++)
            length = *format;
        if (*format == 's')
            put_text(out, va_arg(*arguments, const char *));
        else if (*format == 'c')
            put_char(out, (char)va_arg(*arguments, int));
        else if (*format == 'g')
            put_real(out, va_arg(*arguments, double));
        else if (*format == 'd')
            put_signed(out, length ? va_arg(*arguments, long long) : (long long)va_arg(*arguments, int));
        else
            put_unsigned(out, next_unsigned(length, arguments), *format == 'x' ? 16 : 10);
    }
    *out->next = 0;
}

size_t lw_format(char *text, size_t capacity, const char *format, ...) {
    if (capacity == 0)
        return 0;
    sink out = {text, text + capacity - 1};
    va_list arguments;
    va_start(arguments, format);
    put_formatted(&out, format, &arguments);
    va_end(arguments);
    return (size_t)(out.next - text);
}

void lw_set_message(const lw_report *report, const char *format, ...) {
    if (!report->error)
        return;
    char *text = report->error->message;
    sink out = {text, text + sizeof report->error->message - 1};
    put_text(&out, report->subject);
    put_text(&out, ": ");
    va_list arguments;
    va_start(arguments, format);
    put_formatted(&out, format, &arguments);
    va_end(arguments);
}

#ifdef LW_WITHOUT_MESSAGES
void lw_set_subject(const lw_report *report) {
    lw_set_message(report, "failed, and this build has no messages");
}
#endif

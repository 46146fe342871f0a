/* Draws a plan. */
#include "plan.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LEFT = 120, TOP = 44, WIDTH = 1000, HEIGHT = 520, PANEL = TOP + HEIGHT + 48, LETTER = 7, LINE = 13 };

/* Without room, it only counts the bytes. */
typedef struct sheet {
    char *text;
    size_t bytes, room;
} sheet;

__attribute__((format(printf, 2, 3))) static void put(sheet *page, const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *end = page->room ? page->text + page->bytes : NULL;
    page->bytes += (size_t)vsnprintf(end, end ? page->room - page->bytes : 0, format, values);
    va_end(values);
}

/* The length of the UTF-8 character that XML allows here, or 0. */
static size_t character_length(const unsigned char *text) {
    const size_t length = *text < 0x80   ? 1
                          : *text < 0xc0 ? 0
                          : *text < 0xe0 ? 2
                          : *text < 0xf0 ? 3
                          : *text < 0xf8 ? 4
                                         : 0;
    static const uint32_t least[] = {0, ' ', 0x80, 0x800, 0x10000};
    uint32_t code = length == 1 ? *text : *text & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    const bool banned =
        (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff || code > 0x10ffff;
    return code < least[length] || banned ? 0 : length;
}

static void put_text(sheet *page, const char *text) {
    while (*text) {
        const size_t length = character_length((const unsigned char *)text);
        if (length == 0 || strchr("<>&\"'", *text))
            put(page, "&#%d;", length ? *text : 0xfffd);
        else
            put(page, "%.*s", (int)length, text);
        text += length ? length : 1;
    }
}

typedef struct panel {
    double first, duration; /* In the buffers' time. */
    double bytes;
} panel;

static double x_of(const panel *scale, double time) {
    return LEFT + (time - scale->first) / scale->duration * WIDTH;
}

static double y_of(const panel *scale, double offset) {
    return TOP + HEIGHT - offset / scale->bytes * HEIGHT;
}

static panel measure(const named_plan *plan, size_t arena) {
    int64_t first = INT64_MAX, last = INT64_MIN;
    for (const lw_buffer *buffer = plan->buffers; buffer < plan->buffers + plan->count; buffer++) {
        first = buffer->lower < first ? buffer->lower : first;
        last = buffer->upper > last ? buffer->upper : last;
    }
    const double duration = (double)last - (double)first, bytes = (double)plan->arenas[arena].bytes;
    return (panel){plan->count ? (double)first : 0, duration > 0 ? duration : 1, bytes > 0 ? bytes : 1};
}

/* The least power of two that cuts a range into at most 10 steps. */
static double tick_step(double range) {
    double step = 1;
    while (range > 10 * step)
        step *= 2;
    return step;
}

static void draw_axes(sheet *page, const panel *scale) {
    const double across = tick_step(scale->duration), up = tick_step(scale->bytes);
    for (int i = 0; i * up <= scale->bytes; i++)
        put(page,
            "<path d=\"M%d %.1fh-5\" stroke=\"#555\"/><text x=\"%d\" y=\"%.1f\" "
            "text-anchor=\"end\">%.0f</text>\n",
            LEFT, y_of(scale, i * up), LEFT - 8, y_of(scale, i * up) + 4, i * up);
    for (int i = 0; i * across <= scale->duration; i++) {
        const double time = scale->first + i * across;
        put(page,
            "<path d=\"M%.1f %dv5\" stroke=\"#555\"/><text x=\"%.1f\" y=\"%d\" "
            "text-anchor=\"middle\">%.0f</text>\n",
            x_of(scale, time), TOP + HEIGHT, x_of(scale, time), TOP + HEIGHT + 18, time);
    }
    put(page,
        "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">time</text>\n"
        "<text transform=\"translate(20 %d) rotate(-90)\" text-anchor=\"middle\">offset in bytes</text>\n",
        LEFT + WIDTH / 2, TOP + HEIGHT + 38, TOP + HEIGHT / 2);
}

static void draw_buffer(sheet *page, const panel *scale, const named_plan *plan, size_t index) {
    static const char *const fills[] = {"#9ecae1", "#fdd0a2", "#a1d99b", "#d4b9da",
                                        "#fcbba1", "#b3e2d9", "#f3e79b"};
    const lw_buffer *buffer = &plan->buffers[index];
    const double x = x_of(scale, (double)buffer->lower), width = x_of(scale, (double)buffer->upper) - x;
    const double y = y_of(scale, (double)(buffer->offset + buffer->size));
    const double height = y_of(scale, (double)buffer->offset) - y;
    put(page,
        "<rect x=\"%.2f\" y=\"%.2f\" width=\"%.2f\" height=\"%.2f\" fill=\"%s\" stroke=\"#333\" "
        "stroke-width=\"%s\"><title>",
        x, y, width, height, fills[index % COUNT_OF(fills)], buffer->flags & LW_BUFFER_FIXED ? "2" : "0.4");
    put_text(page, plan->ids[index]);
    put(page, ": %llu bytes at %llu, from %lld to %lld</title></rect>\n", (unsigned long long)buffer->size,
        (unsigned long long)buffer->offset, (long long)buffer->lower, (long long)buffer->upper);
    if (height < LINE || width < (double)strlen(plan->ids[index]) * LETTER + 2)
        return;
    put(page, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"middle\" pointer-events=\"none\">", x + width / 2,
        y + height / 2 + 4);
    put_text(page, plan->ids[index]);
    put(page, "</text>\n");
}

static void draw_arena(sheet *page, const named_plan *plan, size_t index) {
    const lw_arena *arena = &plan->arenas[index];
    const panel scale = measure(plan, index);
    put(page, "<g transform=\"translate(0 %zu)\">\n<text x=\"%d\" y=\"%d\" font-size=\"15\">", index * PANEL,
        LEFT, TOP - 14);
    put_text(page, plan->memories[index]);
    put(page, ": %llu bytes", (unsigned long long)arena->bytes);
    if (arena->lower_bound)
        put(page, "; the dashed line is the lower bound, %llu", (unsigned long long)arena->lower_bound);
    put(page, "</text>\n<path d=\"M%d %dh%dv%dh-%dz\" fill=\"#f4f4f4\" stroke=\"#555\"/>\n", LEFT, TOP, WIDTH,
        HEIGHT, WIDTH);
    draw_axes(page, &scale);
    for (size_t i = 0; i < plan->count; i++)
        if (plan->buffers[i].arena == index)
            draw_buffer(page, &scale, plan, i);
    if (arena->lower_bound)
        put(page,
            "<path d=\"M%d %.1fh%d\" stroke=\"#b2182b\" stroke-width=\"1.5\" stroke-dasharray=\"6 4\"/>\n",
            LEFT, y_of(&scale, (double)arena->lower_bound), WIDTH);
    put(page, "</g>\n");
}

static void draw_page(sheet *page, const named_plan *plan) {
    put(page,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" font-family=\"monospace\" "
        "font-size=\"11\">\n"
        "<path d=\"M0 0H%dV%zuH0z\" fill=\"#fff\"/>\n",
        LEFT + WIDTH + 50, plan->arena_count * PANEL, LEFT + WIDTH + 50, plan->arena_count * PANEL);
    for (size_t i = 0; i < plan->arena_count; i++)
        draw_arena(page, plan, i);
    put(page, "</svg>\n");
}

void draw_plan(const named_plan *plan, const char *path) {
    sheet measured = {0};
    draw_page(&measured, plan);
    sheet page = {allocate(measured.bytes + 1), .room = measured.bytes + 1};
    draw_page(&page, plan);
    memcpy(open_output(path, page.bytes), page.text, page.bytes);
    commit_outputs();
    free(page.text);
}

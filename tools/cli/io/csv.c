#include "csv.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define NO_BREAK_SPACE "\xc2\xa0"
#define NARROW_SPACE "\xe2\x80\xaf"
#define NOT_WHOLE "which is not a whole number"

enum { MOST_TITLE_ROWS = 100, MOST_BYTES = 1 << 28 };

typedef struct scanner {
    const char *next, *end;
    char *out; /* Cells are copied here, without their quotes. */
    size_t line;
    char separator;
} scanner;

typedef struct row {
    const char *cells[MAX_COLUMNS];
    size_t count; /* Up to the last cell that is not empty, which may be past MAX_COLUMNS. */
    size_t line;
    bool unclosed;
} row;

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static const char *trimmed(char *start, char *end) {
    for (;; end--) {
        if (end - start >= 2 && memcmp(end - 2, NO_BREAK_SPACE, 2) == 0)
            end--;
        else if (end == start || !isspace((unsigned char)end[-1]))
            break;
    }
    *end = 0;
    while (isspace((unsigned char)*start) || starts_with(start, NO_BREAK_SPACE))
        start += isspace((unsigned char)*start) ? 1 : 2;
    return start;
}

static char take(scanner *from) {
    const char letter = *from->next++;
    if (letter == '\r' && from->next < from->end && *from->next == '\n')
        from->next++;
    from->line += letter == '\r' || letter == '\n';
    return (char)(letter == '\r' ? '\n' : letter);
}

/* Gives whether another cell follows in the row. */
static bool scan_cell(scanner *from, row *into, size_t index) {
    char *start = from->out, letter = '\n';
    bool blank = true, quoted = false;
    while (from->next < from->end) {
        letter = take(from);
        if (!quoted && (letter == from->separator || letter == '\n'))
            break;
        if (letter == '"' && quoted && from->next < from->end && *from->next == '"')
            *from->out++ = take(from);
        else if (letter == '"' && (quoted || blank))
            quoted = !quoted;
        else
            *from->out++ = letter;
        blank &= letter == ' ';
        letter = '\n';
    }
    const char *text = trimmed(start, from->out++);
    into->unclosed |= quoted;
    into->count = *text ? index + 1 : into->count;
    if (index < MAX_COLUMNS)
        into->cells[index] = text;
    return letter != '\n';
}

static row scan_row(scanner *from) {
    row found = {.line = from->line};
    for (size_t index = 0; scan_cell(from, &found, index);)
        index++;
    return found;
}

static size_t place_of(const char *const *cells, size_t count, const char *name) {
    size_t place = 0;
    while (place < count && strcasecmp(cells[place], name) != 0)
        place++;
    return place;
}

/* Leaves the scanner after the header, with the separator that gives it. */
static row find_header(scanner *from, const char *path, const char *const *names, size_t name_count) {
    const scanner start = *from;
    const char *lacking = names[0];
    size_t most_found = 0;
    for (const char *separator = ",;\t"; *separator; separator++) {
        *from = start;
        from->separator = *separator;
        for (size_t tried = 0; tried < MOST_TITLE_ROWS && from->next < from->end; tried++) {
            const row header = scan_row(from);
            const size_t count = header.count < MAX_COLUMNS ? header.count : MAX_COLUMNS;
            const char *missing = NULL;
            size_t found = 0;
            for (size_t i = name_count; i-- > 0;) {
                const bool present = place_of(header.cells, count, names[i]) < count;
                missing = present ? missing : names[i];
                found += present;
            }
            if (!missing)
                return header;
            lacking = found > most_found ? missing : lacking;
            most_found = found > most_found ? found : most_found;
        }
    }
    fail("%s has no header with a column '%s', between commas, semicolons or tabs", path, lacking);
}

static void add_row(csv_table *table, const row *found, size_t index) {
    if (found->unclosed)
        fail("%s: line %zu: a quote is never closed", table->path, found->line);
    if (found->count > table->columns)
        fail("%s: line %zu has %zu cells, but the header has %zu", table->path, found->line, found->count,
             table->columns);
    if ((index & (index + 1)) == 0) {
        const char **cells = (const char **)realloc((void *)table->cells,
                                                    (2 * (index + 1) * table->columns + 1) * sizeof *cells);
        size_t *lines = realloc(table->lines, 2 * (index + 1) * sizeof *lines);
        if (!cells || !lines)
            fail("%s: there is no memory for its rows", table->path);
        table->cells = cells;
        table->lines = lines;
    }
    for (size_t column = 0; column < table->columns; column++)
        table->cells[index * table->columns + column] = column < found->count ? found->cells[column] : "";
    table->lines[index] = found->line;
}

static scanner open_text(const input_file *file) {
    const char *text = (const char *)file->data;
    if (file->bytes > MOST_BYTES)
        fail("%s has more than the limit of 256 MiB", file->path);
    if (file->bytes == 0)
        fail("%s is empty", file->path);
    if (memchr(text, 0, file->bytes))
        fail("%s is UTF-16, a workbook or no text at all; save it as CSV in UTF-8", file->path);
    const bool marked = file->bytes >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0;
    return (scanner){text + (marked ? 3 : 0), text + file->bytes, allocate(file->bytes + 2), 1, ','};
}

csv_table read_csv(const input_file *file, const char *const *names, size_t name_count, size_t most_rows) {
    scanner from = open_text(file);
    csv_table table = {.path = file->path, .text = from.out};
    const row header = find_header(&from, file->path, names, name_count);
    if (header.count > MAX_COLUMNS)
        fail("%s has %zu columns, but the limit is %d", file->path, header.count, MAX_COLUMNS);
    table.separator = from.separator;
    table.columns = header.count;
    add_row(&table, &header, 0);
    while (from.next < from.end) {
        const row found = scan_row(&from);
        if (found.count && table.rows == most_rows)
            fail("%s has more than the limit of %zu rows", file->path, most_rows);
        if (found.count)
            add_row(&table, &found, ++table.rows);
    }
    return table;
}

void free_csv(const csv_table *table) {
    free((void *)table->cells);
    free(table->lines);
    free(table->text);
}

size_t find_column(const csv_table *table, const char *name) {
    const size_t column = place_of(table->cells, table->columns, name);
    for (size_t other = column + 1; other < table->columns; other++)
        if (strcasecmp(table->cells[other], name) == 0)
            fail("%s has two columns '%s'", table->path, name);
    return column;
}

const char *cell_text(const csv_table *table, size_t row_index, size_t column) {
    return column < table->columns ? table->cells[row_index * table->columns + column] : "";
}

/* The length of a mark between thousands, if exactly three digits follow it. */
static size_t group_mark(const char *text) {
    static const char *const marks[] = {",", ".", " ", "'", "\xa0", NO_BREAK_SPACE, NARROW_SPACE};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (starts_with(text, marks[i]) && strspn(text + strlen(marks[i]), "0123456789") == 3)
            return strlen(marks[i]);
    return 0;
}

static bool add_digit(int64_t *value, char digit) {
    return !__builtin_mul_overflow(*value, 10, value) && !__builtin_add_overflow(*value, digit - '0', value);
}

/* A spreadsheet shows 1048576 as 1.05E+06, so only a number that spells all of its digits is taken. */
static const char *parse_scientific(const char *text, size_t leading, bool negative, int64_t *value) {
    const char *decimals = text + leading + (text[leading] == '.' || text[leading] == ',');
    const size_t count = strspn(decimals, "0123456789");
    if (tolower((unsigned char)decimals[count]) != 'e')
        return NOT_WHOLE;
    char *end;
    const unsigned long exponent = strtoul(decimals + count + 1, &end, 10);
    if (exponent > count)
        return "in which a spreadsheet may have dropped digits; format the column as a plain number";
    if (*end || !isdigit((unsigned char)end[-1]) || exponent + strspn(decimals + exponent, "0") < count)
        return NOT_WHOLE;
    for (*value = 0; text < decimals + exponent; text++)
        if (isdigit((unsigned char)*text) && !add_digit(value, *text))
            return "which is too large";
    *value = negative ? -*value : *value;
    return NULL;
}

/* Gives NULL, or what is wrong. Where commas part the cells, a point starts the decimals. Elsewhere either
 * may, so one mark before three digits could mean two things. */
static const char *parse_number(const char *text, char separator, int64_t *value) {
    const bool negative = *text == '-';
    text += negative || *text == '+';
    const size_t leading = strspn(text, "0123456789");
    if (leading == 0)
        return NOT_WHOLE;
    if (strpbrk(text, "eE") && strspn(text, "0123456789.,eE+") == strlen(text))
        return parse_scientific(text, leading, negative, value);
    char mark = 0;
    size_t groups = 0;
    for (*value = 0;; text++) {
        const bool may_group =
            leading <= 3 && (!mark || mark == *text) && !(separator == ',' && *text == '.');
        const size_t length = may_group ? group_mark(text) : 0;
        mark = (char)(length ? *text : mark);
        groups += length != 0;
        text += length;
        if (!isdigit((unsigned char)*text))
            break;
        if (!add_digit(value, *text))
            return "which is too large";
    }
    *value = negative ? -*value : *value;
    if (separator != ',' && groups == 1 && strchr(".,", mark) && !*text)
        return "whose mark may part thousands or decimals; save numbers without either";
    if (*text == '.' || (*text == ',' && separator != ','))
        text += 1 + strspn(text + 1, "0");
    return *text ? NOT_WHOLE : NULL;
}

int64_t cell_integer(const csv_table *table, size_t row_index, size_t column, int64_t least, int64_t most) {
    const char *text = cell_text(table, row_index, column), *name = cell_text(table, 0, column);
    int64_t value = 0;
    const char *fault = parse_number(text, table->separator, &value);
    if (fault)
        fail("%s: line %zu: %s is '%.80s', %s", table->path, table->lines[row_index], name, text, fault);
    if (value < least || value > most)
        fail("%s: line %zu: %s is %lld, but must be from %lld to %lld", table->path, table->lines[row_index],
             name, (long long)value, (long long)least, (long long)most);
    return value;
}

void print_cell(const char *text) {
    const char *quote = strpbrk(text, ",\"\n") ? "\"" : "";
    fputs(quote, stdout);
    for (; *text; text++) {
        if (*text == '"')
            putchar('"');
        putchar(*text);
    }
    fputs(quote, stdout);
}

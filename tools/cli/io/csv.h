/* CSV as spreadsheets save it: with commas, semicolons or tabs, any line ends, quotes and a byte order mark.
 */
#ifndef LW_CLI_CSV_H
#define LW_CLI_CSV_H

#include "files.h"

enum { MAX_COLUMNS = 64 };

typedef struct csv_table {
    const char *path;
    char separator;
    size_t columns, rows;
    const char **cells; /* Row by row and trimmed, after the header's. Empty rows are left out. */
    size_t *lines;      /* Where each row starts. */
    char *text;
} csv_table;

/* The header is the first row that has all of the names, in either case. What lies above it is skipped. */
csv_table read_csv(const input_file *file, const char *const *names, size_t name_count, size_t most_rows);
void free_csv(const csv_table *table);

/* The column with this name, or table->columns. */
size_t find_column(const csv_table *table, const char *name);

/* Empty for the column table->columns. */
const char *cell_text(const csv_table *table, size_t row, size_t column);

/* Fails, naming the line, unless the cell is plainly a whole number within the range. */
int64_t cell_integer(const csv_table *table, size_t row, size_t column, int64_t least, int64_t most);

/* To standard output, quoted if need be. */
void print_cell(const char *text);

#endif

/* What every subcommand shares. A subcommand is one file that defines a `subcommand`, and a row in main.c. */
#ifndef LW_CLI_CLI_H
#define LW_CLI_CLI_H

#include "../defaults/defaults.h"

#include <lanewise/lanewise.h>

#include <stdbool.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

typedef struct option {
    const char *name;  /* Without the dashes. */
    const char *value; /* What the help calls its value; NULL for a switch. */
    const char *help;
    bool has_twin; /* --from-NAME exists too. */
} option;

enum { MAX_OPTIONS = 32 };

typedef struct arguments {
    const struct subcommand *command;
    char **operands;
    size_t operand_count;
    const char *values[2][MAX_OPTIONS]; /* By the option's row; the twins' are second. */
} arguments;

typedef struct subcommand {
    const char *name, *operands, *summary;
    size_t least_operands, most_operands;
    const option *options;
    size_t option_count;
    const char *notes; /* The end of its help. */
    void (*run)(const arguments *);
} subcommand;

extern const subcommand convert_command, selftest_command, demo_command, info_command, inspect_command,
    preprocess_command, run_command, plan_command, export_command;

/* options.c. Parsing moves the operands to the front of `words`, and exits after --help. */
arguments parse_arguments(const subcommand *command, int count, char **words);

/* An option as the user gave it. `text` is NULL if they did not, and empty for a switch. */
typedef struct setting {
    const char *text;
    char flag[32]; /* "--from-tile", for messages */
} setting;

setting get_option(const arguments *given, const char *name);
setting get_twin(const arguments *given, const char *name, bool from);

/* Integers separated by commas or x, such as 1x224x224x3. Gives their count. */
uint32_t parse_integers(const setting *given, int64_t least, int64_t most, uint32_t capacity,
                        int64_t *values);
uint32_t parse_dtype(const setting *given);

/* fail.c. These print "lanewise: message" and exit: with 1 for bad input, with 2 for bad usage. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail_usage(const char *format, ...) __attribute__((format(printf, 1, 2)));
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void keep_notes_out_of(const char *output); /* Drops later notes if that path is standard error. */

/* Takes the status of a call that was given &last_error. Fails with its message, after `about` unless that is
 * NULL. */
extern lw_error last_error;
void check(lw_status status, const char *about);

/* Zeroed memory, or failure. */
void *allocate(uint64_t bytes);

/* Prints to standard output with control characters made harmless. */
void print_text(const char *text);

/* tensors.c */
lw_tensor_facts facts_of(const lw_tensor *tensor);
const char *tensor_text(const lw_tensor *tensor); /* Valid until the next call. */
void convert_tensor(const lw_context *context, const lw_tensor *input, const lw_tensor *output,
                    uint32_t round_mode);
void *data_of(const lw_tensor *tensor); /* The start of its storage. */

/* progress.c. Shows a percentage if standard error is a terminal, and clears it once done. */
void show_progress(const char *job, uint64_t done, uint64_t total);
void clear_progress(void);
double seconds_now(void);

#endif

/* Command-line words, and the values that several options share. Names are never abbreviated, so that a
 * new option cannot change what an old command line means. */
#include "cli.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define TWIN_PREFIX "from-"

static void print_options(const subcommand *command, bool twins) {
    for (const option *row = command->options; row < command->options + command->option_count; row++) {
        char left[64];
        snprintf(left, sizeof left, "--%s %s", row->name, row->value ? row->value : "");
        if (row->has_twin == twins)
            printf("  %-22s%s\n", left, row->help);
    }
}

static _Noreturn void print_help(const subcommand *command) {
    printf("usage: lanewise %s%s%s%s\n\n%s.\n", command->name, *command->operands ? " " : "",
           command->operands, command->option_count ? " [OPTION...]" : "", command->summary);
    if (command->option_count) {
        putchar('\n');
        print_options(command, false);
    }
    for (size_t i = 0; i < command->option_count; i++) {
        if (command->options[i].has_twin) {
            puts("\nThese describe the output. Spelled --" TWIN_PREFIX "NAME, they describe the input.");
            print_options(command, true);
            break;
        }
    }
    if (command->notes)
        printf("\n%s", command->notes);
    exit(0);
}

static size_t find_row(const subcommand *command, const char *name, size_t length) {
    size_t row = 0;
    while (row < command->option_count && (strlen(command->options[row].name) != length ||
                                           memcmp(command->options[row].name, name, length) != 0))
        row++;
    return row;
}

/* Takes the option in `word`, and gives whether `next` was its value. */
static bool take_option(arguments *given, const char *word, const char *next) {
    const subcommand *command = given->command;
    const bool twin = strncmp(word, "--" TWIN_PREFIX, strlen("--" TWIN_PREFIX)) == 0;
    const char *name = word + (twin ? strlen("--" TWIN_PREFIX) : 2), *end = word + strcspn(word, "=");
    const int shown = (int)(end - word);
    const size_t row = word[1] == '-' ? find_row(command, name, (size_t)(end - name)) : command->option_count;
    if (row >= command->option_count || (twin && !command->options[row].has_twin))
        fail_usage("%s has no option %.*s; see lanewise %s --help", command->name, shown, word,
                   command->name);
    const char *wanted = command->options[row].value, **value = &given->values[twin][row];
    if (*value)
        fail_usage("%.*s is given twice", shown, word);
    if (!wanted && *end)
        fail_usage("%.*s takes no value", shown, word);
    if (wanted && !*end && (!next || strncmp(next, "--", 2) == 0))
        fail_usage("%s needs a value: %s", word, wanted);
    const bool takes_next = wanted && !*end;
    *value = takes_next ? next : end + (*end != 0);
    return takes_next;
}

arguments parse_arguments(const subcommand *command, int count, char **words) {
    arguments given = {.command = command, .operands = words};
    bool options_ended = false;
    for (int i = 0; i < count; i++) {
        char *word = words[i];
        if (options_ended || word[0] != '-' || word[1] == 0)
            words[given.operand_count++] = word;
        else if (strcmp(word, "--") == 0)
            options_ended = true;
        else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
            print_help(command);
        else if (take_option(&given, word, i + 1 < count ? words[i + 1] : NULL))
            i++;
    }
    if (given.operand_count < command->least_operands)
        fail_usage("%s needs %s; see lanewise %s --help", command->name, command->operands, command->name);
    if (given.operand_count > command->most_operands)
        fail_usage("%s does not expect '%s'; see lanewise %s --help", command->name,
                   words[command->most_operands], command->name);
    return given;
}

setting get_twin(const arguments *given, const char *name, bool from) {
    const size_t row = find_row(given->command, name, strlen(name));
    setting found = {.text = row < given->command->option_count ? given->values[from][row] : NULL};
    snprintf(found.flag, sizeof found.flag, "--%s%s", from ? TWIN_PREFIX : "", name);
    return found;
}

setting get_option(const arguments *given, const char *name) {
    return get_twin(given, name, false);
}

/* Brackets and spaces are skipped, so a shape can be pasted from Python. */
uint32_t parse_integers(const setting *given, int64_t least, int64_t most, uint32_t capacity,
                        int64_t *values) {
    const char *next = given->text + strspn(given->text, "([ ");
    uint32_t count = 0;
    while (next[strspn(next, ")] ")]) {
        char *end;
        errno = 0;
        const long long value = strtoll(next, &end, 10);
        const bool is_number = end != next;
        next = end + strspn(end, " ");
        if (!is_number || (*next && !strchr(",xX)]", *next)))
            fail_usage("%s is '%s', but must be whole numbers, separated by x or commas", given->flag,
                       given->text);
        if (errno || value < least || value > most)
            fail_usage("%s is '%s', but its numbers must be from %lld to %lld", given->flag, given->text,
                       (long long)least, (long long)most);
        if (count == capacity)
            fail_usage("%s is '%s', which is more than %u number%s", given->flag, given->text,
                       (unsigned)capacity, capacity == 1 ? "" : "s");
        values[count++] = value;
        next += *next == ',' || (tolower((unsigned char)*next) == 'x' && next[1]);
    }
    return count;
}

uint32_t parse_dtype(const setting *given) {
    static const char *const numpy_names[] = {
        [LW_BF16] = "bfloat16", [LW_FP16] = "float16", [LW_FP32] = "float32", [LW_FP64] = "float64"};
    char names[256] = "";
    for (uint32_t dtype = 1; dtype < 256; dtype++) {
        const char *name = lw_dtype_name(dtype),
                   *other = dtype < COUNT_OF(numpy_names) ? numpy_names[dtype] : NULL;
        if (!name)
            continue;
        if (strcasecmp(given->text, name) == 0 || (other && strcasecmp(given->text, other) == 0))
            return dtype;
        snprintf(names + strlen(names), sizeof names - strlen(names), " %s", name);
    }
    fail_usage("%s is '%s', but must be one of:%s", given->flag, given->text, names);
}

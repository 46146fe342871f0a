/* lanewise run */
#include "io/npy.h"
#include "program.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct input {
    uint32_t tensor;
    input_file file;
    npy_array array;
} input;

typedef struct job {
    const char *path;
    lw_program program;
    lw_context context;
    lw_schedule *schedule;
    input *inputs;
    uint32_t input_count, output_count;
    lw_symbol symbols[LW_MAX_SYMBOLS];
    const char *bound_by[LW_MAX_SYMBOLS];
} job;

static uint32_t count_tensors(const lw_program *program, uint32_t kind) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < program->tensor_count; i++)
        count += tensor_of(program, i).kind == kind;
    return count;
}

/* The input that NAME=FILE names, or NULL if the word is a file's name alone. */
static input *named_input(const job *run, const char *word, const char **path) {
    for (input *entry = run->inputs; entry < run->inputs + run->input_count; entry++) {
        const char *name = tensor_of(&run->program, entry->tensor).name;
        if (strncmp(word, name, strlen(name)) == 0 && word[strlen(name)] == '=') {
            *path = word + strlen(name) + 1;
            return entry;
        }
    }
    return NULL;
}

static void read_inputs(job *run, char **words, size_t count) {
    run->inputs = allocate((uint64_t)run->input_count * sizeof *run->inputs);
    for (uint32_t i = 0; i < run->input_count; i++)
        run->inputs[i].tensor = lw_nth_tensor(&run->program, LW_TENSOR_INPUT, i);
    if (count != run->input_count)
        fail_usage("%s has %u input%s, but %zu %s given; lanewise inspect lists them", run->path,
                   (unsigned)run->input_count, run->input_count == 1 ? "" : "s", count,
                   count == 1 ? "is" : "are");
    const char *path;
    for (size_t i = 0; i < count; i++) {
        input *entry = named_input(run, words[i], &path);
        if (entry && entry->file.path)
            fail_usage("input '%s' is given twice", tensor_of(&run->program, entry->tensor).name);
        if (entry)
            entry->file.path = path;
    }
    size_t next = 0;
    for (input *entry = run->inputs; entry < run->inputs + count; entry++) {
        for (; !entry->file.path; next++)
            entry->file.path = named_input(run, words[next], &path) ? NULL : words[next];
        entry->file = open_input(entry->file.path);
        entry->array = read_npy(&entry->file);
    }
}

static void set_symbol(job *run, uint32_t index, int64_t value, const char *source) {
    if (run->bound_by[index] && run->symbols[index].value != value)
        fail("symbol '%s' is %lld by %s, but %lld by %s", run->symbols[index].name,
             (long long)run->symbols[index].value, run->bound_by[index], (long long)value, source);
    run->symbols[index].value = value;
    run->bound_by[index] = source;
}

static void parse_bindings(job *run, const char *text) {
    for (const char *next = text; next && *next; next += *next == ',') {
        const size_t length = strcspn(next, "=,");
        uint32_t index = 0;
        // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): bind_symbols has named every symbol.
        while (index < run->program.symbol_count && (strlen(run->symbols[index].name) != length ||
                                                     strncmp(run->symbols[index].name, next, length) != 0))
            index++;
        const char *digits = next + length + (next[length] == '=');
        char *end;
        errno = 0;
        const long long value = strtoll(digits, &end, 10);
        if (errno || end == digits || (*end && *end != ','))
            fail_usage("--bind is '%s', but must be like batch=4,width=96", text);
        if (index == run->program.symbol_count)
            fail("%s has no symbol '%.*s'", run->path, (int)length, next);
        set_symbol(run, index, value, "--bind");
        next = end;
    }
}

/* Gives the new file, if the inputs' sizes or the option change a symbol. */
static void *bind_symbols(job *run, const char *bindings) {
    for (uint32_t i = 0; i < run->program.symbol_count; i++)
        check(lw_program_symbol(&run->program, i, &run->symbols[i], &last_error), run->path);
    lw_symbol before[LW_MAX_SYMBOLS];
    memcpy(before, run->symbols, sizeof before);
    parse_bindings(run, bindings);
    for (const input *entry = run->inputs; entry < run->inputs + run->input_count; entry++) {
        const lw_tensor_info info = tensor_of(&run->program, entry->tensor);
        const npy_shape *shape = &entry->array.shape;
        for (uint32_t axis = 0; shape->rank == info.tensor.logical.rank && axis < shape->rank; axis++)
            if (info.symbols[axis] != LW_NO_INDEX)
                set_symbol(run, info.symbols[axis], shape->sizes[axis], entry->file.path);
    }
    bool changed = false;
    for (uint32_t i = 0; i < run->program.symbol_count; i++)
        changed |= before[i].value != run->symbols[i].value;
    void *file = NULL;
    size_t bytes;
    if (changed) {
        check(lw_bind_program(NULL, &run->program, run->symbols, run->program.symbol_count, &file, &bytes,
                              &last_error),
              run->path);
        check(lw_open_program(&run->program, file, bytes, &last_error), run->path);
    }
    return file;
}

/* An array of the input's dtype holds stored values. One of floats holds real ones. */
static void fill_input(const job *run, const input *entry) {
    const lw_tensor_info info = tensor_of(&run->program, entry->tensor);
    const lw_tensor array = npy_tensor(&entry->array);
    lw_tensor target = info.tensor;
    const bool real =
        is_float(array.dtype) && (is_float(target.dtype) || target.quant.scheme != LW_QUANT_NONE);
    if ((array.dtype != target.dtype && !real) || array.logical.rank != target.logical.rank ||
        memcmp(array.logical.sizes, target.logical.sizes, array.logical.rank * sizeof(int64_t)) != 0) {
        char found[1024];
        snprintf(found, sizeof found, "%s", tensor_text(&array));
        fail("%s holds %s, but input '%s' is %s", entry->file.path, found, info.name, tensor_text(&target));
    }
    if (!real)
        target.quant = (lw_quant){0};
    convert_tensor(NULL, &array, &target, LW_ROUND_DEFAULT);
}

static void fill_inputs(const job *run) {
    for (uint32_t i = 0; i < run->input_count; i++)
        fill_input(run, &run->inputs[i]);
}

/* Gives the seconds that it took. */
static double run_scheduled(const job *run) {
    void *memories[LW_MAX_MEMORIES];
    for (uint32_t i = 0; i < run->program.memory_count; i++)
        memories[i] = run->program.regions[1 + i].local;
    fill_inputs(run);
    const double start = seconds_now();
    check(
        lw_run_schedule(&run->context, run->schedule, memories, run->program.memory_count, NULL, &last_error),
        run->path);
    return seconds_now() - start;
}

static void keep_least(double *least, double seconds) {
    if (*least == 0 || seconds < *least)
        *least = seconds;
}

static void time_commands(const job *run, double *seconds) {
    fill_inputs(run);
    for (uint32_t i = 0; i < run->program.command_count; i++) {
        const double start = seconds_now();
        check(lw_run_commands(&run->context, &run->program, i, 1, &last_error), run->path);
        keep_least(&seconds[i], seconds_now() - start);
    }
}

static void print_output(const char *name, const lw_tensor *source, const npy_shape *shape) {
    enum { MOST_SHOWN = 32 };
    const uint64_t elements = facts_of(source).elements;
    double *values = allocate(elements * sizeof *values);
    const lw_tensor wide = lw_dense(LW_FP64, values, shape->rank, shape->sizes);
    convert_tensor(NULL, source, &wide, LW_ROUND_DEFAULT);
    print_text(name);
    printf(": %s[", lw_dtype_name(shape->dtype));
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        printf("%s%lld", axis ? ", " : "", (long long)shape->sizes[axis]);
    fputs("] =", stdout);
    for (uint64_t i = 0; i < elements && i < MOST_SHOWN; i++)
        printf(" %.*g", is_float(shape->dtype) ? 7 : 16, values[i]);
    puts(elements > MOST_SHOWN ? " ..." : "");
    free(values);
}

static void deliver_output(const job *run, uint32_t n, const char *path, bool dequantize) {
    const lw_tensor_info info = tensor_of(&run->program, lw_nth_tensor(&run->program, LW_TENSOR_OUTPUT, n));
    lw_tensor source = info.tensor;
    if (!dequantize)
        source.quant = (lw_quant){0};
    npy_shape shape = {
        source.quant.scheme == LW_QUANT_NONE ? source.dtype : LW_FP32, source.logical.rank, {0}};
    memcpy(shape.sizes, source.logical.sizes, sizeof shape.sizes);
    if (!path) {
        print_output(info.name, &source, &shape);
        return;
    }
    const lw_tensor target = lw_dense(shape.dtype, open_npy_output(path, &shape), shape.rank, shape.sizes);
    convert_tensor(NULL, &source, &target, LW_ROUND_DEFAULT);
}

/* Cuts a copy of the list at its commas, unless there is only one output. */
static char *split_paths(const job *run, const char *list) {
    char *paths =
        strcpy(allocate(strlen(list) + 1), list); // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
    uint32_t count = 1;
    for (char *comma = strchr(paths, ','); comma && run->output_count > 1; comma = strchr(comma + 1, ',')) {
        *comma = 0;
        count++;
    }
    if (count != run->output_count)
        fail_usage("--output names %u file%s, but %s has %u outputs", (unsigned)count, count == 1 ? "" : "s",
                   run->path, (unsigned)run->output_count);
    return paths;
}

static void check_paths(const job *run, const char *path, bool timed) {
    for (uint32_t i = 0; path && i < run->output_count; i++, path += strlen(path) + 1) {
        if (timed && is_standard_output(path))
            fail_usage("--time prints to standard output, so --output must name a file");
        check_output(path);
    }
}

static void print_times(const job *run) {
    enum { MOST_RUNS = 1000 };
    double *seconds = allocate((uint64_t)run->program.command_count * sizeof *seconds), total = 0,
           scheduled = 0;
    unsigned runs = 0;
    for (const double start = seconds_now(); runs == 0 || (runs < MOST_RUNS && seconds_now() < start + 0.25);
         runs++) {
        time_commands(run, seconds);
        keep_least(&scheduled, run_scheduled(run));
    }
    print_commands(&run->program, seconds);
    for (uint32_t i = 0; i < run->program.command_count; i++)
        total += seconds[i];
    printf("   all  %10.2f us  command by command\n", total * 1e6);
    printf("   all  %10.2f us  scheduled; each time is the best of %u runs on one thread\n", scheduled * 1e6,
           runs);
    free(seconds);
}

static void run_program(const arguments *given) {
    const input_file file = open_input(given->operands[0]);
    job run = {.path = file.path, .program = open_program(&file), .context = LW_CONTEXT_INIT};
    run.input_count = count_tensors(&run.program, LW_TENSOR_INPUT);
    run.output_count = count_tensors(&run.program, LW_TENSOR_OUTPUT);
    const char *list = get_option(given, "output").text;
    const bool timed = get_option(given, "time").text;
    char *paths = list ? split_paths(&run, list) : NULL;
    read_inputs(&run, given->operands + 1, given->operand_count - 1);
    check_paths(&run, paths, timed);
    void *bound = bind_symbols(&run, get_option(given, "bind").text);
    const uint64_t unscheduled = load_program(&run.program, run.path).scratch_bytes;
    lw_schedule_info needs;
    check(lw_schedule_program(&run.context, &run.program, &run.schedule, &last_error), run.path);
    check(lw_query_schedule(run.schedule, &needs, &last_error), run.path);
    const uint64_t scratch_bytes = unscheduled > needs.scratch_bytes ? unscheduled : needs.scratch_bytes;
    run.context.scratch = allocate(scratch_bytes);
    run.context.scratch_bytes = (size_t)scratch_bytes;
    run_scheduled(&run);
    const char *path = paths;
    for (uint32_t i = 0; i < run.output_count; i++, path = path ? path + strlen(path) + 1 : NULL)
        deliver_output(&run, i, path, get_option(given, "dequantize").text);
    commit_outputs();
    if (timed)
        print_times(&run);
    for (uint32_t i = 0; i < run.input_count; i++)
        close_input(&run.inputs[i].file);
    lw_free_schedule(run.schedule);
    unload_program(&run.program);
    lw_free_program(bound);
    free(run.context.scratch);
    free(run.inputs);
    free(paths);
    close_input(&file);
}

static const option options[] = {
    {"output", "FILE,...", "A .npy file for each output, in order; otherwise their first values are printed",
     false},
    {"dequantize", NULL, "Give quantized outputs as fp32", false},
    {"bind", "NAME=SIZE,...", "Values for symbols that no input's sizes give", false},
    {"time", NULL, "Print each command's kernel and time, and the time of the schedule", false},
};

const subcommand run_command = {
    .name = "run",
    .operands = "PROGRAM [[NAME=]INPUT.npy...]",
    .summary = "Run a program on .npy files",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .options = options,
    .option_count = COUNT_OF(options),
    .notes = "Inputs without a name are taken in the program's order. An array of an input's dtype holds its "
             "stored\n"
             "values, and an array of floats is quantized. Symbols such as batch follow the arrays' sizes.\n",
    .run = run_program,
};

/* lanewise export. */
#include "tools/cli/export/export.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#ifdef _WIN32
#define SEPARATORS "/\\:"
#else
#define SEPARATORS "/"
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;
#endif

#define DSP (LW_FEATURES(SCALAR) | LW_FEATURES(DSP))
#define HELIUM (DSP | LW_FEATURES(HELIUM))

static const core cores[] = {
    {"cortex-m4", DSP},     {"cortex-m7", DSP},     {"cortex-m33", DSP},
    {"cortex-m55", HELIUM}, {"cortex-m85", HELIUM}, {"generic", LW_FEATURES(SCALAR)},
};

static const option options[] = {
    {"cpu", "CORE", "cortex-m4, cortex-m7, cortex-m33, cortex-m55, cortex-m85, or generic for plain C",
     false},
    {"name", "NAME", "What the names in the source start with; by default the output's own name", false},
    {"scratch", "BYTES", "The scratch for commands that no routine takes; by default 8192, or what they need",
     false},
};

/* A budget that is enough for the scalar kernels of a host. Firmware's smallest blocks are no larger. */
static uint64_t general_need(const lw_program *program, const lw_command_info *command) {
    lw_context context = LW_CONTEXT_INIT;
    context.regions = program->regions;
    context.region_count = 1 + program->memory_count;
    context.isa = "scalar";
    lw_info info;
    context.scratch_budget = LW_ROUTINE_SCRATCH;
    while (lw_query(&context, command->block, command->block_bytes, &info, NULL) == LW_NO_MEMORY &&
           context.scratch_budget < 1 << 30)
        context.scratch_budget *= 2;
    return context.scratch_budget;
}

/* Lowers every command, and finds the sizes of its constants. The commands that no routine takes get
 * `general_scratch`, or if that is 0, as much as they may need. */
static exported lower_program(const lw_program *program, const core *target, uint64_t general_scratch) {
    /* Lowering reads only the file, so any address serves for a memory that is not attached. */
    lw_program placed = *program;
    for (uint32_t i = 1; i <= program->memory_count; i++)
        placed.regions[i].local = placed.regions[placed.regions[i].local ? i : 0].local;
    const lw_bus bus = {.regions = placed.regions, .region_count = 1 + program->memory_count};
    exported model = {.program = program,
                      .core = target,
                      .steps = allocate((uint64_t)program->command_count * sizeof *model.steps)};
    for (uint32_t i = 0; i < program->command_count; i++) {
        lw_command_info command;
        check(lw_program_command(program, i, &command, &last_error), NULL);
        lw_lowering *step = &model.steps[i];
        *step = (lw_lowering){command.block, command.block_bytes, target->tiers, &bus, .lasting = true};
        uint64_t scratch;
        if (lw_lower(step)) {
            scratch = step->scratch_bytes;
        } else {
            step->command = NULL;
            model.general_count++;
            scratch = general_scratch ? general_scratch : general_need(program, &command);
        }
        step->bus = NULL;
        model.scratch_bytes = scratch > model.scratch_bytes ? scratch : model.scratch_bytes;
    }
    return model;
}

static void work_out_constants(const exported *model) {
    const lw_bus bus = {.regions = model->program->regions, .region_count = 1 + model->program->memory_count};
    for (lw_lowering *step = model->steps; step < model->steps + model->program->command_count; step++) {
        if (!step->command)
            continue;
        step->bus = &bus;
        step->constants = allocate(step->capacity = step->constant_bytes);
        lw_lower(step);
        step->bus = NULL;
    }
}

static void free_exported(const exported *model) {
    for (uint32_t i = 0; i < model->program->command_count; i++)
        free(model->steps[i].constants);
    free(model->steps);
    free(model->macro);
}

void print_firmware_needs(const lw_program *program) {
    for (size_t i = 0; i < COUNT_OF(cores); i += 3) {
        const exported model = lower_program(program, &cores[i], 0);
        printf("  %-12s%llu bytes of scratch, exported; routines take %u of %u commands\n", cores[i].name,
               (unsigned long long)model.scratch_bytes,
               (unsigned)(program->command_count - model.general_count), (unsigned)program->command_count);
        free_exported(&model);
    }
}

#ifdef _WIN32
static input_file import_tflite(const char *path) {
    fail("%s is a TFLite model, whose importer needs Linux: make a program of it there with"
         " python3 -m lanewise.tflite, and export that",
         path);
}
#else
/* The importer is written in Python, and says itself what is wrong with a model. */
static input_file import_tflite(const char *path) {
    char *python = getenv("LANEWISE_PYTHON"), name[32];
    char *const words[] = {
        python ? python : "python3", "-m", "lanewise.tflite", "--", (char *)path, "/dev/stdout", NULL};
    posix_spawn_file_actions_t actions;
    int ends[2], status;
    pid_t child;
    if (pipe(ends) != 0 || posix_spawn_file_actions_init(&actions) != 0 ||
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) != 0)
        fail("cannot start the importer: %s", strerror(errno));
    const int cause = posix_spawnp(&child, words[0], &actions, NULL, words, environ);
    if (cause != 0)
        fail("cannot start %s, which imports TFLite models: %s; LANEWISE_PYTHON may name another", words[0],
             strerror(cause));
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    snprintf(name, sizeof name, "/dev/fd/%d", ends[0]);
    input_file file = open_input(name);
    close(ends[0]);
    if (waitpid(child, &status, 0) != child || status != 0)
        fail("%s -m lanewise.tflite could not import %s", words[0], path);
    file.path = path;
    return file;
}
#endif

static const core *find_core(const setting *given) {
    for (size_t i = 0; given->text && i < COUNT_OF(cores); i++)
        if (strcmp(given->text, cores[i].name) == 0)
            return &cores[i];
    fail_usage("--cpu must be %s", options[0].help);
}

static bool is_made_of(const char *text, const char *others) {
    for (; *text; text++)
        if (!isalnum((unsigned char)*text) && !strchr(others, *text))
            return false;
    return true;
}

/* The library checks values and overlaps only when it runs a command. Only those with routines must pass
 * here, since others may depend on what the inputs hold. */
static void check_values(const exported *model, lw_program *program, const char *path) {
    for (uint32_t i = 0; i < program->command_count; i++)
        if (model->steps[i].command)
            check(lw_run_commands(NULL, program, i, 1, &last_error), path);
    for (uint32_t i = 0; i < program->memory_count; i++)
        check(lw_attach_memory(program, i, program->regions[1 + i].local,
                               (size_t)program->regions[1 + i].bytes, &last_error),
              path);
}

static void write_file(const char *path, const exported *model, const char *header_name) {
    gathered_text text;
    if (header_name)
        write_source(open_text(&text), model, header_name);
    else
        write_header(open_text(&text), model);
    close_text(&text);
    memcpy(open_output(path, text.bytes), text.data, text.bytes);
    free(text.data);
}

static char *copy_of(const char *text) {
    return memcpy(allocate(strlen(text) + 1), text, strlen(text));
}

static void run(const arguments *given) {
    const char *source = given->operands[1];
    const setting cpu = get_option(given, "cpu"), name = get_option(given, "name"),
                  scratch = get_option(given, "scratch");
    const core *target = find_core(&cpu);
    const size_t length = strlen(source);
    size_t folder = length;
    while (folder && !strchr(SEPARATORS, source[folder - 1]))
        folder--;
    if (length < folder + 3 || strcmp(source + length - 2, ".c") != 0 || !is_made_of(source + folder, "_-."))
        fail_usage("the output's name must end in .c, and have only letters, digits, '_', '-' and '.'");
    char *header = copy_of(source), *stem = copy_of(source + folder);
    header[length - 1] = 'h';
    stem[length - folder - 2] = 0;
    const char *identifier = name.text ? name.text : stem;
    if (!isalpha((unsigned char)*identifier) || !is_made_of(identifier, "_"))
        fail_usage("'%s' is no identifier in C; --name gives one", identifier);
    int64_t general_scratch = 0;
    if (scratch.text)
        parse_integers(&scratch, 64, 1 << 30, 1, &general_scratch);

    input_file file = open_input(given->operands[0]);
    if (file.bytes >= 8 && memcmp(file.data + 4, "TFL3", 4) == 0) {
        close_input(&file);
        file = import_tflite(file.path);
    }
    lw_program program = open_program(&file);
    for (uint32_t i = 0; i < program.memory_count; i++) {
        lw_memory_info memory;
        check(lw_program_memory(&program, i, &memory, &last_error), file.path);
        if (memory.bytes > INT32_MAX)
            fail("%s: memory %u has %llu bytes, but firmware's limit is 2 GiB", file.path, (unsigned)i,
                 (unsigned long long)memory.bytes);
    }
    load_program(&program, file.path);
    exported model = lower_program(&program, target, (uint64_t)general_scratch);
    check_values(&model, &program, file.path);
    work_out_constants(&model);
    model.name = identifier;
    model.macro = copy_of(identifier);
    for (char *letter = model.macro; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    write_file(header, &model, NULL);
    write_file(source, &model, header + folder);
    commit_outputs();
    if (model.general_count)
        note("%u of %u commands have no routine, and need the library's general code",
             (unsigned)model.general_count, (unsigned)program.command_count);
    free_exported(&model);
    unload_program(&program);
    close_input(&file);
    free(header);
    free(stem);
}

const subcommand export_command = {
    .name = "export",
    .operands = "MODEL OUTPUT.c",
    .summary = "Turn a program or a TFLite model into C for firmware",
    .least_operands = 2,
    .most_operands = 2,
    .options = options,
    .option_count = COUNT_OF(options),
    .notes =
        "It writes OUTPUT.h too. For a TFLite model it runs python3 -m lanewise.tflite, or the Python that\n"
        "LANEWISE_PYTHON names.\n",
    .run = run,
};

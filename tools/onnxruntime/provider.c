/* What ONNX Runtime calls: the library's two entry points, the factory, and a session's provider. */
#include "claim.h"
#include "float_mode.h"
#include "originals.h"
#include "report.h"
#include "reproducible.h"
#include "terminate.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EP_EXPORT __attribute__((visibility("default")))

/* ONNX Runtime keeps a provider's options among the session's, under its name in lower case. */
#define OPTION(name) "ep.lanewiseexecutionprovider." name

#define OLDEST_RUNTIME "1.24.4"

enum { MOST_THREADS = 1024 };

typedef struct provider {
    OrtEp ep; /* First, so that ONNX Runtime's pointer is the provider's. */
    ep_session session;
    ep_singles singles;
    OrtStatus *failure; /* The first of get_capability. */
} provider;

static const char *provider_name(const OrtEp *ep) {
    (void)ep;
    return EP_NAME;
}

static OrtStatus *repeat_failure(const provider *self) {
    return self->failure ? ort->CreateStatus(ORT_EP_FAIL, ort->GetErrorMessage(self->failure)) : NULL;
}

static OrtStatus *start_run(OrtEp *ep, const OrtRunOptions *options) {
    const provider *self = (const provider *)ep;
    EP_TRY(repeat_failure(self));
    EP_TRY(ep_check_singles(&self->singles));
    return ep_enter_run(self->session.runs, options);
}

static OrtStatus *end_run(OrtEp *ep, const OrtRunOptions *options, bool synchronizes) {
    (void)options, (void)synchronizes;
    ep_leave_run(((const provider *)ep)->session.runs);
    return NULL;
}

/* Kernels and spare initializers are found by name, and only the main graph's names are sure to be unique. */
static OrtStatus *claim_graph(provider *self, const OrtGraph *source, ep_graph *graph,
                              OrtEpGraphSupportInfo *support) {
    const OrtNode *parent = NULL;
    ep_steps steps;
    ep_forget_spare(&self->session);
    EP_TRY(ep_read_graph(source, &self->session, graph));
    EP_TRY(ort->Graph_GetParentNode(source, &parent));
    const bool is_reproducible = self->session.reproducible;
    ep_singles *singles = !parent && !is_reproducible && !self->session.quantize_by_row &&
                                  ep_begin_singles(&self->singles, graph)
                              ? &self->singles
                              : NULL;
    EP_TRY(ep_match_graph(graph, true, &steps));
    if (is_reproducible)
        EP_TRY(ep_check_left_nodes(graph));
    if (is_reproducible && !parent)
        EP_TRY(ep_check_folding(source, graph));
    EP_TRY(ep_claim(graph, &self->session, singles, support));
    if (parent)
        return NULL;
    EP_TRY(ep_report_nodes(graph));
    return ep_list_spare(source, graph, &self->session);
}

/* ONNX Runtime would only log a failure, and run all nodes itself. So a node is claimed, whose compilation
 * fails. If none is to be had, every run fails instead. */
static OrtStatus *get_capability(OrtEp *ep, const OrtGraph *source, OrtEpGraphSupportInfo *support) {
    provider *self = (provider *)ep;
    ep_graph graph;
    ep_float_mode mode;
    ep_reset_float_mode(&mode);
    OrtStatus *status = claim_graph(self, source, &graph, support);
    ep_restore_float_mode(&mode);
    if (status && !self->failure)
        self->failure = status;
    else
        ort->ReleaseStatus(status);
    const OrtNode *first = status && graph.nodes && graph.node_count ? graph.nodes->handle : NULL;
    ep_free_graph(&graph);
    return first ? ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, &first, 1, NULL) : NULL;
}

static OrtStatus *get_registry(OrtEp *ep, const OrtKernelRegistry **registry) {
    *registry = ((const provider *)ep)->singles.registry;
    return NULL;
}

static void release_groups(OrtEp *ep, OrtNodeComputeInfo **groups, size_t count) {
    (void)ep;
    for (size_t i = 0; i < count; i++) {
        ep_free_group((ep_group *)groups[i]);
        groups[i] = NULL;
    }
}

static OrtStatus *compile(OrtEp *ep, const OrtGraph **graphs, const OrtNode **nodes, size_t count,
                          OrtNodeComputeInfo **groups, OrtNode **context_nodes) {
    (void)context_nodes;
    provider *self = (provider *)ep;
    EP_TRY(repeat_failure(self));
    ep_group **made = (ep_group **)calloc(count + 1, sizeof(ep_group *));
    if (!made)
        return ep_no_memory();
    ep_float_mode mode;
    ep_reset_float_mode(&mode);
    OrtStatus *status = NULL;
    for (size_t i = 0; i < count && !status; i++)
        status = ep_compile(graphs[i], nodes[i], &self->session, &made[i]);
    if (count && !status)
        status = ep_pack_weights(made, count, NULL, &made[0]->packed);
    ep_restore_float_mode(&mode);
    for (size_t i = 0; i < count; i++)
        groups[i] = (OrtNodeComputeInfo *)made[i];
    if (status)
        release_groups(ep, groups, count);
    free((void *)made);
    ep_forget_spare(&self->session);
    return status;
}

static long processors(void) {
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
#endif
    return sysconf(_SC_NPROCESSORS_ONLN);
}

enum { OPTION_BYTES = 32 };

/* An option that is not given reads as "0". */
static OrtStatus *read_option(const OrtSessionOptions *options, const char *key, char text[OPTION_BYTES]) {
    size_t bytes = OPTION_BYTES;
    int given = 0;
    memcpy(text, "0", sizeof "0");
    EP_TRY(ort->HasSessionConfigEntry(options, key, &given));
    return given ? ort->GetSessionConfigEntry(options, key, text, &bytes) : NULL;
}

/* Python passes True as "True". */
static OrtStatus *read_flag(const OrtSessionOptions *options, const char *key, bool *flag) {
    char text[OPTION_BYTES];
    EP_TRY(read_option(options, key, text));
    *flag = !strcmp(text, "1") || !strcasecmp(text, "true");
    if (*flag || !strcmp(text, "0") || !strcasecmp(text, "false"))
        return NULL;
    return ep_fail(ORT_INVALID_ARGUMENT, "the option %s is \"%s\", but 1, true, 0 or false is wanted",
                   strrchr(key, '.') + 1, text);
}

/* The C API does not tell the size of the session's pool. Work is cut for this many threads, whoever runs it.
 */
static OrtStatus *read_threads(const OrtSessionOptions *options, uint32_t *threads) {
    char text[OPTION_BYTES], *end = NULL;
    EP_TRY(read_option(options, OPTION("threads"), text));
    long count = strtol(text, &end, 10);
    if (end == text || *end || count < 0)
        return ep_fail(ORT_INVALID_ARGUMENT, "the option threads is \"%s\", but a number from 0 up is wanted",
                       text);
    count = count ? count : processors();
    *threads = count > MOST_THREADS ? MOST_THREADS : (uint32_t)(count > 1 ? count : 1);
    return NULL;
}

static void release_provider(OrtEpFactory *factory, OrtEp *ep) {
    (void)factory;
    provider *self = (provider *)ep;
    if (self) {
        ep_free_singles(&self->singles);
        ep_forget_spare(&self->session);
        ep_free_runs(self->session.runs);
        ort->ReleaseMemoryInfo(self->session.memory);
        ort->ReleaseSessionOptions(self->session.options);
        ort->ReleaseStatus(self->failure);
    }
    free(self);
}

static OrtStatus *read_session(const OrtSessionOptions *options, ep_session *session) {
    lw_machine machine;
    lw_error error;
    /* With an unknown LANEWISE_ISA, every command would be refused. */
    if (lw_query_machine(NULL, &machine, &error) != LW_OK)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s", error.message);
    EP_TRY(read_threads(options, &session->threads));
    EP_TRY(read_flag(options, OPTION("reproducible"), &session->reproducible));
    EP_TRY(read_flag(options, OPTION("quantize_by_row"), &session->quantize_by_row));
    bool saves_context = false, flushes = false;
    EP_TRY(read_flag(options, "ep.context_enable", &saves_context));
    if (saves_context)
        return ep_fail(ORT_NOT_IMPLEMENTED,
                       "ep.context_enable is not supported, since weights are packed whenever a"
                       " session is created: leave it out, and load the original model");
    if (session->reproducible)
        EP_TRY(read_flag(options, "session.set_denormal_as_zero", &flushes));
    if (flushes)
        return ep_fail(ORT_INVALID_ARGUMENT,
                       "the session cannot be reproducible with session.set_denormal_as_zero,"
                       " which reaches only some threads");
    EP_TRY(ort->CloneSessionOptions(options, &session->options));
    return ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &session->memory);
}

static OrtStatus *create_provider(OrtEpFactory *factory, const OrtHardwareDevice *const *devices,
                                  const OrtKeyValuePairs *const *metadata, size_t device_count,
                                  const OrtSessionOptions *options, const OrtLogger *logger, OrtEp **ep) {
    (void)devices, (void)metadata, (void)device_count, (void)logger;
    provider *self = calloc(1, sizeof *self);
    if (!self)
        return ep_no_memory();
    self->ep = (OrtEp){.ort_version_supported = EP_API_VERSION,
                       .GetName = provider_name,
                       .GetCapability = get_capability,
                       .Compile = compile,
                       .ReleaseNodeComputeInfos = release_groups,
                       .OnRunStart = start_run,
                       .OnRunEnd = end_run,
                       .GetKernelRegistry = get_registry};
    self->session.runs = ep_new_runs();
    OrtStatus *status = self->session.runs ? read_session(options, &self->session) : ep_no_memory();
    if (!status)
        status = ep_register_singles(&self->singles);
    if (status)
        release_provider(factory, &self->ep);
    else
        *ep = &self->ep;
    return status;
}

static OrtStatus *list_devices(OrtEpFactory *factory, const OrtHardwareDevice *const *devices, size_t count,
                               OrtEpDevice **found, size_t room, size_t *found_count) {
    *found_count = 0;
    for (size_t i = 0; i < count && room && !*found_count; i++)
        if (ort->HardwareDevice_Type(devices[i]) == OrtHardwareDeviceType_CPU) {
            EP_TRY(ort->GetEpApi()->CreateEpDevice(factory, devices[i], NULL, NULL, found));
            *found_count = 1;
        }
    return NULL;
}

static const char *factory_name(const OrtEpFactory *factory) {
    (void)factory;
    return EP_NAME;
}

static const char *vendor(const OrtEpFactory *factory) {
    (void)factory;
    return "Lanewise";
}

static uint32_t vendor_id(const OrtEpFactory *factory) {
    (void)factory;
    return 0;
}

#define QUOTED(number) #number
#define VERSION_TEXT(major, minor, patch) QUOTED(major) "." QUOTED(minor) "." QUOTED(patch)

static const char *version(const OrtEpFactory *factory) {
    (void)factory;
    return VERSION_TEXT(LW_VERSION_MAJOR, LW_VERSION_MINOR, LW_VERSION_PATCH);
}

/* Tensors stay in the CPU's memory, so there is nothing to transfer and no stream. */
static OrtStatus *no_transfer(OrtEpFactory *factory, OrtDataTransferImpl **transfer) {
    (void)factory;
    *transfer = NULL;
    return NULL;
}

static bool no_streams(const OrtEpFactory *factory) {
    (void)factory;
    return false;
}

static OrtEpFactory the_factory = {.ort_version_supported = EP_API_VERSION,
                                   .GetName = factory_name,
                                   .GetVendor = vendor,
                                   .GetVendorId = vendor_id,
                                   .GetVersion = version,
                                   .GetSupportedDevices = list_devices,
                                   .CreateEp = create_provider,
                                   .ReleaseEp = release_provider,
                                   .CreateDataTransfer = no_transfer,
                                   .IsStreamAware = no_streams};

/* "1.24.4" gives 1024004. */
static long release_number(const char *text) {
    long number = 0;
    for (int part = 0; part < 3; part++) {
        char *end = NULL;
        number = number * 1000 + strtol(text, &end, 10);
        text = end + (*end == '.');
    }
    return number;
}

/* A process may hold several copies of ONNX Runtime, as Python's package and onnxruntime-genai do. The
 * provider has one table of functions for all, so they must be of one release. */
static OrtStatus *adopt_runtime(const OrtApiBase *base) {
    static long adopted;
    const char *release = base->GetVersionString();
    const long number = release_number(release);
    const char *wanted = number < release_number(OLDEST_RUNTIME) ? OLDEST_RUNTIME " or later is needed"
                         : adopted && adopted != number ? "another release in this process has the provider"
                                                        : NULL;
    if (wanted) {
        char message[128];
        (void)snprintf(message, sizeof message, "Lanewise: ONNX Runtime is %s, but %s", release, wanted);
        return base->GetApi(1)->CreateStatus(ORT_FAIL, message);
    }
    adopted = number;
    ort = base->GetApi(EP_API_VERSION);
    return NULL;
}

EP_EXPORT OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base, const OrtLogger *logger,
                                       OrtEpFactory **factories, size_t room, size_t *count) {
    (void)name, (void)logger;
    EP_TRY(adopt_runtime(base));
    *count = room ? 1 : 0;
    if (room)
        factories[0] = &the_factory;
    return NULL;
}

EP_EXPORT OrtStatus *ReleaseEpFactory(OrtEpFactory *factory) {
    (void)factory;
    return NULL;
}

/* Runs a model in a reproducible session through ONNX Runtime's C API, and writes the outputs' bytes to
 * standard output. It starts far sooner under an emulator than Python does.
 *
 *     run_model RUNTIME PROVIDER THREADS MODEL <INPUTS
 *
 * Each input is a `header` and then its bytes, as small_models.py writes them. */
#include <dlfcn.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PROVIDER "LanewiseExecutionProvider"

enum { MOST_TENSORS = 128 };

typedef struct header {
    char name[64];
    int64_t type, bytes, rank, sizes[8];
} header;

static const OrtApi *ort;

static void die(const char *message) {
    (void)fprintf(stderr, "run_model: %s\n", message);
    exit(1);
}

static void check(const OrtStatus *status) {
    if (status)
        die(ort->GetErrorMessage(status));
}

static OrtSession *open_session(const char *provider, const char *threads, const char *model) {
    OrtEnv *env = NULL;
    OrtSessionOptions *options = NULL;
    OrtSession *session = NULL;
    const OrtEpDevice *const *devices = NULL;
    size_t count = 0;
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "", &env));
    check(ort->RegisterExecutionProviderLibrary(env, PROVIDER, provider));
    check(ort->GetEpDevices(env, &devices, &count));
    check(ort->CreateSessionOptions(&options));
    check(ort->SetIntraOpNumThreads(options, (int)strtol(threads, NULL, 10)));
    const char *keys[] = {"reproducible", "threads"}, *values[] = {"1", threads};
    for (size_t i = 0; i < count; i++)
        if (strcmp(ort->EpDevice_EpName(devices[i]), PROVIDER) == 0)
            check(
                ort->SessionOptionsAppendExecutionProvider_V2(options, env, devices + i, 1, keys, values, 2));
    check(ort->CreateSession(env, model, options, &session));
    return session;
}

static void run(OrtSession *session) {
    static header headers[MOST_TENSORS];
    const char *input_names[MOST_TENSORS];
    char *output_names[MOST_TENSORS];
    OrtValue *inputs[MOST_TENSORS], *outputs[MOST_TENSORS] = {0};
    OrtAllocator *allocator = NULL;
    size_t input_count = 0, output_count = 0, bytes = 0;
    void *data = NULL;
    check(ort->GetAllocatorWithDefaultOptions(&allocator));
    for (header *next = headers; input_count < MOST_TENSORS && fread(next, sizeof *next, 1, stdin); next++) {
        check(ort->CreateTensorAsOrtValue(allocator, next->sizes, (size_t)next->rank,
                                          (ONNXTensorElementDataType)next->type, &inputs[input_count]));
        check(ort->GetTensorMutableData(inputs[input_count], &data));
        if (next->bytes && !fread(data, (size_t)next->bytes, 1, stdin))
            die("an input is cut short");
        input_names[input_count++] = next->name;
    }
    check(ort->SessionGetOutputCount(session, &output_count));
    if (output_count > MOST_TENSORS)
        die("the model has too many outputs");
    for (size_t i = 0; i < output_count; i++)
        check(ort->SessionGetOutputName(session, i, allocator, &output_names[i]));
    check(ort->Run(session, NULL, input_names, (const OrtValue *const *)inputs, input_count,
                   (const char *const *)output_names, output_count, outputs));
    for (size_t i = 0; i < output_count; i++) {
        check(ort->GetTensorMutableData(outputs[i], &data));
        check(ort->GetTensorSizeInBytes(outputs[i], &bytes));
        if (fwrite(data, 1, bytes, stdout) != bytes)
            die("the outputs cannot be written");
    }
}

int main(int count, char **arguments) {
    if (count != 5)
        die("usage: run_model RUNTIME PROVIDER THREADS MODEL <INPUTS");
    void *runtime = dlopen(arguments[1], RTLD_NOW);
    const OrtApiBase *(*base)(void) =
        runtime ? (const OrtApiBase *(*)(void))dlsym(runtime, "OrtGetApiBase") : NULL;
    if (!base)
        die(dlerror());
    ort = base()->GetApi(ORT_API_VERSION);
    OrtSession *session = open_session(arguments[2], arguments[3], arguments[4]);
    run(session);
    ort->ReleaseSession(session);
    return 0;
}

#include "bench/harness/google.h"
#include "tools/output/output.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

namespace {

using Run = benchmark::BenchmarkReporter::Run;

class Collector : public benchmark::BenchmarkReporter {
    bench_sample taken = {0, 0, 0};

  public:
    bench_sample sample() const {
        return taken;
    }

    bool ReportContext(const Context & /*context*/) override {
        return true;
    }

    void ReportRuns(const std::vector<Run> &runs) override {
        const Run &run = runs.front();
        const auto calls = static_cast<double>(run.iterations);
        taken = {static_cast<int64_t>(run.iterations), run.real_accumulated_time / calls,
                 run.cpu_accumulated_time / calls};
    }
};

std::vector<Run> results;

} // namespace

bench_sample bench_google_time(void (*run)(void *), void *state, int64_t calls) {
    const auto loop = [=](benchmark::State &timer) {
        while (timer.KeepRunningBatch(calls))
            for (int64_t call = 0; call < calls; call++)
                run(state);
    };
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the registry owns the benchmark.
    benchmark::RegisterBenchmark("turn", loop)->Iterations(calls);
    Collector reporter;
    benchmark::RunSpecifiedBenchmarks(&reporter, "turn");
    benchmark::ClearRegisteredBenchmarks();
    return reporter.sample();
}

void bench_google_context(const char *key, const char *value) {
    benchmark::AddCustomContext(key, value);
}

void bench_google_result(const char *name, const char *label, bench_sample best,
                         const bench_counter *counters, size_t counter_count) {
    Run run;
    run.run_name.function_name = name;
    run.report_label = label;
    run.family_index = static_cast<int64_t>(results.size());
    run.per_family_instance_index = 0;
    run.repetitions = 1;
    run.repetition_index = 0;
    run.time_unit = benchmark::kNanosecond;
    run.iterations = best.calls;
    run.real_accumulated_time = best.seconds * static_cast<double>(best.calls);
    run.cpu_accumulated_time = best.cpu_seconds * static_cast<double>(best.calls);
    for (size_t i = 0; i < counter_count; i++)
        if (counters[i].value != 0)
            run.counters[counters[i].name] = counters[i].value;
    results.push_back(run);
}

void bench_google_write(const char *path) {
    std::ostringstream stream;
    benchmark::JSONReporter reporter;
    reporter.SetOutputStream(&stream);
    benchmark::BenchmarkReporter::Context::executable_name = "lanewise-bench";
    reporter.ReportContext({});
    reporter.ReportRuns(results);
    reporter.Finalize();
    const std::string text = stream.str();
    std::copy(text.begin(), text.end(), open_output(path, text.size()));
    commit_outputs();
}

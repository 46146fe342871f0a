/* Sequences of layers on which Lanewise meets the peers. */
#include "bench/harness/layer.h"

static bench_peers_fn peers;

void bench_set_peers(bench_peers_fn add_peers) {
    peers = add_peers;
}

void bench_run_steps(void *state) {
    for (const bench_case *step = state; step->run; step++)
        step->run(step->state);
}

void bench_add_contest(const char *item, const bench_layer *layers, size_t count, uint32_t threads) {
    bench_case *steps = bench_alloc((count + 1) * sizeof *steps);
    bench_case all = {
        .run = bench_run_steps, .state = steps, .label = bench_text("%zu layers", count), .threads = threads};
    for (size_t i = 0; i < count; i++) {
        steps[i] = bench_layer_case(&layers[i], threads);
        all.operations += steps[i].operations;
    }
    const bench_case *test = count == 1 ? steps : &all;
    bench_add(item, "lanewise", test);
    if (peers) {
        test->run(test->state);
        peers(item, layers, count, test);
    }
}

# The lines of measure_program, as a table or as JSON. It fails if the results differ from the host's.
BEGIN { kernel_count = layer_count = 0 }
$1 == "kernel" { kernels[kernel_count++] = $2; next }
$1 == "layer" { layers[layer_count++] = $2; next }
{ figures[$1] = $2 }

END {
    count = split("instructions flash_bytes arena_bytes scratch_bytes stack_bytes", names)
    equal = figures["equals_host"] ? "true" : "false"
    if (json) {
        for (i = 1; i <= count; i++)
            printf "%s\"%s\": %s", i == 1 ? "{" : ", ", names[i], figures[names[i]]
        printf ", \"equals_host\": %s}\n", equal
    } else {
        printf "%5s  %-28s %12s %6s\n", "Layer", "Kernel", "Instructions", "Share"
        for (i = 0; i < layer_count; i++)
            printf "%5d  %-28s %12s %5.1f%%\n", i, kernels[i], layers[i], 100 * layers[i] / figures["instructions"]
        printf "\n%-14s %12s\n", "cpu", cpu
        for (i = 1; i <= count; i++)
            printf "%-14s %12s\n", names[i], figures[names[i]]
        printf "%-14s %12s\n", "equals_host", equal
    }
    exit !figures["equals_host"]
}

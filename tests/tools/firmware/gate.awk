# Holds the figures of each model on each core against the baseline, which comes first. An `exported` line has names
# and numbers in turn, and the `mailbox` line after it has what firmware_models prints.
function require(condition, why) {
    if (!condition) {
        print $2 " on " $3 ": " why
        failed = 1
    }
}

function is_near(found, wanted) {
    return found >= 0.95 * wanted && found <= 1.05 * wanted
}

BEGIN {
    most_mean["cortex-m4"] = 0.75
    most_mean["cortex-m55"] = 0.7
    printf "%-24s %-10s %12s %8s %7s %6s %7s %5s %9s %8s\n", "Model", "Core", "Instructions", "CMSIS-NN", "Flash",
        "Arena", "Scratch", "Stack", "Mailbox", "Opening"
}

/^#/ { next }

NR == FNR {
    counts[$1, $2] = $3
    sizes[$1, $2] = $4
    peer_counts[$1, $2] = $5
    peer_sizes[$1, $2] = $6
    missing++
    next
}

$1 == "exported" {
    split("", figures)
    for (i = 4; i < NF; i += 2)
        figures[$i] = $(i + 1)
    count = figures["instructions"]
    flash = figures["flash_bytes"]
    ratio = peer_counts[$2, $3] ? count / peer_counts[$2, $3] : 0
    if (ratio) {
        logarithms[$3] += log(ratio)
        models[$3]++
    }
    require(figures["equals_host"], "the exported model differs from the host's")
    require(is_near(count, counts[$2, $3]), "the count is not within 5% of the baseline's " counts[$2, $3])
    require(flash <= sizes[$2, $3] + 512, "the flash is more than 512 bytes above the baseline's " sizes[$2, $3])
    require(ratio <= 1, "it takes more instructions than CMSIS-NN")
    require(!peer_sizes[$2, $3] || flash <= peer_sizes[$2, $3] + 4096, "it takes over 4 KiB more flash than CMSIS-NN")
    require(figures["scratch_bytes"] <= 8192, "the scratch must stay within 8 KiB")
    require(figures["stack_bytes"] <= 1536, "the stack must stay within 1.5 KiB")
}

$1 == "mailbox" && NF == 11 {
    printf "%-24s %-10s %12d %8s %7d %6d %7d %5d %9d %8d\n", $2, $3, count,
        ratio ? sprintf("%.2fx", ratio) : "", flash, figures["arena_bytes"],
        figures["scratch_bytes"], figures["stack_bytes"], $7, $11
    missing--
    require($7 <= 1.1 * count, "through the mailbox it takes over 10% more instructions")
    require($11 <= 2000000, "opening it takes over two million instructions")
}

END {
    for (core in models) {
        mean = exp(logarithms[core] / models[core])
        printf "%s: %.2f of CMSIS-NN's instructions in the geometric mean; the limit is %s\n", core, mean, most_mean[core]
        failed = failed || mean > most_mean[core]
    }
    exit failed || missing
}

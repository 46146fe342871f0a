# Holds the lines of firmware_models against the baseline, which comes first.
function refuse(why) {
    print $1 ": " why
    failed = 1
}

/^#/ { next }

NR == FNR {
    baseline[$1] = $2
    most_per_mac[$1] = $3
    missing++
    next
}

FNR == 1 {
    printf "%-28s %9s %10s %9s %8s %8s %6s %8s %6s\n", "Instruction counts", "MACs", "scalar", "helium",
        "speed-up", "per MAC", "arena", "scratch", "stack"
}

{
    printf "%-28s %9d %10d %9d %8.1f %8.3f %6d %8d %6d\n", $1, $2, $3, $4, $3 / $4, $4 / $2, $5, $6, $7
    missing--
    if ($3 < 4 * $4)
        refuse("helium must take at most a quarter of scalar's instructions")
    if (most_per_mac[$1] && $4 > most_per_mac[$1] * $2)
        refuse("the limit is " most_per_mac[$1] " instructions per multiply-accumulate")
    if ($4 > 1.05 * baseline[$1] || $4 < 0.95 * baseline[$1])
        refuse("the count is not within 5% of the baseline's " baseline[$1])
    if ($7 > 4096)
        refuse("the stack must stay within 4 KiB")
}

END { exit failed || missing }

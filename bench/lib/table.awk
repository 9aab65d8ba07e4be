# Reads samples "ROUND CONTESTANT CASE VALUE UNIT BYTES" and prints the table.
# TARGETS holds the driver's targets; the file RATIOS gets the plot's data.

function sort(values, count,    i, j, held) {
    for (i = 2; i <= count; i++) {
        held = values[i]
        for (j = i - 1; j > 0 && values[j] > held; j--) {
            values[j + 1] = values[j]
        }
        values[j + 1] = held
    }
}

# Leaves the values sorted.
function median(values, count) {
    sort(values, count)
    return (values[int((count + 1) / 2)] + values[int(count / 2) + 1]) / 2
}

function median_of(name, contestant,    round, values) {
    for (round = 1; round <= rounds; round++) {
        values[round] = sample[name, contestant, round]
    }
    return median(values, rounds)
}

# How many times better the first figure is. Times are better when low.
function gain(name, ours, theirs) {
    return (unit[name] ~ /^[mu]?s$/) ? theirs / ours : ours / theirs
}

function ratio_to_best(name, round,    peer, ratio, least) {
    for (peer in peers) {
        if ((name, peer, round) in sample) {
            ratio = gain(name, sample[name, "torus", round], sample[name, peer, round])
            least = (least == "" || ratio < least) ? ratio : least
        }
    }
    return least
}

function best_peer(name,    peer, best) {
    for (peer in peers) {
        if ((name, peer, 1) in sample &&
            (best == "" || gain(name, median_of(name, peer), median_of(name, best)) > 1)) {
            best = peer
        }
    }
    return best
}

function target_of(name,    i) {
    for (i = 1; i <= targets; i++) {
        if (kind[i] == "case" && name ~ pattern[i]) {
            return goal[i]
        }
    }
    return 1
}

function verdict(ratio, wanted) {
    judged++
    met += (ratio >= wanted)
    return sprintf("%5.3gx %s", wanted, (ratio >= wanted) ? "met" : "MISSED")
}

function figure(value) {
    return sprintf((value >= 100) ? "%.0f" : "%.3g", value)
}

function print_case(name,    round, ratios, peer) {
    for (round = 1; round <= rounds; round++) {
        ratios[round] = ratio_to_best(name, round)
    }
    result[name] = median(ratios, rounds)
    peer = best_peer(name)
    printf ROW, name, unit[name], figure(median_of(name, "torus")),
        figure(median_of(name, peer)), peer, sprintf("%.2fx", result[name]),
        sprintf("%.2f-%.2f", ratios[1], ratios[rounds]),
        verdict(result[name], target_of(name))
    print name, result[name], ratios[1], ratios[rounds], target_of(name) > ENVIRON["RATIOS"]
}

function print_mean(i,    name, sum, count) {
    for (name in result) {
        if (name ~ pattern[i]) {
            sum += log(result[name])
            count++
        }
    }
    if (count > 1) {
        printf "%s, geometric mean of %d cases: %.2fx, target%s\n", title[i], count,
            exp(sum / count), verdict(exp(sum / count), goal[i])
    }
}

BEGIN {
    ROW = "%-32s %-6s %8s %8s %-10s %7s %11s %s\n"
    targets = split(ENVIRON["TARGETS"], lines, "\n")
    for (i = 1; i <= targets; i++) {
        split(lines[i], fields, "\t")
        kind[i] = fields[1]
        pattern[i] = fields[2]
        goal[i] = fields[3] + 0
        title[i] = fields[4]
    }
}

{
    if (!($3 in unit)) {
        order[++cases] = $3
    }
    if ($2 != "torus") {
        peers[$2]
    }
    unit[$3] = $5
    sample[$3, $2, $1] = $4 + 0
    rounds = $1
}

END {
    printf ROW, "case", "unit", "torus", "peer", "best peer", "ratio", "spread", "target"
    for (i = 1; i <= cases; i++) {
        print_case(order[i])
    }
    print ""
    for (i = 1; i <= targets; i++) {
        if (kind[i] == "mean") {
            print_mean(i)
        }
    }
    printf "%d of %d targets met\n", met, judged
}

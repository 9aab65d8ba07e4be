# Reads samples "ROUND CONTESTANT CASE VALUE UNIT BYTES" and prints the table.
# TARGETS holds the driver's targets; the file RATIOS gets the plot's data.
# A contestant named floor-... is no peer, but what the machine can do at best.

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
    for (round = 1; round <= rounds[name]; round++) {
        values[round] = sample[name, contestant, round]
    }
    return median(values, rounds[name])
}

# How many times better the first figure is. Times and sizes are better when low.
function gain(name, ours, theirs) {
    return (unit[name] ~ /^([mu]?s|MiB)$/) ? theirs / ours : ours / theirs
}

function ratio_to_best(name, round, rivals,    rival, ratio, least) {
    for (rival in rivals) {
        if ((name, rival, round) in sample) {
            ratio = gain(name, sample[name, "torus", round], sample[name, rival, round])
            least = (least == "" || ratio < least) ? ratio : least
        }
    }
    return least
}

# Leaves each round's ratio in ratios, sorted.
function median_ratio(name, rivals, ratios,    round) {
    for (round = 1; round <= rounds[name]; round++) {
        ratios[round] = ratio_to_best(name, round, rivals)
    }
    return median(ratios, rounds[name])
}

function best_of(name, rivals,    rival, best) {
    for (rival in rivals) {
        if ((name, rival, 1) in sample &&
            (best == "" || gain(name, median_of(name, rival), median_of(name, best)) > 1)) {
            best = rival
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

# The share is torus's speed as a part of the floor's.
function verdict(ratio, wanted, share,    word) {
    word = (ratio >= wanted) ? "met" : (share >= 1 / 1.15) ? "at floor" : "MISSED"
    verdicts[word]++
    return sprintf("%5.3gx %s", wanted, word)
}

function figure(value) {
    return sprintf((value >= 100) ? "%.0f" : "%.3g", value)
}

function print_case(name,    ratios, shares, peer, floor, share) {
    result[name] = median_ratio(name, peers, ratios)
    peer = best_of(name, peers)
    floor = best_of(name, floors)
    share = (floor == "") ? 0 : median_ratio(name, floors, shares)
    headroom[name] = (share > 0 && share < 1) ? 1 / share : 1
    printf ROW, name, unit[name], figure(median_of(name, "torus")),
        figure(median_of(name, peer)), peer, sprintf("%.2fx", result[name]),
        sprintf("%.2f-%.2f", ratios[1], ratios[rounds[name]]),
        share ? figure(median_of(name, floor)) : "-", share ? substr(floor, 7) : "-",
        share ? sprintf("%.0f%%", 100 * share) : "-",
        verdict(result[name], target_of(name), share)
    print name, result[name], ratios[1], ratios[rounds[name]], target_of(name),
        (share ? result[name] / share : 0) > ENVIRON["RATIOS"]
}

function print_mean(i,    name, sum, room, count) {
    for (name in result) {
        if (name ~ pattern[i]) {
            sum += log(result[name])
            room += log(headroom[name])
            count++
        }
    }
    if (count > 1) {
        printf "%s, geometric mean of %d cases: %.2fx, %starget%s\n", title[i], count,
            exp(sum / count), room ? sprintf("at the floors %.2fx, ", exp((sum + room) / count)) : "",
            verdict(exp(sum / count), goal[i], room ? exp(-room / count) : 0)
    }
}

BEGIN {
    ROW = "%-32s %-6s %8s %8s %-10s %7s %11s %8s %-6s %5s %s\n"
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
    if ($2 ~ /^floor-/) {
        floors[$2]
    } else if ($2 != "torus") {
        peers[$2]
    }
    unit[$3] = $5
    sample[$3, $2, $1] = $4 + 0
    rounds[$3] = $1
}

END {
    printf ROW, "case", "unit", "torus", "peer", "best peer", "ratio", "spread",
        "floor", "by", "share", "target"
    for (i = 1; i <= cases; i++) {
        print_case(order[i])
    }
    print ""
    for (i = 1; i <= targets; i++) {
        if (kind[i] == "mean") {
            print_mean(i)
        }
    }
    printf "Targets: %d met, %d within 15%% of a floor, %d missed\n", verdicts["met"],
        verdicts["at floor"], verdicts["MISSED"]
}

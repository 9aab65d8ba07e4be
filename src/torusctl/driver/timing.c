/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* The driver's own speed on the shortest path, with no protocol above it. */

#include "trials.h"

#include <limits.h>
#include <sys/param.h>

#define TORUSCTL_TIMING_TIME  (200 * TORUS_MSEC)
#define TORUSCTL_TIMING_SMALL 64

/* In flight at once: what the smallest common socket buffers hold. */
#define TORUSCTL_TIMING_SMALL_WINDOW 64
#define TORUSCTL_TIMING_BULK_WINDOW  (128 * 1024)


/* Keeps a window of packets in flight; returns how many a second came back. */
static double torusctl_timing_measure(torusctl_tester_t *tester,
                                      torusctl_volley_t volley, unsigned window)
{
    unsigned packets = volley.length / volley.packet_size;
    uint64_t start   = torus_clock_now(), now;
    uint64_t before = tester->blanks_returned, sent = before, returned;

    volley.flags = TORUSCTL_PACKET_BLANK |
                   ((window == 1) ? TORUSCTL_PACKET_LEADS : 0);
    do {
        while (((sent + packets) <= (tester->blanks_returned + window)) &&
               (torusctl_tester_send(tester, &volley) == 0)) {
            sent += packets;
        }

        torusctl_tester_await(tester);
        now = torus_clock_now();
        if (now > (tester->last_traffic + TORUSCTL_TESTER_RETRY)) {
            sent = tester->blanks_returned; /* The rest is lost */
        }
    } while (now <
             (start + ((tester->blanks_returned > before) ? TORUSCTL_TIMING_TIME
                                                          : tester->timeout)));

    returned = tester->blanks_returned - before;
    if (returned == 0) {
        torusctl_tester_fail(tester, "no packet came back in the speed test");
    }

    while ((tester->blanks_returned < sent) && torusctl_tester_await(tester) &&
           (torus_clock_now() < (now + TORUSCTL_TESTER_RETRY))) {
    }

    return (double)returned * TORUS_SEC / (double)(now - start);
}

static bool torusctl_timing_report(torusctl_tester_t *tester, const char *key,
                                   double value, torusctl_text_t sentence)
{
    if (!torusctl_tester_is_well(tester)) {
        return false;
    }

    json_object_set_new(tester->figures, key, json_real(value));
    torusctl_finding(&tester->findings, TORUSCTL_LEVEL_OK, "%s", sentence.text);
    return true;
}

bool torusctl_trial_latency(torusctl_tester_t *tester)
{
    torusctl_volley_t one = torusctl_tester_volley(tester,
                                                   TORUSCTL_TIMING_SMALL, 1);
    double seconds        = 0.5 / torusctl_timing_measure(tester, one, 1);

    return torusctl_timing_report(
            tester, "latency_s", seconds,
            torusctl_text(
                    "latency: %.2f us one way for %d bytes; %.2f declared",
                    seconds * 1e6, TORUSCTL_TIMING_SMALL,
                    tester->nic->attr.latency * 1e6));
}

bool torusctl_trial_rate(torusctl_tester_t *tester)
{
    torusctl_volley_t one = torusctl_tester_volley(tester,
                                                   TORUSCTL_TIMING_SMALL, 1);
    double rate           = torusctl_timing_measure(tester, one,
                                                    TORUSCTL_TIMING_SMALL_WINDOW);

    return torusctl_timing_report(
            tester, "packets_per_s", rate,
            torusctl_text("rate: %.3g million lone packets a second, each way",
                          rate / 1e6));
}

bool torusctl_trial_bandwidth(torusctl_tester_t *tester)
{
    size_t size             = tester->best_packet;
    torusctl_volley_t burst = torusctl_tester_volley(tester, size, UINT_MAX);
    double rate             = (double)size *
                  torusctl_timing_measure(tester, burst,
                                          TORUSCTL_TIMING_BULK_WINDOW / size);

    return torusctl_timing_report(
            tester, "bytes_per_s", rate,
            torusctl_text(
                    "bandwidth: %s each way on one path; %s declared for "
                    "all",
                    torusctl_rate_text(rate).text,
                    torusctl_rate_text(tester->nic->attr.bandwidth).text));
}

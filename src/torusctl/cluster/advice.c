/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Turns the difference between the cables and the nearest shape into things to
 * do. A stray cable that has one end where a cable is missing keeps that end,
 * and the other moves, if possible into a port that another move frees.
 */

#include "wiring.h"


/* A cable that the shape has and the hosts lack. */
typedef struct {
    unsigned hosts[2];
    int stray;     /* The cable that will fill it, or -1 */
    unsigned kept; /* That cable's end which stays, at hosts[0] */
} torusctl_gap_t;


typedef struct {
    const torusctl_wiring_t *wiring;
    unsigned count;
    torusctl_gap_t gaps[TORUS_RECOGNIZE_MAX_DISTANCE];
    bool moved[TORUSCTL_MAX_CABLES];
    bool taken[TORUSCTL_MAX_CABLES][2]; /* The port at this end is spoken for */
} torusctl_advice_t;


static void torusctl_advice_add_gap(torusctl_advice_t *advice, unsigned a,
                                    unsigned b)
{
    const torusctl_wiring_t *wiring = advice->wiring;
    torusctl_gap_t *gap             = &advice->gaps[advice->count++];
    unsigned i, end, host;

    *gap = (torusctl_gap_t){{a, b}, -1, 0};
    for (i = 0; i < wiring->count; ++i) {
        for (end = 0; (end < 2) && !wiring->fits[i] && !advice->moved[i];
             ++end) {
            host = wiring->cables[i].hosts[end];
            if ((host == a) || (host == b)) {
                *gap = (torusctl_gap_t){{host, a + b - host}, (int)i, end};
                advice->moved[i]      = true;
                advice->taken[i][end] = true;
                return;
            }
        }
    }
}

static void torusctl_advice_find_gaps(torusctl_advice_t *advice)
{
    const torusctl_wiring_t *wiring = advice->wiring;
    unsigned node, port;
    int next;

    for (node = 0; node < wiring->hosts; ++node) {
        for (port = 0; port < TORUS_MAX_PORTS; port += 2) {
            next = torus_shape_neighbor(&wiring->shape, node, port);
            if ((next >= 0) && (wiring->ports[node][port] == NULL)) {
                torusctl_advice_add_gap(advice, wiring->host_at[node],
                                        wiring->host_at[next]);
            }
        }
    }
}

static torusctl_text_t torusctl_advice_end(const torusctl_wiring_t *wiring,
                                           unsigned cable, unsigned end)
{
    return torusctl_text("%s %s",
                         wiring->names[wiring->cables[cable].hosts[end]],
                         wiring->ends[cable][end]);
}

/* Where on a host to plug a cable in. */
static torusctl_text_t torusctl_advice_vacancy(torusctl_advice_t *advice,
                                               unsigned host)
{
    const torusctl_wiring_t *wiring = advice->wiring;
    const char *spare               = torusctl_wiring_spare(wiring, host);
    unsigned i, end;

    for (i = 0; i < wiring->count; ++i) {
        for (end = 0; (end < 2) && !wiring->fits[i]; ++end) {
            if ((wiring->cables[i].hosts[end] == host) &&
                !advice->taken[i][end]) {
                advice->taken[i][end] = true;
                return torusctl_advice_end(wiring, i, end);
            }
        }
    }

    return torusctl_text("%s%s%s", wiring->names[host], spare ? " " : "",
                         spare ?: "");
}

void torusctl_wiring_advise(const torusctl_wiring_t *wiring,
                            torusctl_findings_t *findings)
{
    torusctl_advice_t advice = {.wiring = wiring};
    const torusctl_gap_t *gap;
    torusctl_text_t target;
    unsigned i;

    torusctl_advice_find_gaps(&advice);
    for (i = 0; i < wiring->count; ++i) {
        if (!wiring->fits[i] && !advice.moved[i]) {
            torusctl_finding(
                    findings, TORUSCTL_LEVEL_FAULT,
                    "remove the cable between %s and %s, or leave it out with --ports",
                    torusctl_advice_end(wiring, i, 0).text,
                    torusctl_advice_end(wiring, i, 1).text);
        }
    }

    for (gap = advice.gaps; gap < (advice.gaps + advice.count); ++gap) {
        target = torusctl_advice_vacancy(&advice, gap->hosts[1]);
        if (gap->stray < 0) {
            torusctl_finding(
                    findings, TORUSCTL_LEVEL_FAULT,
                    "a cable is missing or dead between %s and %s",
                    torusctl_advice_vacancy(&advice, gap->hosts[0]).text,
                    target.text);
        } else {
            torusctl_finding(
                    findings, TORUSCTL_LEVEL_FAULT,
                    "move the cable that comes from %s: out of %s, into %s",
                    torusctl_advice_end(wiring, gap->stray, gap->kept).text,
                    torusctl_advice_end(wiring, gap->stray, !gap->kept).text,
                    target.text);
        }
    }
}

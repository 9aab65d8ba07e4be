/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_PACE_H_
#define UCT_TORUS_PACE_H_

/*
 * How often progress polls the NIC. A poll may be a system call, which would
 * slow the local device down, so a silent NIC is passed over for a time that
 * is small beside its silence.
 */

#include <base/clock.h>
#include <ucs/sys/math.h>

/* Any answer from a neighbour comes sooner. */
#define UCT_TORUS_PACE_GRACE (20 * TORUS_USEC)

/* One more call is passed over for each of these: some twenty idle calls. */
#define UCT_TORUS_PACE_STEP      512
#define UCT_TORUS_PACE_MAX_SKIPS 127

/* If polls are further apart, the caller is not spinning, and skips none. */
#define UCT_TORUS_PACE_SPIN_GAP (20 * TORUS_USEC)


typedef struct {
    uint64_t last_traffic;
    uint64_t last_poll;
    unsigned skips; /* Calls still to pass over */
    int sent;       /* Since the last poll */
} uct_torus_pace_t;


static inline int uct_torus_pace_skips(uct_torus_pace_t *pace)
{
    if (pace->skips == 0) {
        return 0;
    }

    --pace->skips;
    return 1;
}

/* An answer may come, so the next call polls. */
static inline void uct_torus_pace_sent(uct_torus_pace_t *pace)
{
    pace->skips = 0;
    pace->sent  = 1;
}

static inline void uct_torus_pace_polled(uct_torus_pace_t *pace, int received,
                                         uint64_t now)
{
    uint64_t silence;

    if (received || pace->sent) {
        pace->last_traffic = now;
    }

    silence = now - pace->last_traffic;
    if ((silence > UCT_TORUS_PACE_GRACE) &&
        (now < (pace->last_poll + UCT_TORUS_PACE_SPIN_GAP))) {
        pace->skips = ucs_min(silence / UCT_TORUS_PACE_STEP,
                              UCT_TORUS_PACE_MAX_SKIPS);
    } else {
        pace->skips = 0;
    }

    pace->last_poll = now;
    pace->sent      = 0;
}

#endif

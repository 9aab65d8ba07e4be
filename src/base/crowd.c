/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "crowd.h"
#include "clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Spans several of the scheduler's slices, and makes the 5 us of a look
 * negligible. */
#define TORUS_CROWD_INTERVAL (20 * TORUS_MSEC)


void torus_crowd_update(torus_crowd_t *crowd, uint64_t now)
{
    char text[64] = "";
    uint64_t ran, waited;
    char *rest;
    int fd;

    if (now < crowd->due) {
        return;
    }

    /* Time on a core, then time runnable without one */
    crowd->due = now + TORUS_CROWD_INTERVAL;
    fd         = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return;
    }

    if (read(fd, text, sizeof(text) - 1) > 0) {
        ran    = strtoull(text, &rest, 10);
        waited = strtoull(rest, NULL, 10);

        /* Totals that went back are another thread's */
        if ((ran > crowd->ran) && (waited >= crowd->waited)) {
            crowd->crowded = (waited - crowd->waited) >
                             ((ran - crowd->ran) / 2);
        }

        crowd->ran    = ran;
        crowd->waited = waited;
    }

    close(fd);
}

/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_gauge.h"

#include <base/shared.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Counting paths visits every peer, and nobody looks more often than this. */
#define UCT_TORUS_GAUGE_PATHS_PERIOD (200 * TORUS_MSEC)


static void uct_torus_gauge_name_job(torus_gauge_t *shown)
{
    const char *job = getenv("PMIX_NAMESPACE") ?: getenv("SLURM_JOB_ID");

    if (job != NULL) {
        snprintf(shown->job, sizeof(shown->job), "%s", job);
    } else {
        snprintf(shown->job, sizeof(shown->job), "pid-%d", getpid());
    }

    snprintf(shown->program, sizeof(shown->program), "%s",
             program_invocation_short_name);
}

void uct_torus_gauge_open(uct_torus_gauge_t *gauge, uint64_t fabric_id)
{
    size_t length;

    *gauge = (uct_torus_gauge_t){
            .fd = torus_shared_create(TORUS_GAUGE_FILE, sizeof(torus_gauge_t))};
    if (gauge->fd < 0) {
        return;
    }

    gauge->shown = torus_shared_map(gauge->fd, NULL, &length);
    if (gauge->shown == NULL) {
        close(gauge->fd);
        return;
    }

    uct_torus_gauge_name_job(gauge->shown);
    gauge->shown->fabric_id = fabric_id;
    gauge->shown->magic     = TORUS_GAUGE_MAGIC;
}

void uct_torus_gauge_close(uct_torus_gauge_t *gauge)
{
    if (gauge->shown != NULL) {
        munmap(gauge->shown, sizeof(*gauge->shown));
        close(gauge->fd);
        gauge->shown = NULL;
    }
}

void uct_torus_gauge_update(uct_torus_gauge_t *gauge, torus_proto_t *proto,
                            uint64_t tx_bytes, uint64_t rx_bytes, uint64_t now)
{
    torus_gauge_t *shown = gauge->shown;
    unsigned paths, live_paths;

    if (shown == NULL) {
        return;
    }

    shown->tx_bytes     = tx_bytes;
    shown->rx_bytes     = rx_bytes;
    shown->resent_bytes = proto->counters.resent_bytes;
    if (now >= gauge->paths_due) {
        torus_proto_count_paths(proto, &paths, &live_paths);
        shown->paths      = paths;
        shown->live_paths = live_paths;
        gauge->paths_due  = now + UCT_TORUS_GAUGE_PATHS_PERIOD;
    }
}

/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_burst.h"

/* A longer burst gains more by sharing packets than it can lose by waiting. */
#define UCT_TORUS_BURST_MAX_PROMPT 8

/* Sending such a burst a packet at a time would have taken this long. */
#define UCT_TORUS_BURST_LATE (25 * TORUS_USEC)

/* An application that no longer computes after bursts shows it this often
 * before we hold records again, so a wrong guess costs little on average. */
#define UCT_TORUS_BURST_PATIENT 256


static int uct_torus_record_is_post(unsigned kind)
{
    return (kind == UCT_TORUS_RECORD_PUT) ||
           (kind == UCT_TORUS_RECORD_ATOMIC) ||
           (kind == UCT_TORUS_RECORD_PUT_MORE);
}

void uct_torus_burst_add(uct_torus_peer_t *peer, unsigned kind)
{
    uct_torus_iface_t *iface = peer->iface;
    uct_torus_burst_t *burst = &iface->burst;
    torus_conn_t *conn       = &peer->conn;
    int hold = uct_torus_record_is_post(kind) && !burst->prompt_posts;
    uint64_t now;

    iface->skipped_polls = UINT_MAX;
    if (hold ? torus_conn_held(conn) : torus_conn_written(conn)) {
        now = torus_clock_now();
        torus_conn_push(conn, now);
        burst->start = now;
    }

    if (iface->proto.progressing) {
        return;
    }

    burst->longest   = ucs_max(burst->longest, conn->tx.writes);
    burst->held_post = hold && (kind != UCT_TORUS_RECORD_PUT_MORE);
    if (!torus_list_is_linked(&conn->ready)) {
        torus_service_expect(&iface->client);
        return;
    }

    if (burst->start == 0) {
        burst->start = torus_clock_now();
    }

    torus_service_hurry(&iface->client);
}

void uct_torus_burst_end(uct_torus_iface_t *iface, uint64_t now)
{
    uct_torus_burst_t *burst = &iface->burst;
    torus_proto_t *proto     = &iface->proto;

    if (burst->start == 0) {
        return;
    }

    if (now > (burst->start + UCT_TORUS_BURST_LATE)) {
        burst->patient = 0;
        burst->prompt_posts |= burst->held_post;
        proto->prompt_writes = ucs_max(proto->prompt_writes, burst->longest);
    } else if (burst->patient < UCT_TORUS_BURST_PATIENT) {
        ++burst->patient;
    }

    if ((burst->longest > UCT_TORUS_BURST_MAX_PROMPT) ||
        (burst->patient == UCT_TORUS_BURST_PATIENT)) {
        burst->prompt_posts  = 0;
        proto->prompt_writes = 1;
    }

    burst->start     = 0;
    burst->longest   = 0;
    burst->held_post = 0;
}

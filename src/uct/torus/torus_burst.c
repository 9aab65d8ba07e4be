/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_burst.h"

/* A longer burst gains more by sharing packets than it can lose by waiting. */
#define UCT_TORUS_BURST_MAX_PROMPT 8

/* Sending such a burst a packet at a time would have taken this long. */
#define UCT_TORUS_BURST_LATE (25 * TORUS_USEC)

/* What one more packet costs its sender. */
#define UCT_TORUS_BURST_PACKET_COST (3 * TORUS_USEC)

/* The most bursts that are sent at once for the sake of earlier, late ones:
 * as many packets as the service thread's delay is worth. */
#define UCT_TORUS_BURST_MAX_DEBT 256

/* After this many long bursts in a row, the next is likely to be long too. */
#define UCT_TORUS_BURST_LONG_RUN 4


/* Whether more usually follows such a record at once: a flush or an unlock
 * after an access, and the next part after a full segment. */
static int uct_torus_record_is_post(const uct_torus_iface_t *iface,
                                    torus_tag_t tag)
{
    unsigned kind = torus_tag_kind(tag);

    if (kind < UCT_AM_ID_MAX) {
        return torus_tag_length(tag) == iface->seg_size;
    }

    return (kind == UCT_TORUS_RECORD_PUT) ||
           (kind == UCT_TORUS_RECORD_ATOMIC) ||
           (kind == UCT_TORUS_RECORD_FETCH) ||
           (kind == UCT_TORUS_RECORD_PUT_MORE);
}

void uct_torus_burst_add(uct_torus_peer_t *peer, torus_tag_t tag)
{
    uct_torus_iface_t *iface = peer->iface;
    uct_torus_burst_t *burst = &iface->burst;
    torus_conn_t *conn       = &peer->conn;
    int hold = uct_torus_record_is_post(iface, tag) && !burst->prompt_posts;
    uint64_t now;

    uct_torus_pace_sent(&iface->pace);
    if (hold ? torus_conn_held(conn) : torus_conn_written(conn)) {
        now = torus_clock_now();
        torus_conn_push(conn, now);
        burst->start = now;
    }

    if (torus_proto_is_progressing(&iface->proto)) {
        return;
    }

    burst->longest   = ucs_max(burst->longest, torus_conn_writes(conn));
    burst->held_post = hold &&
                       (torus_tag_kind(tag) != UCT_TORUS_RECORD_PUT_MORE);
    if (!torus_conn_has_output(conn)) {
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
    uint64_t waited          = now - ucs_min(now, burst->start);
    int is_long              = burst->longest > UCT_TORUS_BURST_MAX_PROMPT;

    if (burst->start == 0) {
        return;
    }

    if (!is_long && (waited > UCT_TORUS_BURST_LATE)) {
        burst->debt = ucs_min(burst->debt +
                                      (waited / UCT_TORUS_BURST_PACKET_COST),
                              UCT_TORUS_BURST_MAX_DEBT);
        burst->prompt_posts |= burst->held_post;
        proto->prompt_writes = ucs_max(proto->prompt_writes, burst->longest);
    } else if (burst->debt > 0) {
        --burst->debt;
    }

    burst->long_run = (is_long && (burst->debt == 0))
                              ? ucs_min(burst->long_run + 1,
                                        UCT_TORUS_BURST_LONG_RUN)
                              : 0;
    if (is_long || (burst->debt == 0)) {
        burst->prompt_posts  = 0;
        proto->prompt_writes = burst->long_run < UCT_TORUS_BURST_LONG_RUN;
    }

    burst->start     = 0;
    burst->longest   = 0;
    burst->held_post = 0;
}

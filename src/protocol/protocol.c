/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "internal.h"

#include <string.h>

/* Events in one poll: a megabyte of bulk, after which we acknowledge. */
#define TORUS_POLL_EVENTS 16

/* What one busy stream cycles through, so that it never calls malloc. */
#define TORUS_CACHED_BLOCKS  64
#define TORUS_CACHED_FLIGHTS 1024


void torus_proto_init(torus_proto_t *proto, torus_nic_t *nic,
                      const torus_proto_callbacks_t *callbacks, uint64_t token,
                      uint64_t timeout)
{
    memset(proto, 0, sizeof(*proto));
    proto->nic           = nic;
    proto->callbacks     = callbacks;
    proto->token         = token;
    proto->timeout       = timeout;
    proto->lossless      = nic->attr.abilities & TORUS_NIC_RELIABLE;
    proto->prompt_writes = 1;
    proto->timer_due     = TORUS_NEVER;
    proto->keepalive_due = TORUS_NEVER;
    ucs_list_head_init(&proto->ready);
    ucs_list_head_init(&proto->timed);
    ucs_list_head_init(&proto->stalled);
    ucs_list_head_init(&proto->open);
    torus_pool_init(&proto->blocks, TORUS_BLOCK_SIZE, TORUS_CACHED_BLOCKS);
    torus_pool_init(&proto->flights, sizeof(torus_flight_t),
                    TORUS_CACHED_FLIGHTS);
}

void torus_proto_cleanup(torus_proto_t *proto)
{
    torus_pool_cleanup(&proto->flights);
    torus_pool_cleanup(&proto->blocks);
}

unsigned torus_proto_dialect(const torus_proto_t *proto)
{
    unsigned spoken = TORUS_NIC_RELIABLE | TORUS_NIC_ORDERED |
                      TORUS_NIC_MULTIPATH;

    return proto->lossless ? (proto->nic->attr.abilities & spoken) : 0;
}

unsigned torus_proto_receive(torus_proto_t *proto, uint64_t now)
{
    torus_nic_event_t events[TORUS_POLL_EVENTS];
    torus_conn_t *conn;
    unsigned i, count;

    proto->progressing = true;
    while (!proto->paused && !ucs_list_is_empty(&proto->stalled)) {
        conn = torus_list_pop(&proto->stalled, torus_conn_t, stalled);
        torus_conn_ack_by(conn, 0);
        torus_conn_drain(conn, false);
    }

    count = proto->nic->ops->poll(proto->nic, events, TORUS_POLL_EVENTS, now);
    for (i = 0; i < count; ++i) {
        torus_proto_handle_event(proto, &events[i], now);
    }

    if (ucs_unlikely(now >= ucs_min(proto->timer_due, proto->keepalive_due))) {
        torus_proto_run_timers(proto, now);
    }

    return count;
}

void torus_proto_transmit(torus_proto_t *proto, uint64_t now)
{
    ucs_list_link_t ready;
    torus_conn_t *conn;

    proto->progressing = true;
    ++proto->epoch;

    torus_list_take(&ready, &proto->ready);
    while ((conn = torus_list_pop(&ready, torus_conn_t, ready)) != NULL) {
        if (torus_conn_is_over(conn)) {
            continue;
        }

        /* Acknowledgements ride on data, unless bulk may take a slower path */
        if (conn->tx.bulk && (conn->path_count > 1) &&
            (conn->rx.ack_due <= now)) {
            torus_packet_send_acks(conn, now);
        }

        torus_conn_send(conn, 1, now);
        if (conn->rx.ack_due <= now) {
            torus_packet_send_acks(conn, now);
        }
    }

    proto->progressing = false;
}

uint64_t torus_proto_deadline(torus_proto_t *proto)
{
    if (!ucs_list_is_empty(&proto->ready) ||
        (!proto->paused && !ucs_list_is_empty(&proto->stalled))) {
        return 0;
    }

    return ucs_min(proto->timer_due, proto->keepalive_due);
}

void torus_proto_leave(torus_proto_t *proto, uint64_t now)
{
    torus_conn_t *conn;

    proto->leaving = true;
    proto->paused  = false;
    torus_proto_transmit(proto, now);
    ucs_list_for_each(conn, &proto->open, open) {
        torus_conn_schedule(conn, 0);
    }
}

bool torus_proto_has_left(torus_proto_t *proto)
{
    return ucs_list_is_empty(&proto->open);
}

uint64_t torus_proto_consumed(torus_proto_t *proto)
{
    uint64_t total = 0;
    torus_conn_t *conn;

    ucs_list_for_each(conn, &proto->open, open) {
        total += conn->tx.consumed;
    }

    return total;
}

void torus_proto_count_paths(torus_proto_t *proto, unsigned *paths_p,
                             unsigned *live_p)
{
    torus_conn_t *conn;
    torus_path_t *path;

    *paths_p = 0;
    *live_p  = 0;
    ucs_list_for_each(conn, &proto->open, open) {
        *paths_p += conn->path_count;
        torus_conn_for_each_path(path, conn) {
            *live_p += path->strikes < TORUS_STRIKES_DOWN;
        }
    }
}

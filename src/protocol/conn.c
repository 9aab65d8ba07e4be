/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "internal.h"

#include <string.h>


bool torus_conn_init(torus_conn_t *conn, torus_proto_t *proto, uint64_t token,
                     torus_nic_addr_t addr)
{
    torus_nic_path_t routes[TORUS_NIC_MAX_PATHS];
    unsigned i;

    memset(conn, 0, sizeof(*conn));
    conn->proto        = proto;
    conn->token        = token;
    conn->addr         = addr;
    conn->tx.limit     = TORUS_WINDOW_ASSURED;
    conn->tx.retry_due = TORUS_NEVER;
    conn->tx.ack_plane = TORUS_WIRE_ANY_PLANE;
    conn->rx.limit     = TORUS_WINDOW_ASSURED;
    conn->rx.ack_due   = TORUS_NEVER;
    conn->rx.ack_plane = TORUS_WIRE_ANY_PLANE;
    conn->life.checked = TORUS_NEVER;
    torus_outbox_init(&conn->tx.outbox, &proto->blocks);
    ucs_queue_head_init(&conn->tx.lost);

    conn->path_count = proto->nic->ops->paths(proto->nic, addr.node, routes);
    for (i = 0; i < conn->path_count; ++i) {
        torus_path_init(&conn->paths[i], &routes[i], &proto->nic->attr);
    }

    return conn->path_count > 0;
}

static void torus_conn_drop_sends(torus_conn_t *conn)
{
    torus_flight_t *flight;
    torus_path_t *path;

    torus_conn_for_each_path(path, conn) {
        ucs_queue_splice(&conn->tx.lost, &path->flights);
    }

    ucs_queue_for_each_extract(flight, &conn->tx.lost, queue, 1) {
        torus_pool_put(&conn->proto->flights, flight);
    }

    torus_path_set_bulk(conn, false);
    torus_outbox_clear(&conn->tx.outbox);
}

void torus_conn_cleanup(torus_conn_t *conn)
{
    torus_conn_drop_sends(conn);
    torus_conn_drop_inbox(conn);
    torus_list_leave(&conn->ready);
    torus_list_leave(&conn->timed);
    torus_list_leave(&conn->stalled);
    torus_list_leave(&conn->open);
}

void torus_conn_end(torus_conn_t *conn, torus_end_t end)
{
    /* What the peer was told has arrived must not be lost */
    torus_conn_drain(conn, true);
    torus_conn_cleanup(conn);
    conn->end = end;
    conn->proto->callbacks->ended(conn);
}

void torus_conn_abort(torus_conn_t *conn)
{
    torus_conn_drop_sends(conn);
    if (!torus_conn_is_over(conn)) {
        conn->aborting = true;
        torus_conn_schedule(conn, 0);
    }
}

void torus_conn_detach(torus_conn_t *conn)
{
    if (!torus_outbox_detach(&conn->tx.outbox)) {
        torus_conn_abort(conn);
    }
}

void torus_conn_schedule(torus_conn_t *conn, uint64_t due)
{
    torus_proto_t *proto = conn->proto;

    if (ucs_unlikely(!torus_list_is_linked(&conn->open))) {
        torus_list_join(&proto->open, &conn->open);
        conn->life.heard = true;
        if (proto->keepalive_due == TORUS_NEVER) {
            proto->keepalive_due = 0;
        }
    }

    torus_list_join(&proto->timed, &conn->timed);
    proto->timer_due = ucs_min(proto->timer_due, due);
}

size_t torus_conn_appetite(const torus_conn_t *conn)
{
    size_t windows = 0;
    const torus_path_t *path;

    torus_conn_for_each_path(path, conn) {
        windows += path->congestion.window;
    }

    /* No less than makes a stream bulk, and fills a burst */
    windows = ucs_max(windows, 4 * TORUS_BULK_BYTES);
    return ((conn->tx.outbox.end - conn->tx.next) < windows) ? windows : 0;
}

void torus_conn_push(torus_conn_t *conn, uint64_t now)
{
    bool prompt = conn->tx.prompt;

    if (torus_conn_is_over(conn)) {
        return;
    }

    torus_conn_send(conn, prompt ? 1 : conn->proto->nic->attr.max_burst, now);
    if (prompt && !conn->tx.bulk && (conn->rx.ack_due > now)) {
        /* The rest, if any, waits for an acknowledgement or a timer */
        torus_list_leave(&conn->ready);
    }
}

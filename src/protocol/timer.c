/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "internal.h"

/*
 * A timeout never resends data, because a busy peer looks the same as a lost
 * packet. It sends a small probe instead, whose answer shows what was lost. A
 * path is given up only when it stays silent while another one answers.
 */

/* A queue can grow this long before the round trips show it. */
#define TORUS_PATH_GRACE (30 * TORUS_MSEC)

/* One probe costs little, and finds a lost last packet behind long queues. */
#define TORUS_FIRST_PROBE_MAX (10 * TORUS_MSEC)

/* Probes slow down to this, which bounds the wait after a cable heals. */
#define TORUS_PROBE_INTERVAL_MAX (250 * TORUS_MSEC)

/* Linux refuses one packet a second to each sender. */
#define TORUS_KNOCK_INTERVAL TORUS_SEC

/* Finds a dead peer among this many quiet ones within a second. */
#define TORUS_KEEPALIVE_INTERVAL (250 * TORUS_MSEC)
#define TORUS_KEEPALIVE_BATCH    32

/* Timers are walked no more often, however many are running. */
#define TORUS_TIMER_GRAIN (50 * TORUS_USEC)


static uint64_t torus_path_due(const torus_path_t *path)
{
    int backoff   = ucs_min(ucs_max(path->strikes - TORUS_STRIKES_DOWN, 0), 8);
    uint64_t wait = torus_congestion_patience(&path->congestion) << backoff;

    return path->clock_start +
           ucs_min(wait, (path->strikes == 0) ? TORUS_FIRST_PROBE_MAX
                                              : TORUS_PROBE_INTERVAL_MAX);
}

static bool torus_path_is_timed(const torus_path_t *path)
{
    return (path->in_flight > 0) || (path->strikes > 0);
}

void torus_path_start_clock(torus_conn_t *conn, torus_path_t *path,
                            uint64_t now)
{
    if (!torus_path_is_timed(path)) {
        path->clock_start = now;
    }

    torus_conn_schedule(conn, torus_path_due(path));
}

/* Whether the peer has all our bytes, delivered or not. */
static bool torus_conn_is_drained(torus_conn_t *conn)
{
    torus_path_t *path;

    if (conn->tx.consumed == conn->tx.outbox.end) {
        return true;
    }

    torus_conn_for_each_path(path, conn) {
        if (path->in_flight > 0) {
            return false;
        }
    }

    return (conn->tx.next == conn->tx.outbox.end) &&
           ucs_queue_is_empty(&conn->tx.lost);
}

static bool torus_conn_is_parting(torus_conn_t *conn)
{
    return conn->proto->leaving && torus_conn_is_drained(conn);
}

static void torus_path_probe(torus_conn_t *conn, torus_path_t *path,
                             uint64_t now)
{
    if (path->strikes == 0) {
        path->silent_since = now;
    }

    path->strikes += (path->strikes < UINT8_MAX);
    path->clock_start = now;
    torus_packet_send_control(conn, path,
                              torus_conn_is_parting(conn) ? TORUS_PACKET_GOODBYE
                                                          : TORUS_PACKET_PROBE,
                              0, now);
}

static void torus_path_expire(torus_conn_t *conn, torus_path_t *path,
                              uint64_t now)
{
    torus_path_t *other;

    if ((path->in_flight > 0) && (path->strikes >= TORUS_STRIKES_DOWN) &&
        (conn->tx.answered > path->silent_since) &&
        (now >= (path->silent_since + TORUS_PATH_GRACE))) {
        torus_path_fail(conn, path);
    }

    torus_path_probe(conn, path, now);

    /* Learn from the idle paths whether it is this one or the peer, unless it
     * is known to be down and nothing waits for it */
    if ((path->strikes >= TORUS_STRIKES_SUSPECT) &&
        ((path->in_flight > 0) || (conn->life.silence > 0)) &&
        (conn->tx.answered <= path->silent_since)) {
        torus_conn_for_each_path(other, conn) {
            if (!torus_path_is_timed(other)) {
                torus_path_probe(conn, other, now);
            }
        }
    }
}

static bool torus_conn_is_waiting(const torus_conn_t *conn)
{
    const torus_path_t *path;

    torus_conn_for_each_path(path, conn) {
        if (path->in_flight > 0) {
            return true;
        }
    }

    return conn->life.asking || conn->proto->leaving ||
           (conn->tx.consumed != conn->tx.outbox.end);
}

/* However short the timeout, several knocks go unanswered before it ends. */
static uint64_t torus_proto_knock_interval(const torus_proto_t *proto)
{
    return ucs_min(TORUS_KNOCK_INTERVAL, (proto->timeout / 4) + 1);
}

/* Returns false if the peer's node has been silent for too long. */
static bool torus_conn_count_silence(torus_conn_t *conn, uint64_t now)
{
    uint64_t interval = torus_proto_knock_interval(conn->proto);
    uint64_t max_gap  = ucs_min(2 * TORUS_PROBE_INTERVAL_MAX, interval);
    torus_path_t *path;

    /* A longer gap is time in which this process was stopped, and did not ask
     */
    if (now > conn->life.checked) {
        conn->life.silence += ucs_min(now - conn->life.checked, max_gap);
    }

    conn->life.checked = now;
    if ((conn->life.silence >= interval) &&
        (now >= (conn->life.knocked + interval))) {
        conn->life.knocked = now;
        torus_conn_for_each_path(path, conn) {
            torus_packet_send_control(conn, path, TORUS_PACKET_KNOCK, 0, now);
        }
    }

    return conn->life.silence < conn->proto->timeout;
}

/* Probes the paths that are overdue, and returns when to look again. */
static uint64_t torus_conn_watch_paths(torus_conn_t *conn, uint64_t now)
{
    torus_path_t *path, *idle = NULL;
    uint64_t due = TORUS_NEVER;
    bool asked   = false;

    torus_conn_for_each_path(path, conn) {
        if (torus_path_is_timed(path) && (now >= torus_path_due(path))) {
            torus_path_expire(conn, path, now);
        }
    }

    torus_conn_for_each_path(path, conn) {
        if (torus_path_is_timed(path)) {
            due = ucs_min(due, torus_path_due(path));
            asked |= (path->in_flight > 0) ||
                     (path->strikes < TORUS_STRIKES_DOWN);
        } else if (idle == NULL) {
            idle = path;
        }
    }

    if (asked || (idle == NULL)) {
        return due;
    }

    /* No answer is on its way. A peer that has our bytes and only has to
     * deliver them will say so, and is asked in case that is lost. */
    if (!conn->life.asking && !torus_conn_is_parting(conn) &&
        (now < (idle->clock_start + TORUS_PATH_GRACE))) {
        return ucs_min(due, idle->clock_start + TORUS_PATH_GRACE);
    }

    torus_path_probe(conn, idle, now);
    return ucs_min(due, torus_path_due(idle));
}

static void torus_conn_run_timers(torus_conn_t *conn, uint64_t now)
{
    uint64_t due = TORUS_NEVER;

    if (conn->aborting) {
        torus_conn_end(conn, TORUS_END_ABORTED);
        return;
    }

    if (!torus_conn_is_waiting(conn)) {
        conn->life.checked = TORUS_NEVER;
    } else if (torus_conn_count_silence(conn, now)) {
        due = torus_conn_watch_paths(conn, now);
        due = ucs_min(due, now + torus_proto_knock_interval(conn->proto));
    } else {
        torus_conn_end(conn, TORUS_END_CUT_OFF);
        return;
    }

    if (now >= conn->tx.retry_due) {
        conn->tx.retry_due = TORUS_NEVER;
        torus_list_join(&conn->proto->ready, &conn->ready);
    }

    if (now >= conn->rx.ack_due) {
        torus_list_join(&conn->proto->ready, &conn->ready);
    } else {
        due = ucs_min(due, conn->rx.ack_due);
    }

    due = ucs_min(due, conn->tx.retry_due);
    if (due != TORUS_NEVER) {
        torus_conn_schedule(conn, ucs_max(due, now + TORUS_TIMER_GRAIN));
    }
}

void torus_conn_check(torus_conn_t *conn, uint64_t now)
{
    if (!torus_conn_is_over(conn) && !conn->life.asking) {
        conn->life.asking = true;
        torus_conn_schedule(conn, now);
    }
}

/* Checks a few peers in turn: the owner may be waiting for any of them. */
static void torus_proto_keepalive(torus_proto_t *proto, uint64_t now)
{
    torus_conn_t *conn, *first = NULL;
    unsigned i;

    for (i = 0; (i < TORUS_KEEPALIVE_BATCH) && !ucs_list_is_empty(&proto->open);
         ++i) {
        conn = ucs_list_head(&proto->open, torus_conn_t, open);
        if (conn == first) {
            break;
        }

        first = (first == NULL) ? conn : first;
        torus_list_leave(&conn->open);
        torus_list_join(&proto->open, &conn->open);
        if (!conn->life.heard) {
            torus_conn_check(conn, now);
        }

        conn->life.heard = false;
    }

    proto->keepalive_due = (first == NULL) ? TORUS_NEVER
                                           : (now + TORUS_KEEPALIVE_INTERVAL);
}

void torus_proto_run_timers(torus_proto_t *proto, uint64_t now)
{
    ucs_list_link_t timed;
    torus_conn_t *conn;

    if (now >= proto->keepalive_due) {
        torus_proto_keepalive(proto, now);
    }

    proto->timer_due = TORUS_NEVER;
    torus_list_take(&timed, &proto->timed);
    while ((conn = torus_list_pop(&timed, torus_conn_t, timed)) != NULL) {
        torus_conn_run_timers(conn, now);
    }
}
